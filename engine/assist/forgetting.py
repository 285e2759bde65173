"""Clears what the labelling aids keep of cases that leave the project."""

from collections.abc import Set

from engine.assist.batch import Batch
from engine.assist.out_of_fold import delete_fold, stored_folds
from engine.assist.quick_model import stored_quick_model
from engine.assist.review_queue import ReviewQueue
from engine.project import Project


def forget_cases(project: Project, case_ids: Set[str]) -> None:
    """Deletes the quick and out-of-fold models that learned from these cases, and their work list entries."""
    models = stored_folds(project)
    if quick := stored_quick_model(project):
        models[quick.path] = quick.trained_on
    for model, trained_on in models.items():
        if not case_ids.isdisjoint(trained_on.mask_digests):
            delete_fold(model)
    queue, batch = ReviewQueue.load(project), Batch.load(project)
    if (entries := tuple(each for each in queue.entries if each.id not in case_ids)) != queue.entries:
        queue.model_copy(update={"entries": entries}).save(project)
    if (cases := tuple(case for case in batch.cases if case not in case_ids)) != batch.cases:
        batch.model_copy(update={"cases": cases}).save(project)
