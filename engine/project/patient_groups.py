"""Patient groups: the cases that must stay on one side of any split."""

from collections.abc import Sequence

from engine.project.near_copies.finding import Partition, image_by_case
from engine.project.records import Case
from engine.project.store import ProjectStore


def group_by_case(store: ProjectStore, cases: Sequence[Case]) -> dict[str, str]:
    """The name of each case's patient group, by case id: the patient of its first case.

    A group is the cases joined by a patient or by copies of an image, directly or through others.
    """
    images = image_by_case(store, cases)
    groups = Partition((f"image {images[case.id]}", f"patient {case.patient}") for case in cases)
    names: dict[str, str] = {}
    return {
        case.id: names.setdefault(groups.leader(f"patient {case.patient}"), case.patient) for case in cases
    }
