"""Compares the names of structures."""

import functools
import re
import unicodedata
from typing import Literal

from engine.project import IGNORE_NAME

_PLACEHOLDER = re.compile(r"Label \d+")
_DASHES = dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2212"), "-")
# A dash only separates words where it stands between letters or between spaces. Elsewhere it is a sign.
_SEPARATORS = re.compile(r"(?<=[^\W_])-(?=[^\W\d_])| - |[\s_.,;:()\[\]]")
_RESPELLINGS = (("our", "or"), ("[ao]e", "e"), ("z", "s"), ("re$", "er"), (r"(?<=\w{3})s$", ""))
_SIDES = {"l": "left", "lt": "left", "r": "right", "rt": "right"}
_SHORTEST_MISTYPED_WORD = 5


def is_placeholder(name: str) -> bool:
    """Whether this is what a value without a name is called, such as `Label 2`."""
    return bool(_PLACEHOLDER.fullmatch(name))


def is_ignore_name(name: str) -> bool:
    """Whether this names the value that marks what was not drawn."""
    return label_key(name) == IGNORE_NAME


@functools.lru_cache(maxsize=8192)
def label_key(name: str) -> str:
    """Equal for the names of one structure: letter case and what separates words do not count.

    Signs do, as in PSMA+ and PSMA-, and so does whatever stands between two numbers, as in T1-2 and T12.
    """
    spaced = " ".join(_SEPARATORS.sub(" ", _folded(name)).split())
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced) or name


def compare_label_names(first: str, second: str) -> Literal["same", "near", "different"]:
    """Whether two names are one structure's, or so near that they may be meant to be.

    Near are Tumor and Tumour, Kidney_L and left kidney, and a dropped letter. Names that differ in a number,
    a sign or a side are different.
    """
    if label_key(first) == label_key(second):
        return "same"
    ours, theirs = _words(first), _words(second)
    if len(ours) != len(theirs) or _marks(first) != _marks(second):
        return "different"
    own, other = set(ours) - set(theirs), set(theirs) - set(ours)
    is_near = own == other or (len(own) == len(other) == 1 and _is_mistyped(*own, *other))
    return "near" if is_near else "different"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().translate(_DASHES)


@functools.lru_cache(maxsize=8192)
def _marks(name: str) -> list[str]:
    """A name's numbers and signs, in order. A dash before a number counts as neither."""
    return re.findall(r"\d+|(?!-\d)[^\w ]", label_key(name))


@functools.lru_cache(maxsize=8192)
def _words(name: str) -> list[str]:
    """A name's words without accents, plurals and the differences between British and American spelling."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", _folded(name)))
    words = [_SIDES.get(word, word) for word in re.findall(r"[^\W\d_]+", plain)]
    for pattern, spelling in _RESPELLINGS:
        words = [re.sub(pattern, spelling, word) for word in words]
    return words


def _is_mistyped(first: str, second: str) -> bool:
    """Whether one word is the other with an inner letter dropped, or two swapped.

    A changed letter does not count: abductor and adductor are both right.
    """
    short, long = sorted((first, second), key=len)
    if len(long) < _SHORTEST_MISTYPED_WORD:
        return False
    return any(
        short in (long[:i] + long[i + 1 :], long[:i] + long[i + 1] + long[i] + long[i + 2 :])
        for i in range(1, len(long) - 1)
    )
