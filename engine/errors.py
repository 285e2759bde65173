"""The errors that users see."""

import traceback
from dataclasses import dataclass

CHECK_REMEDY = "`segladder check PROJECT` says what can be restored."


class UserError(Exception):
    """Something the user can mend. The message names the file or case, the cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the work."""


def own_frames(error: BaseException) -> list[str]:
    """Where in segladder it was raised, innermost last, by module: a file's path would name its user."""
    places = [
        (frame.f_globals.get("__name__", ""), frame.f_code.co_name, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return [
        f"{module}.{function}:{line}"
        for module, function, line in places
        if module.startswith(("engine.", "gui."))
    ]


@dataclass(frozen=True, slots=True)
class Problem:
    """One file that could not be used, or needs a look, in a job that goes on without it."""

    path: str
    message: str
    case_id: str | None = None
