"""Sets a sample of cases aside for a second reader, and lists the cases that were read twice."""

from typing import NamedTuple

from engine.core import Progress, UserError, no_progress
from engine.importing import label_key
from engine.project import Project
from engine.studies import (
    MIN_CASES,
    Agreement,
    Study,
    cases_read_twice,
    independent_readings,
    is_finished,
    reader_agreement,
    second_reader_folder,
    second_readings,
    take_patients,
)

SAMPLE_SIZE = 10


class SecondReading(NamedTuple):
    """The cases that have or await another reading, which of them are finished, and the agreement so far."""

    sample: list[str]  # those in the second reader's project
    imported: dict[str, list[str]]  # by case id, the readers whose masks came with it
    finished: set[str]
    agreement: Agreement | None

    @property
    def cases(self) -> list[str]:
        return sorted({*self.sample, *self.imported})

    @property
    def sentence(self) -> str:
        if not self.cases:
            return "No cases have been set aside for a second reader."
        done = f"{len(self.finished)} of {len(self.cases)} cases have been read twice."
        waiting = f"Agreement is measured once {MIN_CASES} with a structure in them are approved."
        return f"{done} {self.agreement.sentence if self.agreement else waiting}"


def read_twice(project: Project) -> SecondReading:
    """How far the second reader has come, and how well the two readers agree."""
    readings = second_readings(project)
    agreement = reader_agreement(project, [label.value for label in project.info.labels])
    imported = {
        case.id: [reading.reader for reading in own]
        for case in cases_read_twice(project)
        if (own := independent_readings(project, case))
    }
    finished = {*imported, *(case.id for case in readings if is_finished(case))}
    return SecondReading([case.id for case in readings], imported, finished, agreement)


def draw_sample(project: Project, size: int = SAMPLE_SIZE, progress: Progress = no_progress) -> Project:
    """Copies scans, without masks or notes, into the second reader's project until it holds `size`.

    The latest study's test cases come first, since its curve is measured on them; one case a patient.
    """
    if size < MIN_CASES:
        raise UserError(f"A sample of {size} says too little about agreement. Ask for {MIN_CASES} or more.")
    snapshot = project.snapshot()
    groups = snapshot.groups
    # A mask made from a draft would measure the model, not the first reader.
    fit = {case.id: case for case in snapshot.labelled().values() if case.versions[-1].model_help != "draft"}
    if len({groups[case] for case in fit}) < MIN_CASES:
        raise UserError(
            f"a second reading needs {MIN_CASES} labelled patients. Label more.", path=project.root
        )
    tested = {case for study in Study.all(project)[-1:] for case in study.record.split.test}
    order = sorted(take_patients(fit, groups, len(fit), "second reader"), key=lambda case: case not in tested)
    second = Project.open_or_create(second_reader_folder(project))
    # With the same salt, masks can be imported into it from the same source folders.
    # Once it has masks, its labels are what those hold.
    if not any(case.mask for case in second.cases()):
        second.update_info(lambda _: project.info)
    known = {label_key(label.name) for label in second.info.labels}
    new = (label for label in snapshot.labels if label_key(label.name) not in known)
    second.put_labels([label for label in new if label.value not in second.info.taken_values])
    taken = [groups.get(case.id) for case in second.cases()]
    for case in (fit[case_id] for case_id in order):
        if len(taken) < size and groups[case.id] not in taken:
            progress(len(taken), size, "Copying the scans")
            images = [
                (channel, project.load_channel(case, index).voxels)
                for index, channel in enumerate(case.channels)
            ]
            second.add_case(
                case.id,
                case.patient,
                images,
                series_digest=case.series_digest,
                series_trail=case.series_trail,
            )
            taken.append(groups[case.id])
    return second
