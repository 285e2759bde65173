#!/bin/sh
# Tries segladder on Windows Python under Wine: the main job on phantoms, and the tests of file handling.
set -eu
cd "$(dirname "$0")/.."
# TEMP lies under the user's name. The tests' own folder does not, since they write with SimpleITK.
# The one test that is left out needs symbolic links, which Wine 8 cannot make.
sh packaging/wine.sh -m pytest -p no:cacheprovider --basetemp 'C:\tests' "$@" \
    --deselect tests/engine/storage/test_outputs.py::test_an_input_is_never_replaced \
    tests/windows_job.py \
    tests/engine/storage \
    tests/engine/imaging/test_itk_files.py \
    tests/engine/imaging/test_sources.py \
    tests/engine/imaging/test_writing.py \
    tests/engine/imaging/test_pictures.py \
    tests/engine/imaging/dicom/test_series.py \
    tests/engine/maintenance/test_installing.py \
    tests/engine/project/test_session.py </dev/null
