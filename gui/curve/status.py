"""Where a study stands: its progress, and what is wrong with it."""

from collections.abc import Callable

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QVBoxLayout, QWidget

from engine.core import duration_text, texts
from gui.common.widgets import Banner, button, text_label
from gui.curve.watching import StudiesState

_BAR_STEPS = 1000
_MAX_CAUSE_LETTERS = 300


class StudyStatus(QWidget):
    def __init__(self, on_update: Callable[[], object]) -> None:
        super().__init__()
        self.activity, self.details = text_label(), text_label(role="muted")
        self.bar = QProgressBar(maximum=_BAR_STEPS)
        self.waiting = text_label(role="muted", wrap=True)
        self.failure, self.outdated = Banner(), Banner()
        self._update = button("Bring up to date…", on_update)
        self.outdated.row.addWidget(self._update)
        line = QHBoxLayout()
        line.addWidget(self.activity)
        line.addStretch()
        line.addWidget(self.details)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(line)
        for widget in (self.bar, self.waiting, self.failure, self.outdated):
            layout.addWidget(widget)

    def show_state(self, shown: StudiesState) -> None:
        study, progress = shown.study, shown.progress
        if study is None or progress is None:
            return
        record, results = study.record, shown.results[study.name]
        running, unfinished = progress.state == "running", progress.state != "finished"
        ended = sum(run.result_path.exists() for run in study.all_runs) if unfinished else 0
        runs = f"{ended} of {len(study.subsets)} runs finished"
        stopped = "Stopped" if progress.state == "failed" else progress.activity
        self.activity.setText(
            progress.activity if running else f"{stopped}: {runs}. The answer may still change."
        )
        left = progress.seconds_left and f"about {duration_text(progress.seconds_left)} left"
        self.details.setText(" · ".join(filter(None, (left or "", progress.devices))))
        self.bar.setValue(round(progress.done_share * _BAR_STEPS))
        for widget in (self.activity, self.details, self.bar):
            widget.setVisible(unfinished)

        piloting = (
            "First the study finds how long training must be, on cases held out of the training pool: "
            "too short would fake a plateau. Points appear after that."
        )
        first = (
            piloting if record.training_length is None else "The first point appears when a run has finished."
        )
        self.waiting.setText(f"{first} You can keep working meanwhile.")
        self.waiting.setVisible(running and not results)

        failed = [(run, result.failure) for run, result in results if result.failure]
        if progress.state == "failed":
            self.failure.say(f"The study stopped: {progress.activity[-_MAX_CAUSE_LETTERS:]}")
        elif failed:
            (run, cause), more = failed[0], f" {len(failed) - 1} more failed too." if failed[1:] else ""
            self.failure.say(f"{run.title} failed: {cause}{more}")
        else:
            self.failure.say("")
        changes = " ".join(texts(shown.validity.notices()))
        self.outdated.say(changes and f"{shown.validity.heading} {changes}")
        self._update.setEnabled(not running)
