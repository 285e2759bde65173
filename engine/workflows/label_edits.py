"""Renames, merges and deletes a project's labels, and defines its regions. No mask version is lost."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from engine.core import Progress, UserError, cases_text, no_progress
from engine.imaging import one_line, renumbered
from engine.importing import format_label_names, is_ignore_name, label_key
from engine.project import (
    PROJECT_FILE,
    Case,
    DisplaySettings,
    EditSession,
    Label,
    Project,
    changing_labels,
    default_colour,
    load_reading,
    readings_of,
    require_not_edited,
    retire_labels,
    save_readings,
    with_region,
)
from engine.studies import Study, second_reader_folder


def find_label(project: Project, text: str) -> Label:
    """The label with this name, or else this value."""
    labels = project.info.labels
    named = [label for label in labels if label_key(label.name) == label_key(text)]
    found = named or [label for label in labels if str(label.value) == text.strip()]
    if len(found) != 1:
        choices = format_label_names({label.value: label.name for label in labels}) or "it has none"
        cause = "several labels" if found else "no label"
        raise UserError(
            f"has {cause} {text.strip()!r}. Give a name or a value: {choices}.", path=project.root
        )
    return found[0]


def find_or_add_label(project: Project, text: str) -> Label:
    """The label with this name or value. A name that no label has, or a first value, makes a new one."""
    with changing_labels(project):
        labels, is_value = project.info.labels, text.strip().isdecimal()
        if (is_value and (labels or int(text) != 1)) or label_key(text) in (
            label_key(each.name) for each in labels
        ):
            return find_label(project, text)
        label = _new_label(project, "Label 1" if is_value else text)
        project.put_labels([label])
        return label


def rename_label(project: Project, value: int, name: str) -> Label:
    """Gives a label a name that no other has."""
    with changing_labels(project):
        label = _with_value(project, value)
        renamed = label.model_copy(update={"name": _new_name(project, name, value)})
        project.put_labels([renamed])
        for second, twin in _second_readers_twin(project, label):
            second.put_labels([twin.model_copy(update={"name": renamed.name})])
    return renamed


def define_region(project: Project, name: str, parts: Sequence[int]) -> Label:
    """Makes the label with this name include `parts`. A name that no label has becomes their union."""
    with changing_labels(project):
        info = project.info
        labels = {label.value: label for label in info.labels}
        region = next((label for label in info.labels if label_key(label.name) == label_key(name)), None)
        if region is None:
            region = _new_label(project, name).model_copy(update={"is_union": True})
        if not {_with_value(project, part).value for part in parts} - {region.value}:
            raise UserError(f"'{region.name}' needs other labels to include. Name at least one.")
        labels = with_region(labels | {region.value: region}, region.value, parts)
        project.put_labels(labels.values())
    return labels[region.value]


def remove_region(project: Project, value: int) -> None:
    """Makes a label stand for its own voxels alone. A union, which has none, leaves the list."""
    with changing_labels(project):
        label = _with_value(project, value)
        if not label.includes:
            raise UserError(f"'{label.name}' is no region: it includes no other label.", path=project.root)
        if label.is_union:
            retire_labels(project, [value])
        else:
            project.put_labels([label.model_copy(update={"includes": ()})])


@dataclass(frozen=True, slots=True)
class LabelRemoval:
    """A merge or a deletion, planned but not yet made. `plan_removal` makes it."""

    project: Project
    label: Label
    heir: Label | None  # the label that gets its voxels; None for the background
    case_ids: tuple[str, ...]  # the cases whose mask holds it
    study_names: tuple[str, ...]  # the studies that use any of those

    @property
    def effect(self) -> str:
        """What applying it changes, in sentences."""
        leaves = f"'{self.label.name}' leaves the list of labels."
        if not self.case_ids:
            return f"{leaves} No mask holds it."
        heir = f"'{self.heir.name}'" if self.heir else "background"
        outdated = "".join(f" Study {name!r} becomes outdated." for name in self.study_names)
        return (
            f"{leaves} Its voxels become {heir} in {cases_text(len(self.case_ids))}, each as a new mask "
            f"version that keeps its review state. Earlier versions can be restored.{outdated}"
        )

    def apply(self, progress: Progress = no_progress) -> None:
        """Rewrites the masks, then takes the label off the list. If stopped, it can be planned again."""
        with changing_labels(self.project):
            for second, twin in _second_readers_twin(self.project, self.label):
                heirs = [each.value for _, each in _second_readers_twin(self.project, self.heir)]
                if self.heir and not heirs:
                    rename_label(second, twin.value, self.heir.name)
                else:
                    plan_removal(second, twin.value, *heirs).apply()
            cases = self.project.snapshot().cases
            for done, case_id in enumerate(cases):
                progress(done, len(cases), f"Changing the mask of {case_id}")
                self._rewrite(cases[case_id])
            self._pass_regions_on()
            retire_labels(self.project, [self.label.value], heir=self.heir.value if self.heir else 0)

    def _rewrite(self, case: Case) -> None:
        project, old, new = self.project, self.label.value, self.heir.value if self.heir else 0

        def drawn(values: tuple[int, ...] | None) -> tuple[int, ...] | None:
            return values and tuple(sorted({new if value == old else value for value in values} - {0}))

        if case.mask and old in case.mask.voxels_by_label:
            name = (
                f"Merged {self.label.name} into {self.heir.name}"
                if self.heir
                else f"Deleted {self.label.name}"
            )
            with EditSession(project, case.id):  # so that no window draws on the old version meanwhile
                voxels = renumbered(project.load_mask(case).voxels, {old: new})
                saved = project.save_mask(case.id, voxels, case.mask.origin, case.mask.number, name)
        else:
            saved = case
        update = {"state": case.state, "drawn_labels": drawn(case.drawn_labels)}
        if saved.model_copy(update=update) != saved:
            project.update_case(case.id, lambda now: now.model_copy(update=update))
        readings = [
            each
            for each in readings_of(project, case.id)
            if old in (*each.values, *(each.drawn_labels or ()))
        ]
        if readings:
            masks = (renumbered(load_reading(project, case.id, each), {old: new}) for each in readings)
            records = (
                each.model_copy(
                    update={
                        "drawn_labels": drawn(each.drawn_labels),
                        "shared_labels": tuple(value for value in each.shared_labels if value != old),
                    }
                )
                for each in readings
            )
            save_readings(project, case, zip(records, masks, strict=True))

    def _pass_regions_on(self) -> None:
        """Gives the heir the label's place among the regions."""
        if self.heir is None:
            return
        labels, old, heir = (
            {each.value: each for each in self.project.info.labels},
            self.label.value,
            self.heir.value,
        )
        around = [value for value, each in labels.items() if old in each.includes]
        for outer, inner in [
            *((heir, part) for part in labels[old].includes),
            *((each, heir) for each in around),
        ]:
            if outer not in labels[inner].values:
                labels = with_region(labels, outer, [*labels[outer].includes, inner])
        self.project.put_labels(labels.values())


def plan_removal(project: Project, value: int, into: int | None = None) -> LabelRemoval:
    """Plans to merge a label `into` another, or else to delete it. Nothing changes until it is applied.

    A deleted label's voxels go to the smallest structure that includes it, which would otherwise get a hole.
    """
    snapshot, label = project.snapshot(), _with_value(project, value)
    around = [each for each in snapshot.labels if value in each.includes and not each.is_union]
    heir = (
        _with_value(project, into) if into else min(around, key=lambda each: len(each.includes), default=None)
    )
    if heir and (heir == label or heir.is_union or label.is_union):
        raise UserError(
            f"'{label.name}' cannot be merged into '{heir.name}'. Choose two labels, neither of them a union."
        )
    if value in DisplaySettings.load(project).locked_labels:
        raise UserError(f"'{label.name}' is locked. Unlock it in the viewer.", path=project.root)
    holders = [
        case.id for case in snapshot.cases.values() if case.mask and value in case.mask.voxels_by_label
    ]
    for case_id in holders:
        require_not_edited(project, case_id)
    studies = (study.name for study in Study.all(project) if study.record.cases.keys() & set(holders))
    return LabelRemoval(project, label, heir, tuple(holders), tuple(studies))


def _with_value(project: Project, value: int) -> Label:
    label = next((label for label in project.info.labels if label.value == value), None)
    if label is None:
        raise UserError(f"has no label {value}. `segladder labels` lists them.", path=project.root)
    return label


def _new_label(project: Project, name: str) -> Label:
    info = project.info
    first = max((label.value for label in info.labels), default=0) + 1
    value = next(value for value in itertools.count(first) if value not in info.taken_values)
    return Label(value=value, name=_new_name(project, name), colour=default_colour(value))


def _new_name(project: Project, name: str, own_value: int | None = None) -> str:
    name = one_line(name)
    if not name or is_ignore_name(name) or label_key(name) == "background":
        raise UserError(f"A label cannot be called {name!r}. Choose the name of a structure.")
    for other in project.info.labels:
        if other.value != own_value and label_key(other.name) == label_key(name):
            raise UserError(
                f"There is a label '{other.name}' already. Choose another name, or merge the two."
            )
    return name


def _second_readers_twin(project: Project, label: Label | None) -> Iterable[tuple[Project, Label]]:
    """The second reader's project and its label of this name, if it has one."""
    second = Project(second_reader_folder(project))
    if label is None or not (second.root / PROJECT_FILE).exists():
        return []
    return [(second, each) for each in second.info.labels if label_key(each.name) == label_key(label.name)]
