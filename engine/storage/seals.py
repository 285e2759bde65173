"""Files that carry their own SHA-256. It shows damage; it does not show who made the file."""

import hashlib
import re

KEY = "sha256"
BLANK = "0" * 64
_SEAL = re.compile(rb'"sha256": ?"([0-9a-f]{64})"')


def sealed(content: bytes) -> bytes:
    """Fills in the JSON member `KEY: BLANK`, which the content must hold, with the content's hash."""
    found = _SEAL.search(content)
    assert found is not None
    view = memoryview(content)
    return b"".join([view[: found.start(1)], _digest(content, found), view[found.end(1) :]])


def is_intact(content: bytes, must_be_sealed: bool = False) -> bool:
    found = _SEAL.search(content)
    return found[1] == _digest(content, found) if found else not must_be_sealed


def _digest(content: bytes, seal: re.Match[bytes]) -> bytes:
    view = memoryview(content)
    digest = hashlib.sha256(view[: seal.start(1)])
    digest.update(view[seal.end(1) :])
    return digest.hexdigest().encode()
