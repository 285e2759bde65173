"""Changes to a project's list of labels that imports and label edits share."""

from collections.abc import Collection
from contextlib import AbstractContextManager

from engine.project.records import ProjectInfo
from engine.project.store import ProjectStore
from engine.storage import locked


def changing_labels(project: ProjectStore) -> AbstractContextManager[None]:
    """The lock that keeps two jobs from giving one label value to different structures."""
    busy = f"{project.root}: another import or change of labels is running. Try again later."
    return locked(project.root / ".lock-import", busy)


def retire_labels(project: ProjectStore, values: Collection[int], heir: int | None = None) -> None:
    """Takes labels off the list. Restoring a mask version that holds one brings it back.

    `heir` is the value that took their voxels, or 0 for the background. Older models' drafts follow it.
    """

    def retired(info: ProjectInfo) -> ProjectInfo:
        kept, gone = [], list(info.retired_labels)
        for label in info.labels:
            includes = tuple(value for value in label.includes if value not in values)
            if label.value in values:
                gone.append(label.model_copy(update={"includes": (), "is_union": False}))
            elif includes or not label.is_union:
                kept.append(label.model_copy(update={"includes": includes}))
        heirs = {value: each for value, each in info.heirs.items() if value not in values}
        if heir is not None:
            heirs |= dict.fromkeys(values, heir)
        return info.model_copy(update={"labels": tuple(kept), "retired_labels": tuple(gone), "heirs": heirs})

    project.update_info(retired)
