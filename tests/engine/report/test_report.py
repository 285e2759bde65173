import csv
import html
import math
import re
import shutil
import statistics
import subprocess
from dataclasses import astuple

import numpy as np
import pytest

from engine.core.errors import UserError
from engine.project.project import Project
from engine.project.store import current_user
from engine.report.composing import compose
from engine.report.document import Paragraph, Table
from engine.report.figures import save_curve_picture
from engine.report.scores import scores_by_size
from engine.report.writing import write_report
from engine.studies.records import TrainingLength
from engine.studies.study import Study
from tests.engine.report.made_studies import (
    CASE_SHIFTS,
    SIZES,
    made_folded_study,
    made_project,
    made_study,
    true_score,
    write_result,
)
from tests.tools import needs_tool

MARKUP_NAMES = ("<script>x()</script> $a^$", '=1+1 #panic("x") *b*')


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = made_project(tmp_path_factory.mktemp("ward") / "project", MARKUP_NAMES)
    return made_study(project, name="<i>First</i> #1", target=0.87, minutes_per_case=30)


@pytest.fixture(scope="module")
def written(study, tmp_path_factory):
    return write_report(study, tmp_path_factory.mktemp("out") / "size study.html")


@pytest.fixture
def project(study, tmp_path):
    return Project.open(shutil.copytree(study.project.root, tmp_path / "copy"))


def sections(study):
    document = compose(study, study.project.snapshot(), study.results(), 0.02, [])
    return {section.title: section.blocks for section in document.sections}


def warnings_of(blocks):
    return [block.lead for block in blocks if isinstance(block, Paragraph) and block.role == "warning"]


def test_the_three_spreads_are_kept_apart(study):
    row = scores_by_size(study, study.results(), None)[3]
    # The two test patients lie 0.006 below and above the mean, and the two repeats 0.002.
    expected = (16, 2, 4, 0.85, statistics.stdev(CASE_SHIFTS), 0.002 * math.sqrt(2), 0.006, None, False)
    assert astuple(row) == pytest.approx(expected)


def test_the_page_stands_alone_and_users_text_stays_text(written):
    page = written.report.read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|<i>", page)
    assert all(re.match("data:|#", target) for target in re.findall(r'(?:src|href)="(.{5})', page))
    assert all(name in html.unescape(page) for name in MARKUP_NAMES)
    assert "Plan on" in page and "not a medical device" in page


def test_figures_lie_beside_it_in_both_forms(written):
    by_name = {path.name: path.read_bytes() for path in written.figures}
    assert by_name["curve.png"].startswith(b"\x89PNG") and b"<svg" in by_name["curve.svg"]
    assert {path.parent.name for path in written.figures} == {"size study-figures"}


def test_per_case_results_are_numbered_and_add_up(written):
    rows = list(csv.DictReader(written.cases.read_text(encoding="utf-8-sig").splitlines()))
    assert {(row["case"], row["patient"]) for row in rows} == {("1", "1"), ("2", "1"), ("3", "2"), ("4", "2")}
    for size in SIZES:
        scores = [float(row["dice"]) for row in rows if row["size"] == str(size)]
        assert len(scores) == 16 and statistics.fmean(scores) == pytest.approx(true_score(size))
    assert rows[1]["structure"].startswith("'=")


def test_no_file_names_a_case_a_patient_a_user_or_a_folder(study, written):
    private = ["case3", "case0", "MRN-77", "ward", str(study.project.root), written.report.parent.name + "/"]
    for path in (written.report, written.cases, *(each for each in written.figures if each.suffix == ".svg")):
        text = re.sub(r"base64,[\w+/=\s]+", "", path.read_text(encoding="utf-8"))
        assert not [word for word in private if re.search(rf"\b{re.escape(word)}", text)]
        assert not re.search(rf"[^:]\b{re.escape(current_user())}\b", text)


@needs_tool("pdftotext")
def test_the_command_writes_a_pdf_with_users_text_as_typed(cli, study, tmp_path):
    path = tmp_path / "report.PDF"
    assert cli("report", study.project.root, "--out", path, "--json").json["report"] == str(path)
    text = " ".join(subprocess.check_output(["pdftotext", path, "-"], text=True).split())
    assert all(words in text for words in (*MARKUP_NAMES, study.name, "SD over repeats", "Plan on"))
    assert "MRN" not in text and "case3" not in text


def test_the_bill_and_the_methods_follow_the_stored_study(study):
    said = sections(study)
    assert warnings_of(said["Answer"]) == []
    rows = [row[:3] for row in said["Data and split"][1].rows]
    assert rows == [["Training pool", "32", "16"], ["Test", "4", "2"], ["All labelled", "36", "18"]]
    headline = said["Answer"][0].text
    assert headline.startswith(f"For {MARKUP_NAMES[1]}, the hardest structure, plan on")
    needed = int(re.search(r"plan on (\d+) cases", headline)[1])
    bill = next(block.text for block in said["Answer"] if getattr(block, "lead", "") == "The whole bill.")
    assert f"Beyond the 36 labelled cases, label {needed - 32} more for training" in bill and "hours" in bill
    methods = said["Methods"][0].text
    for fact in ("fixed test set (4 cases from 2 patients)", "2, 4, 8, 16 and 32", "400 steps", "Muon"):
        assert fact in methods
    assert f"was {needed} cases" in methods


def test_a_folded_study_reports_its_folds_sites_and_training_scores(project):
    said = sections(made_folded_study(project))
    assert [row[:2] for row in said["Data and split"][1].rows[:3]] == [[f"Fold {n}", "12"] for n in (1, 2, 3)]
    methods = said["Methods"][0].text
    assert (
        "3 folds for cross-validation" in methods and "from scratch" in methods and "test set" not in methods
    )
    assert "Left out of training: -0.100" in said["Each site"][1].entries[1]
    # A third of the cases score 0.04 lower, and every case counts once however the folds are cut.
    assert said["Results by size"][1].rows[-1][:4] == ["16", "1", "36", f"{0.85 - 0.04 / 3:.3f}"]
    assert said["Results by size"][1].rows[-1][-1] == "0.970"


def test_a_report_on_an_error_says_nothing_of_scores_from_0_to_1(study):
    said = sections(study.changed(metric="volume-error", target=5))
    assert "a volume error of at most 5%" in said["Answer"][0].text
    assert said["Results by size"][0].caption.startswith("Volume error (%)")
    assert not any(isinstance(block, Table) for block in said["How far to trust it"])


def test_fit_reads_the_per_case_results_back(cli, written):
    series = cli("fit", written.cases, "--at", 32, "--json").json["series"]
    assert [each["predictions"][0]["score"] for each in series] == pytest.approx([0.899, 0.859], abs=0.003)


def test_a_shortened_unfinished_outdated_study_says_so(project):
    study = made_study(project, TrainingLength(steps=50, source="time_limit"), finished=False, name="Short")
    write_result(study.runs[0], score=0)
    write_result(study.runs[1], failure="it diverged.")
    write_result(study.runs[2])
    project.save_mask("case03", np.ones((16, 16, 12), np.uint8), "edited", parent=1)
    said = sections(study)
    assert warnings_of(said["Answer"]) == ["Outdated.", "Unfinished.", "Shortened."]
    assert "Size 32, repeat 1 failed: it diverged." in said["Answer"][4].entries
    rows = next(block for block in said["Results by size"] if isinstance(block, Table)).rows
    assert [row[:2] for row in rows] == [["2 (collapsed)", "1"], ["8", "1"], ["32", "0"]]
    assert "3 of these 10 runs" in said["Methods"][0].text


def test_runs_on_cases_that_a_model_picked_are_kept_apart(project, tmp_path):
    study = Study.open(project)
    last = study.record.orders[0][-1]
    pins = study.record.cases | {last: study.record.cases[last].model_copy(update={"chosen_by_model": True})}
    study = study.update(cases=pins)
    said = sections(study)
    assert said["Results by size"][1].rows[-1][:2] == ["32 (picked by a model)", "2"]
    assert "A model had picked 1 case" in said["Methods"][0].text
    save_curve_picture(study, tmp_path / "curve.svg")
    assert "picked by a model" in (tmp_path / "curve.svg").read_text(encoding="utf-8")


def test_the_papers_recipes_are_described_as_they_are(project):
    options = {
        "training_length": TrainingLength(steps=96_000, source="recipe", scaled_between_sizes=(2, 8)),
        "test_cases": None,
        "sizes": (2, 4, 8),
    }
    prostate = sections(made_study(project, name="P", recipe="prostate", **options))
    assert warnings_of(prostate["Answer"]) == ["No fixed test set."]
    methods = prostate["Methods"][0].text
    assert "12,000 to 96,000 steps" in methods and "256 × 256" in methods
    assert "fixed test set" not in methods and "Augmentation" not in methods

    brain = sections(made_study(project, name="B", network="ms-brain", protocol="ms-brain", **options))
    assert "500 epochs" in brain["Methods"][0].text and "best on the validation" in brain["Methods"][0].text
    assert [row[0] for row in brain["Data and split"][1].rows[1:3]] == ["Validation", "Test"]


def test_the_methods_describe_a_pretrained_plan_for_pictures_as_it_is(study):
    plan = study.record.plan
    turned = plan.training.augmentation.model_copy(update={"quarter_turns": True, "full_strength_steps": 1})
    mirrored = plan.tiling.test_time_augmentation.model_copy(
        update={"shift_zyx": (0, 0, 0), "mirrored": True}
    )
    changes = {
        "training": plan.training.model_copy(update={"augmentation": turned}),
        "tiling": plan.tiling.model_copy(update={"test_time_augmentation": mirrored}),
    }
    methods = sections(study.changed(plan=plan.model_copy(update=changes)))["Methods"][0].text
    assert "quarter turns" in methods and "that of a mirrored copy" in methods
    assert "smallest structure" not in methods


def test_bad_requests_name_the_cause_and_write_nothing(cli, project, tmp_path):
    made_study(project, finished=False, name="Empty")
    for arguments, cause in (
        (["--out", tmp_path / "out" / "r.docx"], ".html or .pdf"),
        (["--out", tmp_path / "out" / "r.pdf"], "no finished run"),
        (["--out", tmp_path / "out" / "r.pdf", "--name", "Other"], "no study named"),
    ):
        outcome = cli("report", project.root, *arguments)
        assert outcome.code == 2 and cause in outcome.err
    assert not (tmp_path / "out").exists()


def test_the_curve_picture_carries_the_answer(study, tmp_path):
    save_curve_picture(Study.open(study.project), tmp_path / "curve.svg")
    drawing = (tmp_path / "curve.svg").read_text(encoding="utf-8")
    assert all(words in drawing for words in ("plan on", "Target 0.87", "Extrapolation"))
    with pytest.raises(UserError, match=r"\.png or \.svg"):
        save_curve_picture(study, tmp_path / "curve.gif")
