"""Keeps what identifies a patient out of a project, yet finds a DICOM series again."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from engine.core import Notice, UserError, counted
from engine.imaging import Source, blaming, find_sources
from engine.project import Case

_IDENTIFYING_TAGS = ("PatientName", "PatientID", "PatientBirthDate", "OtherPatientIDs", "AccessionNumber")
# So short that thousands of names share each hash: it picks a folder from a few, and tells nobody a name.
_TRAIL_HEX_DIGITS = 3
_ALIKE = 0.75
_LONGEST_INITIALS = 2
_IMPERSONAL_WORD = re.compile(
    r"(case|patient|pat|subject|subj|sub|participant|volunteer|control|phantom|anon|sample|scan|exam|study|"
    r"serie|visit|image|img|dicom|mri|pet|test|train|site|brain|head|neck|chest|thorax|lung|heart|breast|"
    r"abdomen|liver|kidney|pancrea|pelvi|prostate|spine|knee|tumou?r|lesion)s?"
)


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


def shared_words(names_by_patient: Collection[Iterable[str]]) -> set[str]:
    """The words in the names of many patients' folders, such as a trial's acronym, which name no person."""
    counts = Counter(word for names in names_by_patient for word in set(_plain_words(" ".join(names))))
    fewest = max(2, min(len(names_by_patient) * 0.6, 5))
    return {word for word, count in counts.items() if count >= fewest}


def may_identify(text: str, source: Source, cohort_words: Collection[str] = ()) -> bool:
    """Whether a DICOM file's or folder's name may say who the patient is.

    It may if it resembles the header's name or numbers, or holds a date. An anonymised header cannot show a
    resemblance, so the name must also be a code: a number, with only words that are common in the cohort.
    """
    if re.search(r"\d{6}|\d+[-._ ]\d+[-._ ]\d+", text) or not re.search(r"\d", text):
        return True
    own_words = (word for word in _plain_words(text) if word.isalpha() and word not in cohort_words)
    if any(
        not _IMPERSONAL_WORD.fullmatch(w) and (len(w) > _LONGEST_INITIALS or not w.isascii())
        for w in own_words
    ):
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


def personal_ids(case_ids: Sequence[str]) -> Iterator[Notice]:
    """A warning if case ids read like people's names, as `Doe_Jane` does."""
    common = shared_words([[case_id] for case_id in case_ids])
    personal = [
        case_id
        for case_id in case_ids
        if len(words := re.split(r"[-_ ,^]+", case_id)) > 1
        and all(
            word.isalpha() and word.istitle() and not _IMPERSONAL_WORD.fullmatch(word.lower())
            for word in words
        )
        and not common.issuperset(_plain_words(case_id))
    ]
    if personal:
        yield Notice(
            "personal-id",
            f"{counted(len(personal), 'case id')} from file or folder names may name a person, and the "
            f"project keeps ids as they are. To keep names out, give other ids in the import window or a "
            f"manifest.",
            case=personal[0],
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
