"""The table of commands, and how errors become exit codes."""

import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from cyclopts import App, CycloptsError, Group, Parameter

from engine.cli.demo import WindowOpener, demo_command, has_display
from engine.core import Cancelled, UserError, unloadable

BAD_INPUT_EXIT = 2
INTERRUPTED_EXIT = 130

# Under each heading of the help: the command, its "module:function" in engine.cli, and its summary.
# A module is imported only when its command is used.
COMMANDS = {
    "Cases": (
        ("import", "importing:import_cases", "Create or extend a project from scans and masks."),
        ("cases", "cases:cases", "List a project's cases."),
        ("check-cohort", "importing:check_cohort_command", "List the cases that need a look."),
        ("mark", "cases:mark", "Set the review state or the note of cases."),
        ("remove", "removing:remove", "Remove cases from a project."),
        ("versions", "cases:versions", "List a case's mask versions, or restore one."),
        ("labels", "labels:labels", "List or change labels and regions."),
    ),
    "Editing and measuring": (
        ("threshold", "tools:threshold", "Label the voxels within a range of intensities."),
        ("grow-region", "tools:grow_region", "Grow a label from a point, through like intensities."),
        ("grow-seeds", "tools:grow_seeds", "Grow a label from seeds inside and outside it."),
        ("clean", "tools:clean", "Remove islands, fill holes, smooth, grow or shrink."),
        ("measure", "tools:measure", "List each label's size and intensities."),
    ),
    "Studies": (
        ("study", "study:study", "Say how many cases a target needs, by training."),
        ("pause", "study:pause", "Stop a running study."),
        ("report", "results:report", "Write a study's report."),
        ("compare", "results:compare", "Compare two studies, paired by test patient."),
        ("import-results", "results:import_results_command", "Read nnU-Net's results back as a curve."),
        ("fit", "fit:fit", "Say how many cases a target needs, from a table."),
        ("delete-study", "study:delete_study_command", "Remove a study with its runs and models."),
    ),
    "Labelling with a model": (
        ("review", "labelling:review", "List the masks most likely to be wrong."),
        ("next", "labelling:next_cases", "Choose the cases to label next."),
        ("draft", "drafting:draft", "Let the best model propose masks."),
        ("click", "drafting:click", "Outline or correct a label from a box and points."),
        ("second-reader", "labelling:second_reader", "Measure how well two readers agree."),
    ),
    "Models and files": (
        ("export", "results:export", "Write a study's model as one ONNX file."),
        ("segment", "segment:segment", "Segment new scans with an exported model."),
        ("evaluate", "evaluate:evaluate", "Score predicted masks against true ones."),
        ("export-masks", "exporting:export_masks_command", "Write each case's latest mask."),
        (
            "export-nnunet",
            "exporting:export_nnunet_command",
            "Write the labelled cases as an nnU-Net dataset.",
        ),
        ("convert", "exporting:convert", "Convert a scan or mask to another format."),
        ("preprocess", "exporting:preprocess", "Write the scans as a recipe preprocesses them."),
    ),
    "Maintenance": (
        ("check", "maintenance:check", "Verify every stored file."),
        ("clear", "maintenance:clear", "Show the disk space that studies take, and free some."),
        ("weights", "weights:weights", "List pretrained weights, or download or add them."),
        ("install", "installing:install", "Install or update segladder for this computer and its GPU."),
        ("launcher", "installing:launcher", "Add or remove the entry in the applications menu."),
        ("doctor", "maintenance:doctor", "Report versions, devices and what is missing."),
    ),
}


def run(arguments: Sequence[str], open_window: WindowOpener) -> int:
    """Runs one command line, and gives its exit code."""
    app = App(
        name="segladder",
        help="How many labelled cases do we need? A research tool, not a medical device.",
        version=lambda: version("segladder"),
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for rank, (heading, commands) in enumerate(COMMANDS.items()):
        group = Group(heading, sort_key=rank)
        for order, (name, target, summary) in enumerate(commands):
            app.command(f"engine.cli.{target}", name=name, help=summary, group=group, sort_key=order)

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
                "is neither a command nor a folder. `segladder --help` lists the commands.", path=project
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
    except ImportError as error:
        print(f"Error: {unloadable(error)}", file=sys.stderr)
        return BAD_INPUT_EXIT
    except OSError as error:
        from engine.storage import file_remedy

        place = f"{error.filename}: " if error.filename else ""
        print(f"Error: {place}{error.strerror or error}. {file_remedy(error)}", file=sys.stderr)
        return BAD_INPUT_EXIT
    except (KeyboardInterrupt, Cancelled):
        print("Stopped.", file=sys.stderr)
        return INTERRUPTED_EXIT
