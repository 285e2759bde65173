"""How many lesions `fast` finds, by size: on the brain phantom, and on a real patient from two others.

python -m tests.benchmarks.small_lesions
"""

import tempfile
from pathlib import Path

from engine.assist.assistance import Assistance
from engine.demo.running import COHORTS, add_phantoms
from engine.metrics.lesions import add_tallies, tally_lesions
from engine.project.project import Project
from engine.studies.study import Study
from tests.benchmarks.commands import DATA, segladder

BINS = {"under 20 µl": slice(0, 1), "20 to 69 µl": slice(1, 3), "70 µl and over": slice(3, None)}


def report(name, folder, *options):
    measured = segladder("study", folder, *options, "--workers", 1, "--json")
    study = Study.open(Project.open(folder))
    ((run, result),) = study.results()
    lesion, by_case = study.record.labels[-1].value, []
    for case in map(study.project.case, run.test_cases):
        masks = (
            Assistance(study.project).scored_prediction(study, run, case.id),
            study.project.load_mask(case),
        )
        by_case.append(
            tally_lesions(*(mask.voxels == lesion for mask in masks), 1000 * case.grid.volume_ml(1))
        )
    dice = result.dice(len(study.record.labels) - 1)
    print(f"{name}: tested on {run.test_cases}; {run.steps} steps, {measured}; lesion Dice {dice:.3f}")
    for title, bins in BINS.items():
        tally = add_tallies(each for tallies in by_case for each in tallies[bins])
        print(f"  {title}: {tally.found} of {tally.true} found")
    total = add_tallies(each for tallies in by_case for each in tallies)
    print(f"  {total.false} of {total.predicted} detections false", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        phantoms, real = Path(scratch, "phantoms"), Path(scratch, "real")
        add_phantoms(Project.open_or_create(phantoms), COHORTS["brain"])
        report("Phantoms", phantoms, "--sizes", 32, "--test-share", 12 / 44, "--steps", 600)
        segladder("import", real, DATA / "ms-lesions")
        report("Real", real, "--sizes", 2)
