"""Files that carry their own SHA-256 checksum. It shows damage; it does not show who made the file."""

import hashlib
import re

# A file holds this JSON member until `with_checksum` fills it in.
CHECKSUM_PLACEHOLDER = {"sha256": "0" * 64}
_CHECKSUM = re.compile(rb'"sha256": ?"([0-9a-f]{64})"')


def with_checksum(content: bytes) -> bytes:
    """The content, with its own checksum in place of `CHECKSUM_PLACEHOLDER`."""
    found = _CHECKSUM.search(content)
    assert found is not None
    view = memoryview(content)
    return b"".join([view[: found.start(1)], _digest(content, found), view[found.end(1) :]])


def checksum_matches(content: bytes) -> bool:
    """Whether the content holds a checksum, and is as it was when that was filled in."""
    found = _CHECKSUM.search(content)
    return found is not None and found[1] == _digest(content, found)


def _digest(content: bytes, checksum: re.Match[bytes]) -> bytes:
    view = memoryview(content)
    digest = hashlib.sha256(view[: checksum.start(1)])
    digest.update(view[checksum.end(1) :])
    return digest.hexdigest().encode()
