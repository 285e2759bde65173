"""The table of commands, and how errors become exit codes."""

import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from engine.cli.demo import WindowOpener, demo_command, has_display
from engine.errors import Cancelled, UserError

BAD_INPUT_EXIT = 2
INTERRUPTED_EXIT = 130

# Command name: "module:function" under engine.cli, imported only when needed.
COMMANDS = {
    "import": "importing:import_cases",
    "check-cohort": "cohort:check_cohort",
    "cases": "cases:cases",
    "mark": "cases:mark",
    "versions": "cases:versions",
    "clean": "cases:clean",
    "review": "labelling:review",
    "draft": "drafting:draft",
    "click": "drafting:click",
    "next": "labelling:next_cases",
    "second-reader": "labelling:second_reader",
    "study": "study:study",
    "pause": "study:pause",
    "delete-study": "deleting:delete_study",
    "fit": "fit:fit",
    "report": "report:report",
    "export": "export:export",
    "segment": "segment:segment",
    "export-masks": "cohort:export_masks",
    "export-nnunet": "cohort:export_nnunet",
    "evaluate": "evaluate:evaluate",
    "convert": "convert:convert",
    "check": "upkeep:check",
    "clear": "upkeep:clear",
    "doctor": "upkeep:doctor",
    "preprocess": "preprocess:preprocess",
}


def run(arguments: Sequence[str], open_window: WindowOpener) -> int:
    app = App(
        name="segladder",
        help="How many labelled cases do we need? A research tool, not a medical device.",
        version=lambda: version("segladder"),
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for name, target in COMMANDS.items():
        app.command(f"engine.cli.{target}", name=name)

    app.command(demo_command(open_window))

    @app.default
    def window(project: Path | None = None, /) -> int:
        """Open the window.

        Parameters
        ----------
        project
            A project folder to open in the window.
        """
        if project and not project.exists():
            raise UserError(
                f"{project}: is neither a command nor a folder. `segladder --help` lists the commands."
            )
        if not has_display():
            raise UserError(
                "There is no display to open the window on. `segladder --help` lists the commands."
            )
        return open_window(project, None)

    try:
        return app(arguments, exit_on_error=False) or 0
    except CycloptsError:
        return BAD_INPUT_EXIT
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_INPUT_EXIT
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = "Check that the disk has room and that you may use this folder."
        print(f"Error: {place}{error.strerror or error}. {remedy}", file=sys.stderr)
        return BAD_INPUT_EXIT
    except (KeyboardInterrupt, Cancelled):
        print("Stopped.", file=sys.stderr)
        return INTERRUPTED_EXIT
