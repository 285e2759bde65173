"""Damaged or hostile project files give a result or a clear error, through the real commands."""

import json
import math
import shutil
import struct
import zlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.project.display import DisplaySettings
from engine.project.project import Project
from tests.releases.stored import as_if_trained_today, one, unpack

pytestmark = pytest.mark.slow

ODD_NUMBERS = [-1, 0, 1, 10**30, 1e-300, 1e308, math.nan, math.inf]
ODD_VALUES = [*ODD_NUMBERS, None, True, "", "../..", "\ud800", "0001-01-01T00:00:00Z", [], [[]], {}, [0] * 3]
CASE_COMMANDS = [
    ("cases",),
    ("versions", "case00", "--restore", "1"),
    ("clean", "fill-holes", "case00"),
    ("check-cohort",),
    ("export-masks", "{out}/masks", "--case", "case00"),
]
STUDY_COMMANDS = [
    ("study", "--name", "First", "--json"),
    ("export", "{out}/model.onnx"),
    ("clear", "--checkpoints"),
    ("pause",),
]
COMMANDS = {
    "project.json": CASE_COMMANDS,
    "display.json": [("clean", "smooth", "case00")],
    "cases/case00*/case.json": CASE_COMMANDS,
    "cases/case00*/scan-0.npy": [("check-cohort",), ("export-nnunet", "{out}/nnunet")],
    "cases/case00*/mask-0002.nii.gz": CASE_COMMANDS,
    "journals/*": [("versions", "case10"), ("mark", "case10", "--state", "approved")],
    "studies/*/study.json": STUDY_COMMANDS,
    "studies/*/runs/size8*/result-*.json": STUDY_COMMANDS,
    "studies/*/progress.jsonl": [("pause",)],
}
examples = settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def survives(cli, tmp_path, monkeypatch):
    """Changes one file of a fresh project, and runs the commands that read it."""

    class NoWorker:
        """A changed study may have runs to train, which is not what is tested here."""

        def call(self, *arguments, **options):
            raise UserError("No training here.")

        def kill(self):
            pass

    for module in ("local_workers", "models"):
        monkeypatch.setattr(f"engine.runner.{module}.Worker", NoWorker)

    def run(pattern, change):
        shutil.rmtree(folder := tmp_path / "example", ignore_errors=True)
        root = as_if_trained_today(unpack(folder)).project.root
        path = one(root, pattern)
        path.write_bytes(change(path.read_bytes()))
        DisplaySettings.load(Project(root))
        for name, *options in [*COMMANDS[pattern], ("check", "--restore")]:
            outcome = cli(name, root, *(option.format(out=folder) for option in options))
            assert outcome.code == 0 or (outcome.code == 2 and "Error: " in outcome.err)

    return run


def places(value, path=()):
    """Of long lists and tables, only the first entry."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    alike = isinstance(value, list) or any(key.startswith("case0") for key in keys)
    for key in keys[:1] if alike else keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def with_value(content, choose_place, value):
    """As someone would write it on purpose: sound JSON with no seal."""
    parent = record = {key: each for key, each in json.loads(content).items() if key != "sha256"}
    *way, last = choose_place(list(places(record)))
    for key in way:
        parent = parent[key]
    parent[last] = value
    return json.dumps(record).encode()


@pytest.mark.parametrize("pattern", [pattern for pattern in COMMANDS if pattern.endswith(".json")])
@examples
@given(random=st.randoms(use_true_random=True))
def test_any_value_in_any_field(survives, pattern, random):
    survives(pattern, lambda content: with_value(content, random.choice, random.choice(ODD_VALUES)))


@pytest.mark.parametrize("pattern", COMMANDS)
@settings(examples, max_examples=5)
@given(share=st.floats(0, 1), noise=st.binary(max_size=6), is_cut=st.booleans())
def test_any_bytes_in_any_place(survives, pattern, share, noise, is_cut):
    def change(content):
        at = int(share**3 * len(content))  # headers come first
        return content[:at] + noise + (b"" if is_cut else content[at + len(noise) :])

    survives(pattern, change)


@examples
@given(
    box=st.tuples(*[st.sampled_from([0, 2, 16, 2**32 - 1])] * 6),
    label_bytes=st.integers(0, 8),
    seconds=st.floats(),
    packed=st.binary(max_size=64) | st.binary(max_size=64).map(zlib.compress),
)
def test_any_stroke_with_a_sound_checksum(survives, box, label_bytes, seconds, packed):
    entry = struct.pack("<6IBd", *box, label_bytes, seconds) + packed
    survives(
        "journals/*", lambda content: content + struct.pack("<II", len(entry), zlib.crc32(entry)) + entry
    )


@pytest.mark.parametrize(
    ("pattern", "place", "value"),
    [
        ("cases/case00*/case.json", ("channels", 0, "grid", "shape_ijk"), [30_000] * 3),
        ("studies/*/study.json", ("plan", "network", "widths", 0), 10**6),
        ("studies/*/study.json", ("plan", "tiling", "patch_zyx"), [4096] * 3),
        ("studies/*/study.json", ("budget", "steps"), 10**12),
        ("studies/*/study.json", ("threads_per_run",), 10**6),
    ],
)
def test_absurd_sizes_are_refused(root, cli, pattern, place, value):
    path = one(root, pattern)
    path.write_bytes(with_value(path.read_bytes(), lambda _: place, value))
    outcome = cli("versions", root, "case00") if "case" in pattern else cli("pause", root, "--name", "First")
    assert outcome.code == 2
    assert f"{path}: is damaged" in outcome.err
