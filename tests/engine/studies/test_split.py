import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.studies.recipes import SplitProtocol
from engine.studies.split import default_sizes, early_forecast_order, split_cases, training_order

PLAIN = SplitProtocol(test_share=0.2, repeats=1)
cohorts = st.lists(st.integers(0, 30), min_size=20, max_size=80).map(
    lambda patients: {f"case{index}": f"patient{patient}" for index, patient in enumerate(patients)}
)


@given(cohorts, st.sampled_from([0, 0.1]), st.sampled_from(["neither", "pool", "test"]))
def test_no_patient_is_on_two_sides(groups, validation_share, listed):
    assume(len(set(groups.values())) >= 12)
    protocol = PLAIN.model_copy(update={"validation_share": validation_share})
    pool = list(groups)[:10] if listed == "pool" else None
    test = list(groups)[:2] if listed == "test" else None
    try:
        split = split_cases(groups, protocol, pool, test)
    except UserError:
        assume(False)
    sides = [{groups[case] for case in side} for side in (split.pool, split.validation, split.test)]
    assert sum(map(len, sides)) == len(set().union(*sides))
    assert split.pool
    assert split.test


def test_lists_that_share_a_patient_are_refused():
    groups = {"left": "ann", "right": "ann", "other": "bob"}
    with pytest.raises(UserError, match=r"left is the same patient.*right"):
        split_cases(groups, PLAIN, pool=["left", "other"], test=["right"])


def test_a_test_patients_other_scans_leave_the_pool():
    groups = {"left": "ann", "right": "ann", "other": "bob"}
    assert split_cases(groups, PLAIN, test=["right"]).pool == ("other",)


def test_one_patient_cannot_be_split():
    with pytest.raises(UserError, match=r"2 labelled cases from 1 patient \(visits and near copies"):
        split_cases({"a": "ann", "b": "ann"}, PLAIN)


def test_earlier_test_patients_stay_test_patients_as_a_cohort_grows():
    small, large = ({f"c{index}": f"p{index}" for index in range(count)} for count in (200, 220))
    before, after = (set(split_cases(groups, PLAIN).test) for groups in (small, large))
    assert len(before & after) >= 0.9 * len(before)


def test_each_repeat_and_seed_draws_its_own_order_of_whole_patients():
    groups = {f"c{index}": f"p{index // 2}" for index in range(40)}
    orders = [training_order(groups, groups, seed, repeat) for seed in (0, 1) for repeat in (1, 2)]
    assert len(set(orders)) == 4
    assert orders[0] == training_order(reversed(groups), groups, 0, 1)
    for order in orders:
        assert sorted(order) == sorted(groups)
        assert [groups[case] for case in order[::2]] == [groups[case] for case in order[1::2]]


@pytest.mark.parametrize(
    ("pool", "sizes"),
    [
        (208, (4, 8, 16, 32, 64, 128, 208)),
        (35, (2, 4, 8, 16, 35)),
        (4, (1, 2, 4)),
        (2000, (32, 64, 128, 256, 512, 1024, 2000)),
    ],
)
def test_default_ladder_doubles_up_to_the_pool(pool, sizes):
    assert default_sizes(pool, PLAIN) == sizes


def test_first_three_runs_span_the_ladder():
    order = early_forecast_order((4, 8, 16, 32, 64, 128, 208))
    assert order[:3] == [4, 208, 32]
    assert sorted(order) == [4, 8, 16, 32, 64, 128, 208]
