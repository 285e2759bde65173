"""What a reviewer says about a case: its state, a note, what was drawn, and the names of its versions."""

import math
from collections.abc import Iterable, Sequence

from engine.core import UserError
from engine.project.project import Project
from engine.project.records import Case, Label, ReviewState
from engine.project.regions import drawable_values
from engine.project.session import settle_case
from engine.project.store import current_user


def set_state(project: Project, case_id: str, state: ReviewState, reviewer: str = "") -> Case:
    """Sets a case's review state. Strokes are saved first: saved later, they would take the approval back."""
    settle_case(project, case_id)

    def change(case: Case) -> Case:
        if state == "approved" and case.mask is None:
            raise UserError("has no mask to approve. Draw or import one first.", case=case_id)
        needs_approval = case.needs_approval and state != "approved"
        update = {"state": state, "reviewer": reviewer or current_user(), "needs_approval": needs_approval}
        return case.model_copy(update=update)

    return project.update_case(case_id, change)


def set_note(project: Project, case_id: str, note: str) -> Case:
    return project.update_case(case_id, lambda case: case.model_copy(update={"note": note}))


def name_latest_version(project: Project, case_id: str, name: str) -> Case:
    def change(case: Case) -> Case:
        if case.mask is None:
            raise UserError("has no mask to name. Draw or import one first.", case=case_id)
        named = case.mask.model_copy(update={"name": name})
        return case.model_copy(update={"versions": (*case.versions[:-1], named)})

    return project.update_case(case_id, change)


def set_drawn_labels(project: Project, case_id: str, values: Iterable[int] | None) -> Case:
    """Declares which structures were looked for in a case; None for all. A union stands for its parts."""
    drawn = None if values is None else tuple(sorted(drawable_values(project.info.labels, values)))
    return project.update_case(case_id, lambda case: case.model_copy(update={"drawn_labels": drawn}))


def set_label_drawn(project: Project, case_id: str, value: int, drawn: bool) -> Case:
    """Declares whether one structure was looked for in a case."""
    values = project.case(case_id).drawn_labels
    if values is None:
        values = tuple(label.value for label in project.info.labels if not label.is_union)
    return set_drawn_labels(project, case_id, {*values, value} if drawn else set(values) - {value})


def undrawn_text(case: Case, labels: Sequence[Label]) -> str:
    """What a case declares as not drawn, such as "Cyst, 75% of the scan"; empty if nothing."""
    unknown = case.unknown_labels(labels)
    parts = [label.name for label in labels if label.value in unknown and not label.is_union]
    if case.mask and case.mask.unknown_voxels:
        share = case.mask.unknown_voxels / math.prod(case.grid.shape_ijk)
        parts.append(f"{min(max(share, 0.01), 0.99):.0%} of the scan")
    return ", ".join(parts)


def label_sizes(case: Case, labels: Sequence[Label] = ()) -> dict[int, float]:
    """Each label's size in the mask, in `Grid.size_unit`.

    A region in `labels` counts its parts too, and has no size unless it was drawn.
    """
    if case.mask is None:
        return {}
    voxel_size = case.grid.size_of(1)
    counts = case.mask.voxels_by_label | {label.value: case.mask.voxels_of(label) for label in labels}
    counts |= dict.fromkeys(case.unknown_labels(labels), 0)
    return {value: count * voxel_size for value, count in sorted(counts.items()) if count}
