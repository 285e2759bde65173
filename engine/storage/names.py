"""File names made from users' text."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# Windows keeps a few names for devices, whatever their extension.
_DEVICES = r"con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[\d¹²³]"
_SAFE_NAME = re.compile(rf'(?!\.|(?i:{_DEVICES}) *(\.|$))[^<>:"/\\|?*\x00-\x1f]+')
_MAX_NAME_BYTES = 200


def folder_name(text: str) -> str:
    """A readable name that is safe on every file system, and differs wherever the text does."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:40]
    return f"{readable}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


def file_stem(case_id: str) -> str:
    """A case's file name without extension: the id itself, unless a file may not be called that."""
    is_safe = _SAFE_NAME.fullmatch(case_id) and len(case_id.encode(errors="replace")) <= _MAX_NAME_BYTES
    return case_id if is_safe else folder_name(case_id)


def distinct_stems(case_ids: Iterable[str]) -> dict[str, str]:
    """Each case's `file_stem`, but a longer one where Windows or macOS would take two for one file."""
    # Windows also drops a dot or a space from the end of a folder's name.
    folded = {
        each: unicodedata.normalize("NFC", file_stem(each)).casefold().rstrip(". ") for each in case_ids
    }
    counts = Counter(folded.values())
    return {each: file_stem(each) if counts[key] == 1 else folder_name(each) for each, key in folded.items()}
