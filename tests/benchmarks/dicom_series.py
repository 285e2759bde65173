"""Times loading a 300-slice CT series against SimpleITK's series reader.

Usage: python -m tests.benchmarks.dicom_series [SLICE.dcm]

Without an argument the slices are made up, with 150 attributes each. With one, that file's header, pixels and
compression are repeated. Each run is a new process that imports its libraries, then finds, sorts and reads.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pydicom

from tests.engine.imaging.made_files import noise, write_series

SLICES, RUNS = 300, 5
TIMED = """
import sys, time
{imports}
wall, cpu = time.perf_counter(), time.process_time()
assert {load} == {slices}
print(time.perf_counter() - wall, time.process_time() - cpu)
"""
READERS = {
    "segladder": (
        "import pathlib, SimpleITK, engine.imaging.io.dicom.series; from engine.imaging.io.reading import *",
        "read_scan(one_source(pathlib.Path(sys.argv[1]))).volumes[0].voxels.shape[2]",
    ),
    "SimpleITK": (
        "import SimpleITK as s",
        "len(s.GetArrayFromImage(s.ReadImage(s.ImageSeriesReader.GetGDCMSeriesFileNames(sys.argv[1]))))",
    ),
}


def made_up_slice(folder):
    (file,) = write_series(folder, noise((1, 512, 512)), RescaleSlope=1, RescaleIntercept=-1024)
    dataset = pydicom.dcmread(file)
    file.unlink()
    block = dataset.private_block(0x0019, "SCANNER", create=True)
    for number in range(150 - len(dataset)):
        block.add_new(number, "DS", number)
    return dataset


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dataset = pydicom.dcmread(sys.argv[1]) if sys.argv[1:] else made_up_slice(folder)
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        for number in range(SLICES):
            dataset.SOPInstanceUID, dataset.InstanceNumber = f"1.2.3.4.{number}", number + 1
            dataset.ImagePositionPatient = [0, 0, number]
            dataset.save_as(folder / f"{number}.dcm")
        times = {reader: [] for reader in READERS}
        for _ in range(RUNS):
            for reader, (imports, load) in READERS.items():
                code = TIMED.format(imports=imports, load=load, slices=SLICES)
                printed = subprocess.check_output([sys.executable, "-c", code, folder])
                times[reader].append(tuple(map(float, printed.split())))
    for reader, runs in times.items():
        wall_s, cpu_s = map(statistics.median, zip(*runs, strict=True))
        print(f"{reader}: {wall_s:.2f} s, {cpu_s:.2f} s of CPU (median of {RUNS})")


if __name__ == "__main__":
    main()
