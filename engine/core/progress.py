"""How long jobs tell their caller where they are."""

from collections.abc import Callable

# Called with (done, total, what is being done). It may raise `Cancelled` to stop the job.
Progress = Callable[[int, int, str], None]


def no_progress(done: int, total: int, activity: str) -> None:
    """A progress callback that does nothing: the default for callers that show nothing."""
