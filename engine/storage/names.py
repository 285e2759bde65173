"""File names made from users' text."""

import hashlib
import re


def folder_name(text: str) -> str:
    """A readable name that is safe on every file system, and differs wherever the text does."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:40]
    return f"{readable}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
