"""Entry point: no arguments or a project opens the window, anything else is the command line."""

import io
import multiprocessing
import os
import sys
from collections.abc import Sequence
from pathlib import Path


def open_window(project: Path | None, demo_cohort: str | None) -> int:
    from gui.application import run

    return run(project, demo_cohort)


def main(arguments: Sequence[str] | None = None) -> int:
    # Work is spread over scans. On a busy machine, BLAS's own threads spin and take five times as long.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from engine.cli import run

    # A redirected stream on Windows has a code page, which lacks most of the world's letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace"
            )

    return run(sys.argv[1:] if arguments is None else arguments, open_window)


if __name__ == "__main__":
    multiprocessing.freeze_support()
    sys.exit(main())
