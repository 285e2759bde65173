#!/bin/sh
# Adds this folder's segladder to your applications menu and to ~/.local/bin. The folder stays where it is.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$HOME/.local/bin" "$data/applications" "$data/icons/hicolor/scalable/apps"
ln -sf "$here/segladder" "$HOME/.local/bin/segladder"
cp "$here/icon.svg" "$data/icons/hicolor/scalable/apps/segladder.svg"
{
    grep -v '^Exec=' "$here/segladder.desktop"
    printf 'Exec="%s" %%f\n' "$HOME/.local/bin/segladder"
} >"$data/applications/segladder.desktop"
echo "segladder is in your applications menu."
