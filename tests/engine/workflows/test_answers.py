"""What `study` and `compare` answer. Runs score Dice 0.95 - 0.4 / sqrt(size) by default."""

import numpy as np
import pytest

from engine.core.errors import UserError
from engine.metrics.overlap import Overlap
from engine.project.records import Label
from engine.studies.prepared import pack_classes
from engine.studies.study import Study
from engine.studies.targets import typed_targets
from tests.cohorts import blob_project

LADDER = ("--sizes", "1,2,4,8,16", "--steps", 1)


@pytest.fixture
def project(tmp_path):
    project = blob_project(tmp_path / "project", 20)
    project.put_labels(
        [Label(value=1, name="Organ", colour="#ff0000"), Label(value=5, name="Core", colour="#00ff00")]
    )
    return project


@pytest.fixture
def study(cli, project, instant_training):
    return lambda *options, name="s": cli("study", project.root, "--name", name, "--json", *options)


def rescore(instant_training, overlap_of):
    """Makes each later run score `overlap_of(run, case)`, on its test cases and its own."""

    def after_run(run):
        test, own = (
            {case: (overlap_of(run, case),) * 2 for case in cases}
            for cases in (run.test_cases, run.train_cases)
        )
        run.result().model_copy(update={"overlaps": test, "training_overlaps": own}).write(run.result_path)

    instant_training.after_run = after_run


@pytest.mark.parametrize(
    ("text", "metric", "expected"),
    [
        ("85", "dice", (0.85, {})),
        ("0,85", "dice", (0.85, {})),
        ("12", "hd95", (12, {})),
        ("5%", "volume-error", (5, {})),
        ("Liver=0.95, Left kidney = 70%", "dice", (None, {"Liver": 0.95, "Left kidney": 0.7})),
        ("Liver=0,95;Tumour=0,7", "dice", (None, {"Liver": 0.95, "Tumour": 0.7})),
        ("0.9,2=0.7", "dice", (0.9, {"2": 0.7})),
        ("Tumour, core=0.7,0.9", "dice", (0.9, {"Tumour, core": 0.7})),
    ],
)
def test_targets_as_users_type_them(text, metric, expected):
    assert typed_targets(text, metric) == expected


@pytest.mark.parametrize(
    "text", ["", "high", "nan", "0.8,0.9", "Liver=", "Liver=0.8,Liver=0.9", "2,5", "-0.5"]
)
def test_a_target_that_is_unclear_is_refused(text):
    with pytest.raises(UserError, match="not understood"):
        typed_targets(text, "dice")


def test_the_hardest_structure_by_its_own_target_sets_the_headline_and_the_bill(study, instant_training):
    answer = study(
        *LADDER, "--target", "Organ=0.7,core=0.86", "--minutes-per-case", 30, "--at", "50,10h"
    ).json
    organ, core = (answer["labels"][value]["required"]["size"] for value in ("1", "5"))
    assert organ <= 8 and core >= 20  # the formula gives 3 and 20
    assert (answer["hardest"], answer["target"], "Core" in answer["headline"]) == ("Core", 0.78, True)
    bill = answer["bill"]
    assert (bill["labelled"], bill["more_training"]) == (20, core - 20)
    assert bill["hours"] == (bill["more_training"] + (bill["more_testing"] or 0)) / 2
    assert [each["size"] for each in answer["predictions"]] == [50, 40]
    assert "Choose from: Organ, Core" in study("--target", "Liver=0.9").err


def test_a_structure_that_no_test_case_has_gets_no_curve_from_its_false_positives(study, instant_training):
    def falsely_found(run):
        result = run.result()
        overlaps = {case: (row[0], Overlap(0, 9, 0)) for case, row in result.overlaps.items()}
        result.model_copy(update={"overlaps": overlaps}).write(run.result_path)

    instant_training.after_run = falsely_found
    answer = study(*LADDER, "--target", 0.8).json
    assert (answer["hardest"], answer["labels"]["5"]["curve"]) == ("Organ", [])


def test_a_lone_structure_that_no_test_case_has_is_not_called_collapsed(study, instant_training):
    def falsely_found(run):
        overlaps = dict.fromkeys(run.test_cases, (Overlap(0, 9, 0),))
        run.result().model_copy(update={"overlaps": overlaps}).write(run.result_path)

    instant_training.after_run = falsely_found
    assert "no test case has the structure" in study(*LADDER, "--labels", 5).json["headline"]


def test_the_answer_knows_which_sizes_learned_from_unlabelled_scans(study):
    answer = study("--sizes", "1,2,4,8,16", "--unlabelled", "yes", "--target", 0.7).json
    assert {run["size"] for run in answer["runs"] if run["unlabelled_cases"]} == {1, 2, 4}
    assert answer["budget"]["converged"] and answer["plateau"] is None
    assert "plus unlabelled scans" in answer["headline"]
    assert any("up to 4 cases also learned" in note for note in answer["notes"])


def test_another_metric_trains_nothing_and_drops_the_old_target(study, instant_training):
    rescore(instant_training, lambda run, case: Overlap(100, 100 + 32 // run.size, 90))
    study(*LADDER, "--target", 0.8)
    trained = len(instant_training.runs)
    errors = study("--metric", "volume-error").json
    assert [each["score"] for each in errors["curve"]] == pytest.approx([32, 16, 8, 4, 2])
    assert (errors["target"], errors["runs"][0]["train_score"]) == (None, pytest.approx(32))
    assert 2 < study("--target", 12).json["required"]["size"] <= 8
    shares = study("--metric", "dice-above-0.85", "--target", 0.5).json  # 180 / 208 is the first above it
    assert "a Dice above 0.85 in 50% of cases" in shares["answer"]
    assert [each["score"] for each in shares["curve"]] == [0, 0, 1, 1, 1]
    assert len(instant_training.runs) == trained


def test_a_command_without_a_metric_means_dice_unless_it_names_its_study(cli, project, instant_training):
    cli("study", project.root, *LADDER, "--metric", "volume-error", "--target", 5)
    again = cli("study", project.root, *LADDER, "--target", 0.8, "--json").json
    assert (again["name"], again["metric"], again["target"]) == ("study-1", "dice", 0.8)


def test_hd95_is_measured_on_the_stored_predictions(study, project):
    study("--sizes", 4, "--steps", 1)
    stored = Study.open(project)
    for run in stored.runs:
        arrays = {}
        for index, case in enumerate(run.test_cases):
            arrays |= pack_classes(np.roll(stored.prepared(case).truth()[0], 2, axis=2), f"{index}_")
        np.savez(run.predictions_path, **arrays)
    answer = study("--metric", "hd95", "--target", "3mm").json
    assert answer["labels"]["5"]["curve"] == [{"size": 4, "score": 2}]  # a box, shifted by two voxels


def test_a_site_is_left_out_whole_and_its_loss_is_reported(study, project, instant_training):
    site_of = {f"case{number:02}": "North" if number < 12 else "South" for number in range(20)}
    for case, site in site_of.items():
        project.update_case(case, lambda now, site=site: now.model_copy(update={"site": site}))
    rescore(
        instant_training,
        lambda run, case: Overlap(100, 100, 50 if run.left_out_site == "South" else 80 + run.size),
    )
    answer = study(*LADDER).json
    left_out = [run for run in instant_training.runs if run.left_out_site]
    assert [({site_of[case] for case in run.train_cases}, len(run.test_cases)) for run in left_out] == [
        ({"South"}, 12),
        ({"North"}, 8),
    ]
    north, south = (answer["sites"][site] for site in ("North", "South"))
    assert (north["patients"], south["patients"], len(south["curve"])) == (6, 4, 5)
    assert (north["left_out"]["difference"], south["left_out"]["difference"]) == pytest.approx((0, -0.38))
    assert any("site South left out" in note for note in answer["notes"])
    assert study(*LADDER, "--no-leave-sites-out", name="t").json["sites"]["South"]["left_out"] is None


def test_extend_adds_the_sizes_and_the_longer_training_that_the_notes_advise(study, instant_training):
    before = study("--sizes", "4,8", "--steps", 10).json
    after = study("--extend").json
    assert [each["size"] for each in after["curve"]] == [1, 2, 4, 8, 16]
    assert after["budget"]["steps"] >= 2 * before["budget"]["steps"]
    # Converged only because twice as many steps again were tried.
    assert (after["budget"]["converged"], after["budget"]["probes"][-1]["steps"]) == (
        True,
        2 * after["budget"]["steps"],
    )
    assert "advise nothing" in study("--extend").err


def test_extend_adds_repeats_to_a_curve_that_jumps_about(study, instant_training):
    rescore(
        instant_training,
        lambda run, case: Overlap(100, 100, {1: 60, 2: 75, 4: 70, 8: 83, 16: 80}.get(run.size, 80)),
    )
    study("--sizes", "1,2,4,8,16")
    assert {run["repeat"] for run in study("--extend").json["runs"]} == {1, 2, 3}


def test_a_gain_from_longer_training_is_followed_up(study, instant_training):
    first = lambda: instant_training.runs[0].steps // 2  # noqa: E731
    rescore(instant_training, lambda run, case: Overlap(100, 100, 70 if run.steps == first() else 80))
    budget = study("--sizes", "4,8").json["budget"]
    assert (budget["steps"], budget["converged"]) == (2 * first(), True)


def test_compare_gives_the_second_studys_lead_and_what_each_needs(cli, study, project, instant_training):
    study(*LADDER, "--target", 0.8, name="a")
    rescore(
        instant_training,
        lambda run, case: Overlap(1000, 1000, round(990 - 400 / run.size**0.5) + int(case[4:]) % 3 - 1),
    )
    study(*LADDER, name="b")
    compared = cli("compare", project.root, "a", "b", "--json").json
    assert compared["paired"] and 0 < compared["low"] < compared["difference"] < compared["high"]
    assert compared["difference"] == pytest.approx(0.04, abs=0.001)
    first, second = (each["required"]["size"] for each in compared["studies"])
    assert second < first
    assert "b does better than a" in cli("compare", project.root, "a", "b").out
    instant_training.after_run = lambda run: None
    study(*LADDER, "--labels", 1, name="c")
    assert "different structures" in cli("compare", project.root, "a", "c").err


def test_compare_keeps_to_the_first_studys_metric(cli, study, project):
    study(*LADDER, name="a")
    study(*LADDER, "--metric", "volume-error", "--target", 5, name="b")

    def compared(*options):
        return cli("compare", project.root, "a", "b", "--json", *options).json

    assert "a Dice of 0.80" in compared("--target", 80)["studies"][1]["answer"]
    assert [each["target"] for each in compared("--metric", "volume-error")["studies"]] == [5, 5]
