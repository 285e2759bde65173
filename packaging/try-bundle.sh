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
"$@" demo tried --headless
"$@" report tried --out report.pdf
"$@" export-nnunet tried dataset
"$@" segment tried/model.onnx dataset/imagesTs --out masks
"$@" check tried

"$@" tried &
window=$!
timeout 120 xdotool search --sync --onlyvisible --name '^tried ' >/dev/null
echo "The bundle works."
