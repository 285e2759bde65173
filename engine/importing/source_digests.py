"""What tells one input from another when an output is about to be replaced."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

from engine.imaging import VOXEL_SUFFIXES, Source, file_exists, open_file


def sources_digest(sources: Iterable[Source]) -> str:
    """A digest of the content of these scans or masks, wherever their files lie."""
    digest = hashlib.sha256()
    for source in sources:
        voxel_files = (source.path.parent / f"{source.name}{suffix}" for suffix in VOXEL_SUFFIXES)
        for file in source.files or (source.path, *filter(file_exists, voxel_files)):
            with suppress(OSError), open_file(file) as stream:  # reading it in earnest will report that
                while block := stream.read(1 << 20):
                    digest.update(block)
    return digest.hexdigest()
