"""Keeps models away from the test set, and records it where one had a hand in a mask."""

from collections.abc import Collection, Sequence

from engine.project import Case, ModelHelp, Project, group_by_case
from engine.studies import Study, default_test_cases, load_recipe


def reserved_for_testing(project: Project, cases: Sequence[Case]) -> set[str]:
    """Every case of a patient whom a study tests on, or a new one would: today, or with all labelled."""
    groups, protocol = group_by_case(cases), load_recipe("fast").protocol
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
