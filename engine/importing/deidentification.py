"""Keeps what identifies a patient out of a project, yet finds a DICOM series again."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from engine.core import UserError
from engine.imaging import Source, blaming, find_sources
from engine.project import Case

_IDENTIFYING_TAGS = ("PatientName", "PatientID", "PatientBirthDate", "OtherPatientIDs", "AccessionNumber")
# So short that thousands of names share each hash: it picks a folder from a few, and tells nobody a name.
_TRAIL_HEX_DIGITS = 3
_ALIKE = 0.75


def uid_digest(uid: str) -> str:
    """A hash of a DICOM UID, which a project stores in the UID's place."""
    return hashlib.sha256(uid.encode(errors="replace")).hexdigest()[:32]


def series_trail(source: Source) -> tuple[str, ...]:
    """A series' path with each name cut to a short hash: enough to find it again, too little to read."""
    anchor, *names = source.path.parts
    return (anchor, *map(_name_hash, names))


def follow_trail(case: Case) -> Source | None:
    """The series that `case` came from, if it still lies where it did."""
    for path in _paths_like(Path(case.series_trail[0]), case.series_trail[1:]):
        for source in find_sources(path)[0]:
            if source.series_uid and uid_digest(source.series_uid) == case.series_digest:
                return source
    return None


def may_identify(text: str, source: Source) -> bool:
    """Whether a file or folder name resembles the series' patient name or numbers, or holds a date."""
    if re.search(r"\d{6}|\d+[-._ ]\d+[-._ ]\d+", text):
        return True
    identity = _identity_words(source)
    if identity is None:
        return True
    words = _plain_words(text)
    joined = "".join(words)
    return any(
        own in (*words, joined)
        or (len(own) >= 3 and own in joined)
        or (own.isalpha() and any(SequenceMatcher(None, own, word).ratio() >= _ALIKE for word in words))
        or any(len(word) >= 3 and own.startswith(word) for word in words)
        for own in identity
    )


def without_paths(text: str, sources: Sequence[Source]) -> str:
    """A reader's warning without the sources' paths, so that the project may keep it."""
    for source in sources:
        text = text.replace(str(source.path), "the source")
    return text


def _identity_words(source: Source) -> list[str] | None:
    """The words of the patient's name, birth date and numbers; None if the header cannot be read."""
    from engine.imaging import read_dataset, text

    try:
        with blaming(source.path):
            header = read_dataset(source.files[0])
            values = [_plain_words(text(header, tag)) for tag in _IDENTIFYING_TAGS]
    except UserError:
        return None
    # A short part, such as the 1 of A1, identifies nobody on its own.
    long_words = [word for words in values for word in words if len(word) >= (2 if word.isalpha() else 3)]
    return [*long_words, *("".join(words) for words in values if words)]


def _plain_words(text: str) -> list[str]:
    """The words and numbers in a text, without accents and leading zeros, which folder names often drop."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return [word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", bare)]


def _name_hash(name: str) -> str:
    return uid_digest(unicodedata.normalize("NFC", name).casefold())[:_TRAIL_HEX_DIGITS]


def _paths_like(start: Path, hashes: Sequence[str]) -> Iterator[Path]:
    with suppress(OSError):
        if not hashes or start.is_file():  # the rest of the trail is inside an archive
            yield start
            return
        for child in sorted(start.iterdir()):
            if _name_hash(child.name) == hashes[0]:
                yield from _paths_like(child, hashes[1:])
