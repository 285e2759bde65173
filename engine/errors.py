"""The errors that users see."""

from dataclasses import dataclass


class UserError(Exception):
    """Something the user can mend. The message names the file or case, the cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the work."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One file that could not be used, or needs a look, in a job that goes on without it."""

    path: str
    message: str
    case_id: str | None = None
