#!/bin/sh
# Tries a Linux archive with no Python on the PATH: the demo headless, then the window on its project.
# Run it as: xvfb-run -a sh packaging/try-bundle.sh ARCHIVE
set -eu
scratch=$(mktemp -d)
window=""
trap '[ -z "$window" ] || kill "$window"; rm -rf "$scratch"' EXIT
mkdir "$scratch/Klinikum Süd"
tar -xf "$1" -C "$scratch/Klinikum Süd"
cd "$scratch"
set -- env -i PATH=/nonexistent LANG=C.UTF-8 HOME="$scratch" DISPLAY="$DISPLAY" XAUTHORITY="${XAUTHORITY:-}" \
    "$scratch/Klinikum Süd/segladder/segladder"

"$@" doctor
"$@" launcher
"$@" demo tried --headless
"$@" report tried --out report.pdf
"$@" export-nnunet tried dataset
"$@" segment tried/model.onnx dataset/imagesTs --out masks
"$@" check tried
if [ -d "$scratch/Klinikum Süd/segladder/_internal/weights" ]; then
    "$@" study tried --name pretrained --start pretrained --sizes 2 --repeats 1 --steps 10 --test-share 0.2
    "$@" click tried phantom_001 --box 8,8,10,21,21,10 --image-only
fi

"$@" tried &
window=$!
timeout 120 xdotool search --sync --onlyvisible --name '^tried ' >/dev/null
echo "The bundle works."
