"""What a study aims for: its metric and targets. No run depends on them, so they may change."""

import re
from collections.abc import Sequence

from engine.core import UserError
from engine.metrics import target_metric
from engine.project import Label
from engine.studies.request import StudyRequest, whole_numbers
from engine.studies.study import Study

GOAL_FIELDS = {"metric", "target", "label_targets", "at", "at_hours", "minutes_per_case"}

_TARGET = re.compile(
    r"\s*(?:(?P<label>[^=]+?)\s*=)??\s*(?P<number>\d*\.?\d+)\s*(?P<unit>%|mm|px)?\s*(?:[,;]|$)"
)


def typed_goal(
    study: Study | None, metric: str | None, target: str | None, at: str | None = None
) -> dict[str, object]:
    """The fields of a request for what a user typed, for a stored study or a new one."""
    goal: dict[str, object] = {"metric": metric}
    if target is not None:
        goal["target"], goal["label_targets"] = typed_targets(
            target, metric or (study.record.metric if study else "dice")
        )
    if at is not None:
        goal["at"], goal["at_hours"] = _typed_efforts(at)
    return goal


def typed_targets(text: str, metric: str) -> tuple[float | None, dict[str, float]]:
    """Parses "0.85", "Liver=0.95,Tumour=0.7" or both: the target of all labels, and those of single ones."""
    is_share = target_metric(metric).higher_is_better
    rest, targets = re.sub(r"(?<![\d.])0,(?=\d+\s*(?:[,;]|$))", "0.", text), dict[str, float]()  # 0,85
    while match := _TARGET.match(rest):
        if (label := match["label"] or "") in targets:
            break
        number = float(match["number"])
        # 85 can only mean percent.
        targets[label] = number / 100 if is_share and (10 <= number < 100 or match["unit"] == "%") else number
        rest = rest[match.end() :]
    if rest.strip() or not targets:
        raise UserError(
            f"The target {text[:80]!r} was not understood. Give one number, such as 0.85, or one for each "
            "structure, such as Liver=0.95,Tumour=0.7."
        )
    return targets.pop("", None), targets


def _typed_efforts(text: str) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """Parses "100,200,40h": numbers of training cases, and hours of labelling."""
    hours = re.compile(r"(\d*\.?\d+)\s*h(?:ours?)?\b", re.IGNORECASE)
    return whole_numbers(hours.sub("", text), "--at") or (), tuple(map(float, hours.findall(text)))


def check_goal(request: StudyRequest, metric_name: str) -> None:
    """Raises unless the metric exists and can take the request's targets."""
    metric = target_metric(metric_name)
    limit, example = (
        (1, "between 0 and 1, such as 0.85") if metric.higher_is_better else (1e6, "above 0, such as 5")
    )
    for target in (request.target, *(request.label_targets or {}).values()):
        if target is not None and not 0 < target < limit:
            name = "Dice score" if metric.key == "dice" else metric.name
            raise UserError(f"The target is {target}; it must be a {name} {example}.")


def with_goal(study: Study, request: StudyRequest) -> Study:
    """The study with the metric, targets, sizes to forecast and labelling time that a request sets."""
    record = study.record
    metric = target_metric(request.metric or record.metric)
    check_goal(request, metric.key)
    if metric.of_masks and record.trained_by:
        raise UserError(
            f"Study {study.name!r} holds only voxel counts, which do not give {metric.name}. Choose dice, "
            "volume-error or dice-above-0.8."
        )
    # A target of one metric means nothing in another.
    if metric.key != record.metric or request.target or request.label_targets:
        named = (request.label_targets or {}).items()
        label_targets = {_label_value(name, record.labels): target for name, target in named}
        study = study.changed(metric=metric.key, target=request.target, label_targets=label_targets)
    return study.changed(
        **request.model_dump(include={"at", "at_hours", "minutes_per_case"}, exclude_none=True)
    )


def _label_value(typed: str, labels: Sequence[Label]) -> int:
    for spelling in (lambda label: label.name.casefold(), lambda label: str(label.value)):
        if found := [label.value for label in labels if spelling(label) == typed.casefold()]:
            return found[0]
    names = ", ".join(label.name for label in labels)
    raise UserError(f"The study has no structure {typed[:80]!r} to set a target for. Choose from: {names}.")
