"""Follows a project's studies on disk, whoever runs them."""

from dataclasses import dataclass, field, replace

from engine.core import UserError
from engine.project import Case, Project
from engine.studies import STUDY_FILE, Results, Study, StudyProgress, Validity


@dataclass(frozen=True, slots=True, eq=False)
class StudiesState:
    """The project's studies as last read from disk, and the one that is shown.

    Whatever did not change is the same object as in the state before.
    """

    studies: list[Study] = field(default_factory=list)
    study: Study | None = None
    progress: StudyProgress | None = None
    # By study name: the one shown, and those drawn over it.
    results: dict[str, Results] = field(default_factory=dict)
    cases: list[Case] | None = None
    validity: Validity = field(default_factory=Validity)
    stamps: list[tuple[int, int, int]] = field(default_factory=list)  # each study file's time, size and inode
    trouble: str = ""  # why a study's results could not be read


def read_studies(
    project: Project, before: StudiesState, name: str | None, overlaid: set[str], reread_cases: bool
) -> StudiesState:
    """The studies' present state. Only what changed since `before` is read.

    It shows the study of this name; without one, a study that is running, or else the latest.
    """
    stats = (path.stat() for path in project.root.glob(f"studies/*/{STUDY_FILE}"))
    stamps = sorted((stat.st_mtime_ns, stat.st_size, stat.st_ino) for stat in stats)
    studies = before.studies if stamps == before.stamps else Study.all(project)
    if not studies:
        return StudiesState()
    named = [study for study in studies if study.name == name]
    study = (named or [each for each in studies if each.progress().state == "running"] or studies)[-1]
    # Progress first: a study that is seen to have finished then has all its results.
    progress = study.progress()

    results, trouble = dict[str, Results](), ""
    for each in studies:
        if each is study or each.name in overlaid:
            known = before.results.get(each.name) if studies is before.studies else None
            ended = sum(run.result_path.exists() for run in each.runs)
            try:
                results[each.name] = known if known is not None and len(known) == ended else each.results()
            except UserError as error:  # the user must still be able to leave this study, or delete it
                results[each.name], trouble = (), str(error)
    cases = project.cases() if reread_cases or before.cases is None else before.cases
    cases = before.cases if cases == before.cases else cases
    now = StudiesState(studies, study, progress, results, cases, before.validity, stamps, trouble)
    if study is before.study and cases is before.cases:
        return now
    return replace(now, validity=study.validity(project.saved_snapshot(cases)))


def same_curves(before: StudiesState, now: StudiesState) -> bool:
    """Whether nothing that the curves are fitted from has changed."""
    return (
        before.study is now.study
        and before.cases is now.cases
        and before.results.keys() == now.results.keys()
        and all(results is before.results[name] for name, results in now.results.items())
    )
