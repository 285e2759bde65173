"""Small heads given by a formula, so that any pose of one can be sampled exactly on any grid."""

import numpy as np
from scipy.spatial.transform import Rotation

from engine.imaging.grid import Grid
from engine.imaging.volume import Volume
from engine.project.project import Project
from engine.project.records import Channel

RADII_MM = np.array([42, 50, 36])
LESION_MM = np.array([12, -9, 6])
# White matter, grey matter, lesion, bone, scalp.
SIGNALS = {"FLAIR": (100, 135, 260, 10, 140), "T2": (300, 480, 800, 30, 450), "T1": (90, 55, 40, 8, 130)}


def grid(shape=(40, 46, 36), spacing_mm=(3, 3, 3)):
    affine = np.diag([*spacing_mm, 1.0])
    affine[:3, 3] = -(np.array(shape) - 1) / 2 * spacing_mm
    return Grid.from_affine(shape, affine)


GRID = grid()
T2_GRID = grid((48, 54, 30), (2.5, 2.5, 3.6))


def pose(degrees=(0, 0, 0), shift_mm=(0, 0, 0)):
    """Takes a point of the head to where it lay in the scanner."""
    matrix = np.eye(4)
    matrix[:3] = np.c_[Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift_mm]
    return matrix


STILL = pose()
TURNED = pose((4, -3, 6), (5, -4, 3))


def head_mm(on, placed=STILL):
    """[i, j, k, axis]: the point of the head that each voxel shows."""
    matrix = np.linalg.inv(placed) @ on.affine
    return np.moveaxis(np.indices(on.shape_ijk), 0, -1) @ matrix[:3, :3].T + matrix[:3, 3]


def depth_mm(on, placed=STILL):
    return 42 * (1 - np.linalg.norm(head_mm(on, placed) / RADII_MM, axis=-1))


def lesion(on, placed=STILL):
    return np.linalg.norm(head_mm(on, placed) - LESION_MM, axis=-1) < 8


def scan(name, on=GRID, placed=STILL, patient=0, skull=False):
    random = np.random.default_rng(patient)
    waves = np.sin(head_mm(on, placed) @ random.normal(0, 0.2, (3, 12)) + random.uniform(0, 6, 12))
    white, grey, bright, bone, scalp = SIGNALS[name]
    tissue = white + (grey - white) * np.clip(0.5 + waves.sum(axis=-1) / 1.5, 0, 1)
    depth = depth_mm(on, placed)
    layers = [np.where(lesion(on, placed), bright, tissue), bone * skull, scalp * skull]
    return Volume(np.select([depth > 0, depth > -6, depth > -12], layers).astype(np.float32), on)


def add_case(project, case_id, patient=0, t2_patient=None, skull=False):
    """The mask is on FLAIR, and the head has turned by the time of T2, which has another grid."""
    flair = scan("FLAIR", patient=patient, skull=skull)
    t2 = scan("T2", T2_GRID, TURNED, patient if t2_patient is None else t2_patient, skull)
    images = [
        (Channel(name=name, grid=each.grid), each.voxels) for name, each in (("FLAIR", flair), ("T2", t2))
    ]
    return project.add_case(case_id, case_id, images, lesion(GRID).astype(np.uint8))


def cohort(folder, count, skull=False):
    project = Project.open_or_create(folder)
    for number in range(count):
        add_case(project, f"case{number}", number, skull=skull)
    return project


def dice(first, second):
    return 2 * np.logical_and(first, second).sum() / (np.count_nonzero(first) + np.count_nonzero(second))


def hide_deepbet(monkeypatch):
    monkeypatch.setattr("engine.preprocessing.brain.stripping.find_spec", lambda name: None)
