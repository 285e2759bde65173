"""Brain preprocessing against the publisher's transforms and masks, and against known faults.

python tests/benchmarks/brain.py DATA [raw] [bias] [faults]

DATA holds ms-raw, ms-raw-reference, ms-lesions and sri24.
"""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from engine.imaging.io.nifti import read_nifti
from engine.imaging.resampling import resample_mask
from engine.imaging.volume import Volume
from engine.preprocessing.brain.geometry import moved, positions_mm
from engine.preprocessing.brain.head import Head
from engine.preprocessing.brain.registration import register
from engine.preprocessing.brain.settings import BrainSettings

CHANNELS = ("FLAIR", "T2W", "T1W")
PATIENTS = ("patient04", "patient12")
LPS = np.diag([-1.0, -1, 1, 1])


def read(data, pattern):
    return read_nifti(next(data.glob(pattern))).volumes[0]


def raw_scan(data, patient, channel):
    return read(data, f"ms-raw/{patient}/study1_{channel}.nii.gz")


def scan_from_common(data, patient, channel):
    """The publisher's transform, as a matrix in RAS."""
    folder = data / "ms-raw-reference" / patient
    names = [f"{channel}_intrastudy_to_FLAIR"] * (channel != "FLAIR") + ["FLAIR_to_common_space"]
    chain = sitk.CompositeTransform([sitk.ReadTransform(folder / f"study1_{name}.txt") for name in names])
    origin = np.array(chain.TransformPoint((0, 0, 0)))
    matrix = np.eye(4)
    matrix[:3] = np.array([*(chain.TransformPoint(axis.tolist()) - origin for axis in np.eye(3)), origin]).T
    return LPS @ matrix @ LPS


def distance_mm(first, second, points_mm):
    return np.linalg.norm(first @ points_mm - second @ points_mm, axis=0).mean()


@contextmanager
def cpu_time(what):
    """Counts child processes too."""
    before_s = sum(os.times()[:4])
    yield
    print(f"{what}: {sum(os.times()[:4]) - before_s:.1f} s of CPU")


def raw(data):
    for patient in PATIENTS:
        head = Head([raw_scan(data, patient, each) for each in CHANNELS], BrainSettings(channels=CHANNELS))
        with cpu_time(f"{patient}, registration"):
            registrations = head.registrations
        with cpu_time(f"{patient}, skull stripping"):
            head.check()
        with cpu_time(f"{patient}, the other steps"):
            head.finished(0)
        truth = read(data, f"ms-raw-reference/{patient}/brainmask.nii.gz")
        brain_mm = positions_mm(truth.voxels > 0, truth.grid)
        t2_from_common = scan_from_common(data, patient, "T2W")
        for index, found in registrations.items():
            own = scan_from_common(data, patient, CHANNELS[index])
            error_mm = distance_mm(found.reference_from_scan @ own, t2_from_common, brain_mm)
            print(
                f"  {CHANNELS[index]}: {error_mm:.2f}"
                f" mm from the publisher's (headers alone: {distance_mm(own, t2_from_common, brain_mm):.2f}),"
                f" edge agreement {found.edge_agreement:.2f}"
            )
        ours = head.brain_mask(1)
        theirs = resample_mask(moved(truth, t2_from_common), ours.grid).voxels > 0
        print(f"  brain mask, on T2's grid: Dice {dice(ours.voxels, theirs):.3f}")
        common = resample_mask(moved(ours, np.linalg.inv(t2_from_common)), truth.grid).voxels
        print(f"  on the publisher's grid: Dice {dice(common, truth.voxels > 0):.3f}")


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def bias(data):
    settings = BrainSettings(channels=("scan",), steps=("skull-stripping", "bias-correction"))
    for name in ("spgr", "erly", "late"):
        scan = read(data, f"sri24/{name}.nii.gz")
        x, y, z = np.meshgrid(*(np.linspace(-1, 1, size) for size in scan.grid.shape_ijk), indexing="ij")
        field = np.exp(0.3 * x + 0.15 * np.sin(2.5 * y) - 0.3 * z**2 + 0.2 * x * y)
        brain = scan.voxels > 0
        plain, biased = (
            Head([Volume(voxels, scan.grid)], settings).finished(0)[0].voxels[brain]
            for voxels in (scan.voxels, scan.voxels * field)
        )
        print(
            f"{name}: SD of the log field {np.log(field[brain]).std():.3f}; left against the corrected atlas "
            f"{np.log(biased / plain).std():.3f}, against the atlas itself "
            f"{np.log(biased / scan.voxels[brain]).std():.3f}"
        )


def faults(data):
    t2, t1, flair = (raw_scan(data, PATIENTS[0], each) for each in ("T2W", "T1W", "FLAIR"))
    unmoved = register(flair, t2).reference_from_scan
    head_mm = positions_mm(flair.voxels > 100, flair.grid)[:, ::100]
    random = np.random.default_rng(0)
    for degrees, mm in ((5, 5), (15, 20), (30, 20), (10, 200)):
        pose = np.eye(4)
        axis, direction = (each / np.linalg.norm(each) for each in random.standard_normal((2, 3)))
        pose[:3] = np.c_[Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix(), mm * direction]
        started_s = time.process_time()
        found = register(moved(flair, pose), t2)
        error_mm = distance_mm(found.reference_from_scan @ pose, unmoved, head_mm)
        print(
            f"turned {degrees}° and shifted {mm} mm: {error_mm:.2f} mm off, "
            f"edge agreement {found.edge_agreement:.2f}, {time.process_time() - started_s:.1f} s of CPU"
        )
    for what, scan, reference in (
        ("another patient's FLAIR", raw_scan(data, PATIENTS[1], "FLAIR"), t2),
        ("another patient's T1", raw_scan(data, PATIENTS[1], "T1W"), t2),
        ("a mirrored T1", Volume(t1.voxels[::-1], t1.grid), t2),
        ("stripped, the same patient", *(read(data, f"ms-lesions/patient07/{c}_*") for c in ("FLAIR", "T2"))),
        (
            "stripped, another",
            read(data, "ms-lesions/patient19/T1_*"),
            read(data, "ms-lesions/patient07/T2_*"),
        ),
    ):
        found = register(scan, reference)
        print(
            f"{what}: edge agreement {found.edge_agreement:.2f}, {'kept' if found.succeeded else 'flagged'}"
        )


if __name__ == "__main__":
    for check in (raw, bias, faults):
        if check.__name__ in sys.argv[2:] or not sys.argv[2:]:
            check(Path(sys.argv[1]))
