"""What import-linter cannot see: the front doors' stubs, the owners' monopolies, and type names."""

import ast
import importlib
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for package in ("engine", "gui")
    for path in sorted((ROOT / package).rglob("*.py"))
}
DOORS = sorted(path.parent.name for path in ROOT.glob("engine/*/__init__.pyi"))


@pytest.mark.parametrize("package", DOORS)
def test_a_front_door_opens_on_each_name_that_it_lists(package):
    door = importlib.import_module(f"engine.{package}")
    assert door.__all__
    # A module of the same name would take the name's place as soon as it is imported.
    assert not set(door.__all__) & {path.stem for path in (ROOT / "engine" / package).iterdir()}
    assert all(hasattr(door, name) for name in door.__all__)


def test_engine_packages_reach_each_other_through_front_doors():
    crossings = [
        (path, package)
        for path, text in SOURCES.items()
        for package in re.findall(r"from engine\.(\w+)\.", text)
        if not path.startswith(f"engine/{package}/")
    ]
    assert crossings == []


@pytest.mark.parametrize(
    ("pattern", "packages", "owners"),
    [
        (r"project\.cases\(\)", "studies exporting assist report runner workflows", []),
        (r'"model_help":', "", ["engine/assist/assistance.py"]),
        (r'== "CT"', "", ["engine/imaging/modality.py"]),
        (
            r"(?<![.\w])(write_bytes|write_text|write_csv|write_nifti|write_mask)\(",
            "cli exporting prediction report workflows",
            [],
        ),
    ],
    ids=["snapshot", "assistance", "modality", "output writer"],
)
def test_only_its_owner_applies_a_rule(pattern, packages, owners):
    folders = tuple(f"engine/{package}/" for package in packages.split()) or ""
    assert [
        path for path, text in SOURCES.items() if path.startswith(folders) and re.search(pattern, text)
    ] == owners


def test_each_type_name_has_one_meaning():
    names = Counter()
    for node in (node for text in SOURCES.values() for node in ast.parse(text).body):
        if isinstance(node, ast.ClassDef):
            names[node.name.lstrip("_")] += 1
        elif isinstance(node, ast.Assign) and "TypeVar" not in ast.unparse(node.value):
            names.update(re.findall(r"^_?([A-Z][a-z]\w*)$", ast.unparse(node.targets[0])))
    assert [name for name, count in names.items() if count > 1] == []
