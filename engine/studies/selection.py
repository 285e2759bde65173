"""Which of a project's cases, channels and labels a study can use."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.core import UserError
from engine.project import Case, Label, Project, group_by_case
from engine.studies.records import PinnedCase, StudyRequest

MAX_LABELS = 255
_MAX_LIST_BYTES = 10_000_000


@dataclass(frozen=True, slots=True)
class Selection:
    cases: dict[str, Case]
    groups: dict[str, str]  # for every case of the project, usable or not
    channels: tuple[str, ...]
    notes: tuple[str, ...]

    def pin(self, case_id: str) -> PinnedCase:
        mask = self.cases[case_id].mask
        assert mask is not None
        return PinnedCase(
            group=self.groups[case_id],
            mask_version=mask.number,
            mask_digest=mask.digest,
            assisted=mask.model_help != "none",
            chosen_by_model=self.cases[case_id].chosen_by_model,
        )

    @property
    def chosen_by_model(self) -> set[str]:
        return {case.id for case in self.cases.values() if case.chosen_by_model}


def select_cases(project: Project, every_case: Sequence[Case], request: StudyRequest) -> Selection:
    labelled = [case for case in every_case if _unusable(case, request, ()) is None]
    if not labelled:
        lack = "an approved mask" if request.approved_only else "a mask to learn from"
        raise UserError(f"no case has {lack}. Import masks, or draw some in the viewer.", path=project.root)
    channels = request.channels or Counter(map(_channel_names, labelled)).most_common(1)[0][0]
    usable = {case.id: case for case in labelled if _unusable(case, request, channels) is None}
    if not usable:
        known = ", ".join(sorted({name for case in labelled for name in _channel_names(case)}))
        raise UserError(f"No labelled case has the channels {', '.join(channels)}. Choose from: {known}.")
    by_id = {case.id: case for case in every_case}
    for case_id in (*(request.pool_cases or ()), *(request.test_cases or ())):
        if case_id not in usable:
            cause = (
                _unusable(by_id[case_id], request, channels) if case_id in by_id else "is not in the project"
            )
            raise UserError(f"Case {case_id} {cause}. Remove it from the list, or mend it first.")
    lacking = len(labelled) - len(usable)
    notes = (f"{lacking} labelled cases are left out for lack of a channel ({', '.join(channels)}).",)
    groups = group_by_case(every_case)
    return Selection(usable, groups, channels, notes if lacking else ())


def select_labels(project: Project, pool: Sequence[Case], wanted: Sequence[int] | None) -> tuple[Label, ...]:
    drawn = {value for case in pool if case.mask for value in case.mask.voxels_by_label}
    for value in set(wanted or ()) - drawn:
        raise UserError(
            f"No training case has label {value}. Choose from: {', '.join(map(str, sorted(drawn)))}."
        )
    labels = tuple(label for label in project.info.labels if label.value in (wanted or drawn))
    if not labels:
        raise UserError(
            "Every mask in the training pool is empty. Draw or import masks that hold a structure."
        )
    if len(labels) > MAX_LABELS:
        raise UserError(
            f"The masks hold {len(labels)} labels; a study takes up to {MAX_LABELS}. Choose some."
        )
    return labels


def read_case_list(path: Path, known_ids: Sequence[str]) -> tuple[str, ...]:
    """One id a line. File names, quotes and another letter case are understood."""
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


def _channel_names(case: Case) -> tuple[str, ...]:
    return tuple(channel.name for channel in case.channels)


def _unusable(case: Case, request: StudyRequest, channels: Sequence[str]) -> str | None:
    if case.mask is None:
        return "has no mask"
    if case.state == "excluded":
        return "is excluded"
    if not case.has_ground_truth or (request.approved_only and case.state != "approved"):
        return "has a mask that no one has approved"
    missing = [name for name in channels if name not in _channel_names(case)]
    return f"lacks the channel {missing[0]}" if missing else None
