"""The request for a study, and how the numbers and lists that users type become one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict

from engine.core import UserError
from engine.storage import Frozen
from engine.studies.recipes import Recipe, load_recipe
from engine.studies.training_settings import MAX_STEPS, DeviceKind

MAX_REPEATS = 100
MAX_FOLDS = 20
_MAX_NAME_LENGTH = 100
_MAX_LIST_BYTES = 10_000_000

Start = Literal["scratch", "pretrained"]


class StudyRequest(Frozen):
    """What the user asked for. None leaves the choice to the study."""

    model_config = ConfigDict(allow_inf_nan=True)  # `check_numbers` refuses them in better words

    name: str | None = None
    sizes: tuple[int, ...] | None = None
    repeats: int | None = None
    # Each size draws its cases afresh, instead of adding to those of the size below.
    independent_subsets: bool = False
    metric: str | None = None  # what the targets are of: see `target_metric`
    target: float | None = None
    label_targets: dict[str, float] | None = None  # by a label's name or value
    at: tuple[int, ...] | None = None  # sizes to forecast the score at
    at_hours: tuple[float, ...] | None = None  # the same, as hours of further labelling
    recipe: str = "fast"
    protocol: str | None = None
    preprocessing: str | None = None
    network: str | None = None
    skip_steps: tuple[str, ...] = ()  # of the ms-brain preprocessing
    start: Start | Literal["auto"] = "auto"
    unlabelled: Literal["auto", "yes", "no"] = "auto"  # whether runs also learn from scans without masks
    plan_for: DeviceKind | None = None
    steps: int | None = None
    time_limit_minutes: float | None = None
    pool_cases: tuple[str, ...] | None = None
    test_cases: tuple[str, ...] | None = None
    test_share: float | None = None
    folds: int | None = None
    leave_sites_out: bool = True
    approved_only: bool = False
    labels: tuple[int, ...] | None = None
    channels: tuple[str, ...] | None = None
    seed: int = 0
    minutes_per_case: float | None = None

    def load_recipe(self) -> Recipe:
        return load_recipe(
            self.recipe,
            protocol=self.protocol,
            preprocessing=self.preprocessing,
            network=self.network,
            skip_steps=self.skip_steps,
        )


def check_numbers(request: StudyRequest) -> None:
    """Raises if one of the request's numbers, or the length of its name, is out of range."""
    for name, value, lowest, highest in (
        ("number of repeats", request.repeats, 1, MAX_REPEATS),
        ("number of folds", request.folds, 2, MAX_FOLDS),
        ("number of steps", request.steps, 1, MAX_STEPS),
        ("seed", request.seed, 0, 2**63),
        *(("size to forecast at", size, 1, 10_000_000) for size in request.at or ()),
        *(("number of hours", hours, 0, 1_000_000) for hours in request.at_hours or ()),
        ("test share", request.test_share, 0.01, 0.9),
        ("time limit in minutes", request.time_limit_minutes, 0.1, 1_000_000),
        ("labelling time in minutes", request.minutes_per_case, 0.01, 10_000),
    ):
        if value is not None and not lowest <= value <= highest:
            raise UserError(f"The {name} is {value}; it must lie between {lowest} and {highest}.")
    if request.folds and (request.test_cases or request.test_share):
        raise UserError("Folds test on every patient in turn. Give either folds, or a test set or share.")
    if request.name is not None and not 0 < len(request.name.strip()) <= _MAX_NAME_LENGTH:
        raise UserError(f"A study's name must have 1 to {_MAX_NAME_LENGTH} characters.")


def whole_numbers(text: str | None, field: str) -> tuple[int, ...] | None:
    """Parses a typed list such as "4,8,16". `field` names it in the error."""
    try:
        return None if text is None else tuple(map(int, text.replace(",", " ").replace(";", " ").split()))
    except ValueError:
        raise UserError(
            f"{field}: {text!r} is not a list of whole numbers. Put commas between them, such as 4,8,16."
        ) from None


def read_case_list(path: Path, known_ids: Sequence[str]) -> tuple[str, ...]:
    """The case ids in a file, one a line. File names, quotes and another letter case are understood."""
    try:
        if path.stat().st_size > _MAX_LIST_BYTES:
            raise UserError(
                "is over 10 MB, too large for a list of cases. Give one case id a line.", path=path
            )
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise UserError(f"could not be read ({error.strerror}). Check the path.", path=path) from error
    except UnicodeError as error:
        raise UserError("is not UTF-8 text. Save it as UTF-8, one case id a line.", path=path) from error
    spellings = {case.casefold(): case for case in known_ids} | {case: case for case in known_ids}
    cases = []
    for number, line in enumerate(lines, start=1):
        text = line.strip(" \t,;\"'")
        name = text.replace("\\", "/").rpartition("/")[2].removesuffix(".gz").removesuffix(".nii")
        if case := spellings.get(text) or spellings.get(name) or spellings.get(name.casefold()):
            cases.append(case)
        elif text and not text.startswith("#"):
            raise UserError(
                f"{path}, line {number}: the project has no case {text[:80]!r}. Give one case id a line, "
                "as `segladder cases` lists them."
            )
    if not cases:
        raise UserError("names no case. Give one case id a line.", path=path)
    return tuple(dict.fromkeys(cases))
