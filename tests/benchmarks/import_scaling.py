"""Times `segladder import` on a cohort and on ten times as many cases, with its peak memory.

python tests/benchmarks/import_scaling.py [CASES]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np

SHAPE = (36, 50, 35)  # a hippocampus crop


def write_cohort(folder, count):
    random = np.random.default_rng(0)
    for number in range(count):
        mask = np.zeros(SHAPE, np.uint8)
        i, j, k = random.integers(2, 18, 3)
        mask[i : i + 12, j : j + 20, k : k + 12] = 1
        scan = random.integers(0, 1000, SHAPE, np.int16)
        for kind, voxels in (("imagesTr", scan), ("labelsTr", mask)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            nib.Nifti1Image(voxels, np.eye(4)).to_filename(folder / kind / f"case_{number:05}.nii.gz")


def measure(count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_cohort(folder / "cohort", count)
        command = [
            Path(sys.executable).with_name("segladder"),
            "import",
            folder / "project",
            folder / "cohort",
        ]
        start_s = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s, cpu_s = time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime
        assert status == 0
        assert len(list(folder.glob("project/cases/*/mask-0001.nii.gz"))) == count
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{count:6,} cases: {wall_s:6.1f} s, {cpu_s:6.1f} s of CPU, peak {peak_mb:.0f} MB")
    return wall_s, cpu_s


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 260
    small, large = measure(count), measure(10 * count)
    print(
        f"Ten times the cases: {large[0] / small[0]:.1f} times the time, {large[1] / small[1]:.1f} the CPU."
    )
