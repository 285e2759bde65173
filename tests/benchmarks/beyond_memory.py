"""Trains on prepared CT scans that add up to more than this machine's memory, and on three of them.

python -m tests.benchmarks.beyond_memory FOLDER

FOLDER needs a fifth more free disk than the machine has memory.
"""

import math
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil

from engine.core.progress import no_progress
from engine.project.project import Project
from engine.studies.design import design_study
from engine.studies.prepared import PreparedCase
from engine.studies.preparing import prepare_cases
from engine.studies.request import StudyRequest
from engine.training.jobs import run_job
from tests.benchmarks.commands import segladder
from tests.benchmarks.large_scans import lesion_ct_case, write_cohort

STEPS = 300


def main(folder):
    write_cohort(folder / "cohort", lesion_ct_case, 2)
    segladder("import", folder / "project", folder / "cohort")
    project = Project.open(folder / "project")
    study = design_study(project, StudyRequest(sizes=(1,), steps=STEPS))
    prepare_cases(study, study.runs[0].train_cases, no_progress)
    job = study.job(replace(study.runs[0], test_cases=()))
    (first,), memory_bytes = job.train, psutil.virtual_memory().total
    count = math.ceil(1.15 * memory_bytes / first.voxels().nbytes)
    copies = tuple(PreparedCase(folder / str(number)) for number in range(count))
    for copy in copies:
        for source, destination in zip(first.paths, copy.paths, strict=True):
            shutil.copyfile(source, destination)
    for cases in (copies[-3:], copies):
        run = replace(job.run, folder=folder / f"run{len(cases)}")
        run_job("cpu", replace(job, run=run, train=cases))
        print(
            f"{len(cases)} scans, {len(cases) * first.voxels().nbytes / 1e9:.1f} GB on a machine with "
            f"{memory_bytes / 1e9:.1f} GB: {1000 * run.result().seconds / STEPS:.0f} ms a step"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        main(Path(scratch))
