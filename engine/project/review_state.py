"""What a reviewer says about a case: its state, a note, and the names of its versions."""

from engine.core import UserError
from engine.project.project import Project
from engine.project.records import Case, ReviewState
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


def label_volumes_ml(case: Case) -> dict[int, float]:
    """The volume of each label in the case's latest mask."""
    voxel_ml = case.grid.volume_ml(1)
    counts = case.mask.voxels_by_label if case.mask else {}
    return {label: count * voxel_ml for label, count in counts.items()}
