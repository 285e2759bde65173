"""Notices: the warnings and errors that users see, with a code by which the program tells them apart."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Notice:
    """One warning or error. Code decides by `code`; `text` is for people, and may be reworded at will."""

    code: str
    text: str
    path: str = ""  # the file or folder that it is about
    case: str = ""  # the id of the case that it is about

    @property
    def subject(self) -> str:
        return self.path or self.case

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text


def texts(notices: Iterable[Notice]) -> list[str]:
    return [notice.text for notice in notices]
