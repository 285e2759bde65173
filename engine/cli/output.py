"""Results go to standard output, progress and warnings to standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from engine.core import Notice, Progress

_LOG_INTERVAL_S = 5


def print_json(result: object) -> None:
    print(json.dumps(result, allow_nan=False))


def note(text: str) -> None:
    """Prints a line to standard error."""
    print(text, file=sys.stderr, flush=True)


def print_problems(problems: Iterable[Notice]) -> None:
    for problem in problems:
        note(str(problem))


def problems_json(problems: Iterable[Notice]) -> list[dict[str, str | None]]:
    return [
        {"path": each.subject, "message": each.text, "case_id": each.case or None, "code": each.code}
        for each in problems
    ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """Shows progress: a bar on a terminal; in a log, a line every few seconds."""
    if not sys.stderr.isatty():
        yield _logged_progress()
        return

    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    activity_column = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), activity_column)
    with Bar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, activity: bar.update(
            task, completed=done, total=total or None, description=activity
        )


def _logged_progress() -> Progress:
    last_line_s = time.monotonic()

    def log(done: int, total: int, activity: str) -> None:
        nonlocal last_line_s
        if time.monotonic() - last_line_s >= _LOG_INTERVAL_S:
            last_line_s = time.monotonic()
            note(f"{activity} ({done / total:.0%})" if total else activity)

    return log
