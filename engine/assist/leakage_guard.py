"""The leakage guard: which cases a model must stay away from, because a study may test on them."""

from engine.project import Project, Snapshot
from engine.studies import Study, StudyRequest, default_test_cases, is_cross_validated, load_recipe


def reserved_for_testing(project: Project, snapshot: Snapshot) -> set[str]:
    """Every case of a patient whom a study tests on, or whom a new study would.

    That is a new study either today, or once every case is labelled. Folds reserve nobody: they would
    reserve everybody, so a cross-validated study counts its assisted masks instead.
    """
    groups, protocol = snapshot.groups, load_recipe("fast").protocol
    studies = Study.all(project)
    tested = [case for study in studies for case in study.record.split.every_test_case if case in groups]
    # Whoever chose a test set for a small cohort is likely to choose one again.
    prefers_test_set = bool(studies and studies[-1].record.split.test)
    for cases in (snapshot.labelled().values(), snapshot.included):
        cohort = {case.id: groups[case.id] for case in cases}
        if prefers_test_set or not is_cross_validated(StudyRequest(), cohort):
            tested += default_test_cases(cohort, cohort, protocol, snapshot.chosen_by_model & cohort.keys())
    patients = {groups[case] for case in tested}
    return {case for case, patient in groups.items() if patient in patients}
