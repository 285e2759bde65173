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
    """A paragraph, which `lead` opens in bold.

    `answer` and `warning` are boxed, and `quotable` is meant to be copied.
    """

    text: str
    role: Literal["text", "answer", "warning", "quotable"] = "text"
    lead: str = ""


@dataclass(frozen=True, slots=True)
class Bullets:
    """A bulleted list."""

    entries: Sequence[str]


@dataclass(frozen=True, slots=True)
class Table:
    """A table of text. The first `text_columns` are aligned left, and the others, of numbers, right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_columns: int = 1


@dataclass(frozen=True, slots=True)
class Picture:
    """A figure with its caption. It is also saved beside the report, as `name`.svg and .png.

    Make `figure` with `style.new_figure`.
    """

    name: str
    figure: "Figure"
    caption: str


Block = Paragraph | Bullets | Table | Picture


@dataclass(frozen=True, slots=True)
class Section:
    """A heading and the blocks under it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True, slots=True)
class Document:
    """A whole report, ready to be rendered."""

    title: str
    subtitle: str
    footer: str
    sections: Sequence[Section]

    @property
    def pictures(self) -> list[Picture]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Picture)]
