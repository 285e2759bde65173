"""Small projects to edit."""

import numpy as np

from engine.editing.edits import Edit
from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from tests.engine.editing.random_edits import GRID, starting_mask


def small_project(folder, case_ids=("a",), masked=True, affine=None):
    project = Project.open_or_create(folder)
    grid = GRID if affine is None else Grid.from_affine(GRID.shape_ijk, affine)
    for case_id in case_ids:
        scan = np.random.default_rng(0).normal(size=grid.shape_ijk).astype(np.float32)
        mask = starting_mask() if masked else None
        project.add_case(case_id, case_id, [(Channel(name="T1", grid=grid), scan)], mask)
    return project


def dot(session, voxel, label=5):
    session.claim()
    session.editor.apply(Edit(tuple(slice(at, at + 1) for at in voxel), np.ones((1, 1, 1), bool), label))
    session.editor.finish()


def stored(project, case_id="a"):
    return project.load_mask(project.case(case_id)).voxels
