"""Fetches what a model has to say about a case. All of it runs off the GUI thread."""

import threading
from dataclasses import dataclass
from pathlib import Path

from engine.assist import (
    Prediction,
    Predictor,
    ReviewEntry,
    ReviewQueue,
    best_run,
    needs_mask,
    record_help,
    reserved_for_testing,
    stored_prediction,
)
from engine.core import Progress
from engine.project import Case, Project
from engine.runner import run_model


@dataclass(frozen=True, slots=True)
class Advice:
    entry: ReviewEntry | None = None
    prediction: Prediction | None = None
    source: str = ""  # the model, in words
    withheld: bool = False  # there is a model, but this is a test case


class Adviser:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._predictors: dict[Path, Predictor] = {}
        self._one_at_a_time = threading.Lock()

    def advise(self, case: Case, reviewing: bool, even_if_test: bool, progress: Progress) -> Advice:
        """A case under review gets the opinion of the model that judged it, which never saw its mask."""
        project = self._project
        entries = ReviewQueue.load(project).entries if reviewing else ()
        entry = next((each for each in entries if each.id == case.id and each.is_about(case)), None)
        prediction = stored_prediction(project, case.id, "review") if entry else None
        best = None if prediction else best_run(project)
        if not (prediction or best):
            return Advice(entry)
        withheld = not even_if_test and case.id in reserved_for_testing(project, project.cases())
        source = "a model that never saw this patient"
        if best and not withheld:
            study, run, result = best
            source = f"{study.name} (Dice {result.dice():.2f} on its test cases)"
            if case.id in run.train_cases:
                source = f"{study.name}, which learned from this very case"
            with self._one_at_a_time:
                prediction = self._predictor(run_model(*best)).predict(case, "draft", progress)
        progress(0, 0, "")  # a case that was left meanwhile has had no help
        if entry or not withheld:
            record_help(project, case.id, "hint")
        return Advice(entry, None if withheld else prediction, source, withheld)

    def prepare(self, case_id: str, progress: Progress) -> None:
        """Works out a draft before its case is opened, and shows it to no one."""
        case = self._project.case(case_id)
        if needs_mask(case) and (best := best_run(self._project)):
            with self._one_at_a_time:
                self._predictor(run_model(*best)).predict(case, "draft", progress)

    def _predictor(self, path: Path) -> Predictor:
        if path not in self._predictors:
            self._predictors = {path: Predictor(self._project, path)}
        return self._predictors[path]
