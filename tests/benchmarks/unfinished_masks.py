"""Unfinished masks: alarms on real cohorts as published, and how many spoilt masks are named.

python -m tests.benchmarks.unfinished_masks
"""

import tempfile
from pathlib import Path

import numpy as np

from engine.importing.unfinished.finding import SKIPPED_SLICES, UNDRAWN_STRUCTURE, find_unfinished_masks
from tests.conftest import SHARED_DATA
from tests.engine.importing.cohorts import imported

# Each with the label that is taken out.
COHORTS = {"hippocampus": 2, "prostate": 1, "glioma": 1, "infarct": 3, "head-neck-ct": 4, "chest-xray": 2}
SPOILT = 20


def named(project, code=None):
    return {
        notice.case for notice in find_unfinished_masks(project.snapshot()) if code in (None, notice.code)
    }


def measure(name, label, folder):
    project, _ = imported(folder, SHARED_DATA / name)
    print(f"{name}: {len(named(project))} of {len(project.cases())} named as published")
    holders = [case for case in project.cases() if label in case.mask.voxels_by_label]
    thinned, stripped = holders[: 2 * SPOILT : 2], holders[1 : 2 * SPOILT : 2]
    if holders[0].grid.is_picture:
        thinned = []
    for case in (*thinned, *stripped):
        mask = project.load_mask(case).voxels
        kept = np.arange(mask.shape[2]) % 4 == 2 if case in thinned else mask != label
        project.save_mask(case.id, mask * kept, "edited", 1)
    for cases, code in ((thinned, SKIPPED_SLICES), (stripped, UNDRAWN_STRUCTURE)):
        print(f"  {code}: {len(named(project, code) & {case.id for case in cases})} of {len(cases)}")
    print(f"  others named: {len(named(project) - {case.id for case in (*thinned, *stripped)})}")


if __name__ == "__main__":
    for cohort, value in COHORTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            measure(cohort, value, Path(scratch))
