"""What a report says, apart from how it looks. The HTML and the PDF are both rendered from this.

Every string is plain text: neither renderer reads markup in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, slots=True)
class Paragraph:
    """`answer` and `warning` are boxed, and `quotable` is meant to be copied. `lead` opens it in bold."""

    text: str
    role: Literal["text", "answer", "warning", "quotable"] = "text"
    lead: str = ""


@dataclass(frozen=True, slots=True)
class Bullets:
    entries: Sequence[str]


@dataclass(frozen=True, slots=True)
class Table:
    """The first `text_columns` are aligned left, and the others, which hold numbers, right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_columns: int = 1


@dataclass(frozen=True, slots=True)
class Picture:
    """Make `figure` with `style.new_figure`. It is also saved beside the report, as `name`.svg and .png."""

    name: str
    figure: "Figure"
    caption: str


Block = Paragraph | Bullets | Table | Picture


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True, slots=True)
class Document:
    title: str
    subtitle: str
    footer: str
    sections: Sequence[Section]

    @property
    def pictures(self) -> list[Picture]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Picture)]
