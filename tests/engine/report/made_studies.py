"""Studies whose results are written by formula, so that every figure in a report is known beforehand."""

from engine.metrics.overlap import Overlap
from engine.project.project import Project
from engine.project.records import Label
from engine.studies.design import design_study
from engine.studies.records import PilotRun, TrainingLength
from engine.studies.request import StudyRequest
from engine.studies.runs import RunResult
from tests.cohorts import add_blob

SIZES = (2, 4, 8, 16, 32)
TEST_CASES = ("case32", "case33", "case34", "case35")
CASE_SHIFTS = (0.006, -0.018, 0.018, -0.006)
REPEAT_SHIFTS = (0.002, -0.002)
LABEL_SHIFTS = (0.02, -0.02)
CONVERGED = TrainingLength(
    steps=400,
    source="probe",
    converged=True,
    checked_size=32,
    pilots=(PilotRun(steps=200, dice=0.81), PilotRun(steps=400, dice=0.812)),
)


def true_score(size):
    """0.666, 0.75, 0.809, 0.85 and 0.879 on the ladder."""
    return round(0.95 - 0.4 / size**0.5, 3)


def made_project(folder, names=("Gland", "Core")):
    """Two cases for each patient."""
    project = Project.open_or_create(folder)
    project.put_labels(
        Label(value=value, name=name, colour=colour)
        for value, name, colour in zip((1, 5), names, ("#ff5c5c", "#3ddc84"), strict=True)
    )
    for number in range(36):
        add_blob(project, number, patient=f"MRN-77{number // 2}")
    return project


def made_study(project, training_length=CONVERGED, finished=True, **asked):
    defaults = {"name": "First", "sizes": SIZES, "repeats": 2, "target": 0.83, "test_cases": TEST_CASES}
    study = design_study(project, StudyRequest(**defaults | asked)).store()
    study = study.update(training_length=training_length)
    for run in study.runs if finished else ():
        write_result(run)
    return study


def write_result(run, score=None, failure=None):
    def overlaps(rank):
        if score == 0:
            return (Overlap(1000, 0, 0),) * 2
        dice = (score or true_score(run.size)) + CASE_SHIFTS[rank % 4] + REPEAT_SHIFTS[(run.repeat - 1) % 2]
        return tuple(Overlap(1000, 1000, round(1000 * (dice + shift))) for shift in LABEL_SHIFTS)

    scored = {} if failure else {case: overlaps(rank) for rank, case in enumerate(run.test_cases)}
    RunResult(overlaps=scored, seconds=30, device="CPU", failure=failure).write(run.result_path)


def made_folded_study(project, **asked):
    """A cross-validated study of two sites. Site B scores 0.04 below A, and 0.1 less if it is left out."""
    for number, case in enumerate(project.cases()):
        site = "B" if number >= 24 else "A"
        project.update_case(case.id, lambda each, site=site: each.model_copy(update={"site": site}))
    asked = {"name": "Folded", "test_cases": None, "folds": 3, "repeats": 1, "sizes": (2, 4, 8, 16)} | asked
    study = made_study(project, finished=False, **asked)
    for run in (*study.runs, *study.site_runs):
        overlaps = {}
        for case in run.test_cases:
            number = int(case[4:])
            dice = true_score(run.size) + CASE_SHIFTS[number % 4] - (0.04 if number >= 24 else 0)
            dice -= 0.1 if run.left_out_site == "B" else 0
            overlaps[case] = tuple(Overlap(1000, 1000, round(1000 * (dice + each))) for each in LABEL_SHIFTS)
        own = dict.fromkeys(run.train_cases, (Overlap(1000, 1000, 970),) * 2)
        RunResult(overlaps=overlaps, training_overlaps=own, seconds=30, device="CPU").write(run.result_path)
    return study
