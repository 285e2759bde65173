"""How long a default study of seven sizes takes on `glioma`, and segmenting one scan with its model.

    python -m tests.benchmarks.default_study FOLDER

The pretrained weights must be installed, and FOLDER must not hold that study yet.
"""

import argparse
from pathlib import Path

from tests.benchmarks.cohorts import imported
from tests.benchmarks.commands import DATA, segladder

SIZES = "3,8,11,22,44,66,88"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    root, test_list, _ = imported(folder, "glioma")
    study = segladder("study", root, "--test-cases", test_list, "--sizes", SIZES, "--json")
    print(f"Study, start {study.json['start']}: {study}")
    for run in study.json["runs"]:
        print(f"  {run['size']} cases, {run['steps']:,} steps: Dice {run['dice']:.3f}", flush=True)
    segladder("export", root, model := folder / "glioma.onnx")
    scan = next((DATA / "glioma").glob(f"images*/{test_list.read_text().split()[0]}*"))
    for number in range(3):
        print("Segmenting one scan:", segladder("segment", model, scan, "--out", folder / f"masks-{number}"))


if __name__ == "__main__":
    main()
