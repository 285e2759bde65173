"""Chooses the model that drafts new masks."""

from pathlib import Path

from engine.assist.predictions import Predictor
from engine.assist.quick_model import update_quick_model
from engine.core import Progress, UserError, no_progress
from engine.project import Project
from engine.runner import model_runs, run_model
from engine.studies import Run, RunResult, Study

# Below this a run has not learned its structures, and correcting it is slower than drawing.
_USEFUL_DICE = 0.1


def best_run(project: Project) -> tuple[Study, Run, RunResult] | None:
    """The run behind the project's best model; None if no run has learned its structures.

    Of each study's largest working run, it has the most of today's labels, then the best Dice, then is the
    latest.
    """
    candidates = []

    def label_count(study: Study) -> int:
        return len(set(map(project.info.present_value, study.record.label_values)) - {0})

    for study in reversed(Study.all(project)):
        working = [
            (run, result)
            for run, result in model_runs(study, study.intact_results())
            if (result.dice() or 0) >= _USEFUL_DICE
        ]
        if working:
            candidates.append((study, *max(working, key=lambda pair: pair[0].size)))
    return max(candidates, key=lambda each: (label_count(each[0]), each[2].dice()), default=None)


def drafting_model(project: Project, path: Path | None = None, progress: Progress = no_progress) -> Predictor:
    """The model that drafts new masks: the one at `path`, or the project's best, or else a quick one."""
    if path is None:
        if best := best_run(project):
            return Predictor(project, run_model(*best))
        if quick := update_quick_model(project, project.snapshot(), progress):
            return Predictor(project, quick.path)
        raise UserError(
            "has no model yet, and no mask to learn from outside its test cases. Label and approve a case.",
            path=project.root,
        )
    predictor = Predictor(project, path)
    info = project.info
    names = {label.value: label.name for label in (*info.labels, *info.retired_labels)}
    for label in predictor.model.card.labels:
        if label.value == info.ignore_value:
            raise UserError(
                f"gives {label.name!r} the value {label.value}, with which the project marks what was not "
                "drawn. Run `segladder segment` instead, and import its masks.",
                path=path,
            )
        if (name := names.get(label.value, label.name)).casefold() != label.name.casefold():
            raise UserError(
                f"calls label {label.value} {label.name!r}, but the project calls it {name!r}. "
                "Choose a model of the same structures, or rename the label.",
                path=path,
            )
    return predictor
