"""Writes a header and the voxels that follow it, as NIfTI and NRRD lay them out."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from isal import isal_zlib
from numpy.typing import NDArray

from engine.storage import replacing


def slice_bytes(voxels_ijk: NDArray[Any]) -> Iterator[bytes]:
    """The voxels with the first axis running fastest, a few slices at a time."""
    step = max(1, (1 << 22) // voxels_ijk[:, :, 0].nbytes)
    for start in range(0, voxels_ijk.shape[2], step):
        yield voxels_ijk[:, :, start : start + step].copy(order="F").T.tobytes()


def gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    # ISA-L writes ordinary gzip several times as fast as zlib's lowest level.
    packer = isal_zlib.compressobj(2, wbits=31)
    yield from map(packer.compress, chunks)
    yield packer.flush()


def write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as stream:
        stream.writelines(chunks)
