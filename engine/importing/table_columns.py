"""The headings and cells by which people's tables give cases, patients and sites."""

import re
from collections import Counter
from collections.abc import Sequence

from engine.importing.file_names import key_of, loose_key
from engine.storage import Row

_ID_WORDS = ("id", "", "code", "no", "nr", "num", "number", "identifier", "uid", "key", "name", "s")
_MOST_CASES_A_PATIENT = 12


def _headings(nouns: str, prefixes: Sequence[str] = ("id",)) -> tuple[str, ...]:
    plain = [f"{noun} {word}".strip() for word in _ID_WORDS for noun in nouns.split()]
    return (*plain, *(f"{prefix} {heading}" for prefix in prefixes for heading in plain))


PATIENT_HEADERS = (
    *("patient id", "subject", "subject id", "participant", "participant id"),
    *_headings(
        "patient subject participant person individual pat subj sub pt proband volunteer donor animal "
        "paciente paziente patiënt patienten sujet",
        ("id", "anon", "anonymised", "anonymized", "pseudo", "original", "unique"),
    ),
    *("mrn", "medical record number", "pid", "ptid", "sid", "usubjid", "pseudonym", "anon id"),
)
CASE_HEADERS = (
    *("case id", "case name", "scan id", "image id", "id", "scan", "image", "file", "filename", "name"),
    *_headings("case scan image img file volume sample exam study folder"),
    *("path", "file path", "image path"),
)
SITE_HEADERS = tuple(
    heading
    for heading in _headings(
        "site centre center institution institute hospital clinic", ("id", "data", "study")
    )
    # A hospital number is usually a patient's, so it is left to be asked about.
    if not re.fullmatch(r"hospital (no|nr|num|number)", heading)
)

_PLACEHOLDERS = {"", "na", "n/a", "nan", "none", "null", "unknown", "-", "?", "#n/a"}
_NOT_A_PATIENT = re.compile(
    r"age|sex|gender|split|fold|set|subset|class|label|diagnosis|grade|stage|date|time|timepoint|visit|session|"
    r"scanner|vendor|model|modality|protocol|batch|reader|rater|notes?|comments?|size|spacing|weight|height"
)


def stated(cell: str) -> str:
    """A table's cell; empty for a placeholder such as "n/a", or a spreadsheet's error."""
    return "" if cell.casefold() in _PLACEHOLDERS or re.fullmatch(r"#\S+[!?]", cell) else cell


def same_patient(first: str, second: str) -> bool:
    """Whether two spellings differ only in letter case, punctuation or leading zeros."""
    return loose_key(first) == loose_key(second)


def column_like_patients(rows: Sequence[Row], titles: Sequence[str]) -> str:
    """The first of these columns whose cells look like ids that a few rows each share; empty if none does."""
    for title in titles:
        words = key_of(title)
        counts = Counter(cell for row in rows if (cell := stated(row.others.get(title, ""))))
        if (
            any(map(_NOT_A_PATIENT.fullmatch, words))
            or not max(2, len(rows) / 4) <= len(counts) < counts.total()
        ):
            continue
        says_id = bool(words) and words[-1] in _ID_WORDS
        are_ids = all(re.fullmatch(r"[^\W\d_]+[-_ ]?\d[\w-]*|\d{4,}", cell) for cell in counts)
        if (says_id or are_ids) and max(counts.values()) <= _MOST_CASES_A_PATIENT:
            return title
    return ""
