#!/bin/sh
# Runs Windows Python under Wine, on this source tree, as a user whose name no Western code page holds.
#   sh packaging/wine.sh -m pytest tests/engine/storage
# The first call sets up $SEGLADDER_WINE (3 GB). It needs Debian 12, micromamba and uv.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
place=${SEGLADDER_WINE:-$root/build/wine}
python=$place/python

export USER="Zoë 王" LC_ALL=C.UTF-8 WINEPREFIX="$place/prefix" WINEDEBUG=-all
# Microsoft's own runtime, which conda-forge's Python brings. Wine's lacks functions that torch calls.
runtime=ucrtbase,msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,concrt140,vcomp140
export WINEDLLOVERRIDES="$runtime=n,b;mscoree,mshtml,winemenubuilder.exe="
export WINEPATH="Z:$python;Z:$python/Library/bin" KMP_AFFINITY=disabled QT_QPA_PLATFORM=offscreen
unset PYTHONPATH TMPDIR

if [ ! -e "$place/ready" ]; then
    sh "$root/packaging/system-packages.sh" wine wine64 binutils-mingw-w64-x86-64
    micromamba create --quiet --yes --prefix "$python" --channel conda-forge --platform win-64 python=3.11
    # Newer releases of Qt need a library that Wine 8 lacks.
    uv pip install --quiet --python-platform windows --python-version 3.11 --target "$python/Lib/site-packages" \
        --editable "$root" "PySide6-Essentials==6.8.3" highdicom hypothesis pytest pytest-qt
    # So do libraries written in Rust.
    printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$place/prng.def"
    x86_64-w64-mingw32-ld --shared --entry 0 -o "$python/bcryptprimitives.dll" "$place/prng.def"
    wine winecfg /v win10
    touch "$place/ready"
fi
exec wine "$python/python.exe" "$@"
