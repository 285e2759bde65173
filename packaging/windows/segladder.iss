; UNTESTED: this installer has never been built or run.
; After `python packaging/build.py`:  iscc /DVersion=0.2.0 packaging\windows\segladder.iss

[Setup]
AppId=org.segladder.segladder
AppName=segladder
AppVersion={#Version}
DefaultDirName={autopf}\segladder
DisableProgramGroupPage=yes
; Hospital users are seldom administrators.
PrivilegesRequired=lowest
PrivilegesRequiredOverridesAllowed=dialog
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
LicenseFile=..\..\LICENSE
UninstallDisplayIcon={app}\segladder-window.exe
OutputDir=..\..\build
OutputBaseFilename=segladder-{#Version}-windows-setup

[InstallDelete]
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "..\..\build\dist\segladder\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\segladder"; Filename: "{app}\segladder-window.exe"; AppUserModelID: "org.segladder.segladder"

[Run]
Filename: "{app}\segladder-window.exe"; Description: "Start segladder"; Flags: postinstall nowait skipifsilent
