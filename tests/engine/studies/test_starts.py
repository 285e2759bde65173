"""Choosing between scratch and pretrained, with results written by formula instead of trained."""

import pytest

from engine.metrics.overlap import Overlap
from tests.cohorts import blob_project

LADDER = ("--sizes", "2,8", "--test-share", 0.2, "--json")


@pytest.fixture
def study(cli, tmp_path, instant_training):
    project = blob_project(tmp_path / "project", 16)
    return lambda *options: cli("study", project.root, *LADDER, *options)


@pytest.fixture
def weights(monkeypatch, tmp_path):
    monkeypatch.setattr("engine.studies.starts.installed_weights", lambda name: tmp_path)


def score_starts(pool, monkeypatch, scratch, pretrained):
    """Gives each start its Dice, and returns the list that the jobs are added to."""
    jobs, run_job = [], pool.run_job

    def scored(job):
        run_job(job)
        jobs.append(job)
        row = (Overlap(1000, 1000, round(1000 * (pretrained if job.plan.network.encoder else scratch))),) * 2
        job.run.result().model_copy(update={"overlaps": dict.fromkeys(job.run.test_cases, row)}).write(
            job.run.result_path
        )

    monkeypatch.setattr(pool, "run_job", scored)
    return jobs


@pytest.mark.parametrize(
    ("pretrained", "start"), [(0.85, "pretrained"), (0.797, "pretrained"), (0.79, "scratch")]
)
def test_pilots_choose_the_start_without_the_test_cases(
    study, weights, instant_training, monkeypatch, pretrained, start
):
    jobs = score_starts(instant_training, monkeypatch, 0.8, pretrained)
    answer = study().json
    assert (answer["start"], answer["start_pilot"]) == (
        start,
        {"size": 8, "scratch": 0.8, "pretrained": pretrained},
    )
    pilots = [job.run for job in jobs if job.run.repeat == 0]
    assert len(pilots) == 3  # the winner's also serves to find the training length
    assert not {case for run in pilots for case in (*run.train_cases, *run.test_cases)} & {
        *answer["test_cases"]
    }
    assert {bool(job.plan.network.encoder) for job in jobs if job.run.repeat} == {start == "pretrained"}


def test_with_one_number_of_steps_each_start_still_has_its_own_pilot(
    study, weights, instant_training, monkeypatch
):
    score_starts(instant_training, monkeypatch, 0.8, 0.7)
    assert study("--steps", 5).json["start_pilot"] == {"size": 8, "scratch": 0.8, "pretrained": 0.7}


def test_a_time_limit_covers_the_pilots_of_both_starts(study, weights, instant_training):
    study("--minutes", 0.5)
    assert 15 <= sum(run.steps for run in instant_training.runs) * 0.05 <= 30


def test_a_time_limit_that_encoding_would_use_up_starts_from_scratch(study, weights, instant_training):
    instant_training.encoding_s = 10
    answer = study("--minutes", 0.5).json
    assert (answer["start"], answer["start_pilot"], len(instant_training.runs)) == ("scratch", None, 2)


@pytest.mark.parametrize("start", ["scratch", "pretrained"])
def test_a_named_start_needs_no_pilot(study, weights, instant_training, start):
    assert study("--start", start, "--steps", 5).json["start"] == start
    assert len(instant_training.runs) == 2


def test_without_weights_a_study_starts_from_scratch_and_says_so_once(study, tmp_path):
    first, resumed = study("--name", "s"), study("--name", "s", "--repeats", 2)
    assert (first.json["start"], first.err.count("weights fetch"), resumed.err.count("weights fetch")) == (
        "scratch",
        1,
        0,
    )
    assert "weights fetch" in study("--start", "pretrained").err
    assert "needs the network" in study("--start", "pretrained", "--network", "prostate").err
    assert len(list(tmp_path.glob("project/studies/*"))) == 1
