"""Tiny cohorts whose right answer is known, for tests that train."""

import nibabel as nib
import numpy as np

from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from engine.project.snapshot import why_unusable


def blob_case(number, shape=(16, 16, 12)):
    """A bright box (label 1) that holds a brighter one (label 5), in noise."""
    random = np.random.default_rng(number)
    corner = random.integers(1, 4, 3)
    mask = np.zeros(shape, np.uint8)
    mask[tuple(slice(start, start + 8) for start in corner)] = 1
    mask[tuple(slice(start + 2, start + 6) for start in corner)] = 5
    scan = 100 + 60 * (mask > 0) + 60 * (mask == 5) + random.normal(0, 12, shape)
    return scan.astype(np.int16), mask


def add_blob(project, number, patient=None, labelled=True):
    scan, mask = blob_case(number)
    channel = Channel(name="image", grid=Grid.from_spacing(scan.shape, (1, 1, 1)))
    case_id = f"case{number:02}"
    return project.add_case(case_id, patient or case_id, [(channel, scan)], mask if labelled else None)


def blob_project(folder, count=12):
    """Two cases for each patient."""
    project = Project.open_or_create(folder)
    for number in range(count):
        add_blob(project, number, patient=f"patient{number // 2}")
    return project


def write_blob_files(folder, count):
    """Spacing and axis order differ from case to case, so that every step of preprocessing has work."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    for number in range(count):
        affine = np.diag([1 + 0.1 * (number % 3), -1, 1.5, 1])
        for kind, voxels in zip(("images", "labels"), blob_case(number), strict=True):
            image = nib.Nifti1Image(voxels, affine)
            image = image.as_reoriented([[2, -1], [0, 1], [1, 1]]) if number % 2 else image
            nib.save(image, folder / kind / f"case{number:02}.nii.gz")
    return folder


def is_ground_truth(case):
    return why_unusable(case) is None
