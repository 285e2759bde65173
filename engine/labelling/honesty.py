"""Keeps models away from the test set, and records it where one had a hand in a mask."""

from collections.abc import Collection, Sequence

from engine.project.project import Project
from engine.project.records import Case, ModelHelp
from engine.project.relatives import patient_groups
from engine.studies.recipes import load_recipe
from engine.studies.splitting import default_test_cases
from engine.studies.study import Study


def reserved_for_testing(project: Project, cases: Sequence[Case]) -> set[str]:
    """Every case of a patient whom a study tests on, or a new one would: today, or with all labelled."""
    groups, protocol = patient_groups(cases), load_recipe("fast").protocol
    chosen = {case.id for case in cases if case.chosen_by_model}
    tested = [case for study in Study.all(project) for case in study.record.split.test if case in groups]
    for cohort in (
        {case.id: groups[case.id] for case in cases if case.has_ground_truth},
        {case.id: groups[case.id] for case in cases if case.state != "excluded"},
    ):
        tested += default_test_cases(cohort, cohort, protocol, chosen & cohort.keys())
    patients = {groups[case] for case in tested}
    return {case for case, patient in groups.items() if patient in patients}


def help_in_part(drawn_labels: Collection[int], labels: Collection[int]) -> ModelHelp:
    """For taking part of a model's opinion: a label that begins with it begins as a draft."""
    return "draft" if set(labels) - {0, *drawn_labels} else "hint"


def record_help(project: Project, case_id: str, given: ModelHelp) -> None:
    """Call it before the help is given: then not even strokes recovered after a crash go unmarked."""

    def raised(case: Case) -> Case:
        return case if case.model_help == "draft" else case.model_copy(update={"model_help": given})

    if project.case(case_id).model_help not in (given, "draft"):
        project.update_case(case_id, raised)
