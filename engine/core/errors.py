"""The errors that users see."""

import traceback
from pathlib import Path

from engine.core.notices import Notice

DAMAGED = "damaged"
CHECK_REMEDY = "`segladder check PROJECT` says what can be restored."


class UserError(Exception):
    """An error that the user can fix. Its message names the file or case, the cause and the remedy."""

    def __init__(self, text: str, *, path: object = "", case: str = "", code: str = "bad-input") -> None:
        self.notice = Notice(code, text, str(path), case)
        super().__init__(str(self.notice))

    def about(self, path: object = "", case: str = "") -> Notice:
        """This error as a notice on one file or case, for a job that goes on without it."""
        own = self.notice
        names_another = own.subject not in (str(path), case)
        return Notice(own.code, str(own) if names_another else own.text, str(path), case)


class Cancelled(Exception):
    """Raised when the user stops the work."""


def damaged(cause: str, *, path: object = "", case: str = "") -> UserError:
    """The error for a stored file that `segladder check` can look into."""
    return UserError(f"{cause}. {CHECK_REMEDY}", path=path, case=case, code=DAMAGED)


def unloadable(error: Exception) -> UserError:
    """The error for a library that cannot be loaded. Neither the file at hand nor memory is to blame."""
    return UserError(
        f"A library could not be loaded ({cause_text(error)}). `segladder doctor` gives the remedy.",
        code="library-missing",
    )


def cause_text(error: BaseException) -> str:
    """A library's error message on one short line, without the user's home folder."""
    text = " ".join(str(error).replace(str(Path.home()), "~").split()) or type(error).__name__
    return text if len(text) <= 240 else f"{text[:120]} … {text[-120:]}"


def own_frames(error: BaseException) -> list[str]:
    """The error's traceback within segladder, innermost last.

    Frames are named by module, because a file's path would name its user.
    """
    places = [
        (frame.f_globals.get("__name__", ""), frame.f_code.co_name, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return [
        f"{module}.{function}:{line}"
        for module, function, line in places
        if module.startswith(("engine.", "gui."))
    ]
