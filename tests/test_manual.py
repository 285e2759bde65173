"""The manual's commands run, its options exist, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from engine.cli.app import COMMANDS
from tests.cohorts import blob_case

ROOT = Path(__file__).parents[1]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OPTIONS_OF_OTHER_PROGRAMS = {"--help", "--val_best"}
SHORT_STUDY = ["--steps", "2", "--sizes", "2", "--test-share", "0.25", "--workers", "1"]


def text_of(page):
    return page.read_text(encoding="utf-8")


def shell_lines(page, program):
    """The arguments of each line in the page's shell examples that starts the program."""
    blocks = [code for language, code in FENCED.findall(text_of(page)) if language == "sh"]
    lines = [shlex.split(line, comments=True) for code in blocks for line in code.splitlines()]
    return [tuple(words[1:]) for words in lines if words[:1] == [program]]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def local_links(page):
    targets = re.findall(r"\]\(([^)]+)\)", FENCED.sub("", text_of(page)))
    return [target for target in targets if not target.startswith("https://")]


def leads_somewhere(target, page):
    name, _, anchor = target.partition("#")
    path = page.parent / name if name else page
    return path.is_file() and (not anchor or anchor in anchors(path))


def test_every_link_leads_somewhere():
    links = [(page, target) for page in PAGES for target in local_links(page)]
    assert [(page.name, target) for page, target in links if not leads_somewhere(target, page)] == []


def test_every_page_that_the_source_names_exists():
    sources = [ROOT / "pyproject.toml", ROOT / "main.py"]
    for folder in ("engine", "gui", "resources", "packaging", "tests"):
        sources += [path for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".sh", ".html")]
    named = {
        target for path in sources for target in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", text_of(path))
    }
    assert named
    assert [target for target in named if not leads_somewhere(target, README)] == []


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")} <= set(local_links(README))
    shown = {page.parent / target for page in PAGES for target in local_links(page)}
    assert set((ROOT / "docs" / "images").iterdir()) - shown == set()


def test_every_command_is_listed():
    listed = set(re.findall(r"`([a-z-]+)", text_of(ROOT / "docs" / "commands.md")))
    assert {name for commands in COMMANDS.values() for name, _, _ in commands} - listed == set()


def test_every_example_uses_options_that_its_command_has(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    used = {}
    for page in PAGES:
        for command, *rest in shell_lines(page, "segladder"):
            used.setdefault(command, set()).update(re.findall(r"--[a-z-]+", " ".join(rest)))
    for command, options in used.items():
        explained = cli(command, "--help").out
        assert f"Usage: segladder {command}" in explained
        assert options <= set(re.findall(r"--[a-z-]+", explained)), command


def test_every_option_in_the_text_belongs_to_a_command(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    names = [name for commands in COMMANDS.values() for name, _, _ in commands]
    offered = set(re.findall(r"--[a-z-]+", "".join(cli(name, "--help").out for name in [*names, "demo"])))
    pages = [page for page in PAGES if page.name != "validation.md"]  # its options are the benchmarks'
    spans = [span for page in pages for span in re.findall(r"`([^`]+)`", FENCED.sub("", text_of(page)))]
    ours = [span for span in spans if span.split()[0] in (*names, "demo", "segladder") or span[:2] == "--"]
    named = set(re.findall(r"--[a-z_-]+", " ".join(ours)))
    assert named - offered - OPTIONS_OF_OTHER_PROGRAMS == set()


def test_the_readme_sets_up_as_the_makefile_and_the_page_on_installing_do():
    targets = re.findall(r"^([\w-]+):", text_of(ROOT / "Makefile"), re.MULTILINE)
    assert [target for (target,) in shell_lines(README, "make") if target in targets] == ["demo", "test"]
    assert shell_lines(README, "uvx") == [
        tuple("." if word == "SOURCE" else word for word in words)
        for words in shell_lines(ROOT / "docs" / "installing.md", "uvx")
    ]


def write_tutorial_files(folder):
    """Nine scans of five patients, the last two without masks, and one new scan."""

    def save(voxels, name):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        nib.save(nib.Nifti1Image(voxels, np.diag([1, 1, 1.5, 1])), folder / name)

    for number in range(9):
        scan, mask = blob_case(number)
        save(scan, f"scans/images/case{number:02}.nii.gz")
        if number < 7:
            save(mask.clip(max=2), f"scans/labels/case{number:02}.nii.gz")
    rows = "".join(f"case{number:02},P{number // 2}\n" for number in range(9))
    (folder / "patients.csv").write_text(f"case,patient\n{rows}", encoding="utf-8")
    save(blob_case(9)[0], "new-scans/case09.nii.gz")


@pytest.mark.slow
def test_the_commands_of_the_tutorial_and_the_readme_run(cli, tmp_path, monkeypatch):
    write_tutorial_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("engine.assist.quick_model._STEPS", 30)
    for words in dict.fromkeys([*shell_lines(TUTORIAL, "segladder"), *shell_lines(README, "segladder")]):
        outcome = cli(*words, *(SHORT_STUDY if words[0] == "study" else ()))
        assert outcome.code == 0, (words, outcome.err)

    cases = cli("cases", "my-project", "--json").json["cases"]
    assert [case["id"] for case in cases if case["state"] == "approved"] == ["case07", "case08"]
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    assert nib.load(tmp_path / "masks" / "case09.nii.gz").shape == (16, 16, 12)
