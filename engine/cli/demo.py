"""`segladder demo`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from engine.cli.options import Overwrite
from engine.cli.output import note, terminal_progress

# Takes the project and, for the demo, its cohort. Passed in, since the engine knows no Qt.
WindowOpener = Callable[[Path | None, str | None], int]


def has_display() -> bool:
    ways = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, ways))


def demo_command(open_window: WindowOpener) -> Callable[..., int]:
    """The `demo` command, which opens the window through `open_window`."""

    def demo(
        folder: Path | None = None,
        /,
        *,
        cohort: str = "organ",
        headless: bool = False,
        overwrite: Overwrite = False,
        json: bool = False,
    ) -> int:
        """Make a cohort of phantoms, run a study on it, and leave its curve, model and report.

        Phantoms without a mask show a draft and a box prompt.

        Parameters
        ----------
        folder
            Where to make the project; by default, segladder-demo.
        cohort
            organ takes about two minutes. brain, raw-brain and prostate resemble the papers' cohorts.
        headless
            Show progress in the terminal instead of the window.
        json
            Print the study as one JSON object; implies --headless.
        """
        folder = folder or Path("segladder-demo" if cohort == "organ" else f"segladder-demo-{cohort}")
        if has_display() and not (headless or json):
            return open_window(folder, cohort)

        from engine.cli.study_output import announce_run, print_study
        from engine.demo import OUTPUT_NAMES, draft_a_phantom, open_demo_project, prompt_a_phantom, run_demo

        project = open_demo_project(folder, cohort)
        with terminal_progress() as progress:
            study = run_demo(project, cohort, progress, on_result=announce_run, overwrite=overwrite)
        print_study(study, json)
        outlines = filter(None, (draft_a_phantom(project, cohort), prompt_a_phantom(cohort)))
        lines = [
            *(outline.sentence for outline in outlines),
            f"In {folder}: the project, {', '.join(OUTPUT_NAMES)}.",
        ]
        (note if json else print)("\n".join(["", *lines]))
        return 0

    return demo
