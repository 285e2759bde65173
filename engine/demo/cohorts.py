"""The phantom cohorts by name, and how one becomes a project."""

import numpy as np

from engine.core import Progress, no_progress
from engine.demo.brain_phantom import BRAIN, RAW_BRAIN
from engine.demo.organ_phantom import ORGAN
from engine.demo.phantom import PhantomCohort
from engine.demo.prostate_phantom import PROSTATE
from engine.project import Channel, Label, Project, default_colour

COHORTS = {
    "organ": ORGAN,
    "brain": BRAIN,
    "raw-brain": RAW_BRAIN,
    "prostate": PROSTATE,
}
CASE_PREFIX = "phantom_"


def add_phantoms(
    project: Project, cohort: PhantomCohort, count: int | None = None, progress: Progress = no_progress
) -> None:
    """The same number always gives the same phantom; those already in the project are left as they are."""
    project.put_labels(
        Label(value=value, name=name, colour=default_colour(value))
        for value, name in enumerate(cohort.label_names, start=1)
    )
    count = count or cohort.case_count
    for number in range(1, count + 1):
        progress(number, count, "Making phantoms")
        case_id = f"{CASE_PREFIX}{number:03}"
        if not project.has_case(case_id):
            volumes, mask = cohort.make_case(np.random.default_rng(number))
            images = [
                (Channel(name=name, grid=volume.grid), volume.voxels)
                for name, volume in zip(cohort.channel_names, volumes, strict=True)
            ]
            project.add_case(case_id, case_id, images, mask)
