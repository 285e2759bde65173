"""Cases as arrays on the plan's grid: all that a training worker reads."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.imaging import bounding_box
from engine.preprocessing import resize_classes
from engine.storage import replacing

_POINTS_PER_CLASS = 256


@dataclass(frozen=True, slots=True)
class PreparedCase:
    """A preprocessed case on disk: a memory-mapped file for training, and a small one written last."""

    stem: Path
    # Voxels that were not drawn hold the class after the last label's.
    has_unknown_voxels: bool = False
    undrawn_classes: tuple[int, ...] = ()  # whose structures were not looked for
    # For a copy that holds a teacher's mask: the stem of the original, whose features it shares.
    pseudo_labelled_from: Path | None = None

    def exists(self) -> bool:
        return self._details_path.exists() and self._voxels_path.exists()

    def write(
        self,
        image: NDArray[np.float16],
        truth: NDArray[np.uint8],
        spacing_zyx_mm: NDArray[np.float64],
        unknown_class: int,
    ) -> None:
        """Stores the image [channel, z, y, x] on the plan's grid, and the reference on the scan's own."""
        _, z, y, x = image.shape
        classes = resize_classes(truth, (z, y, x), unknown_class)
        voxels = np.concatenate([image, classes[None].astype(np.float16)])
        with replacing(self._voxels_path) as temporary:
            np.save(temporary, voxels)
        with replacing(self._details_path) as temporary:
            np.savez_compressed(
                temporary,
                points=_foreground_points(classes, unknown_class),
                spacing_zyx_mm=spacing_zyx_mm,
                checksum=_checksum(voxels),
                **pack_classes(truth),
            )

    def is_intact(self) -> bool:
        try:
            with np.load(self._details_path) as details:
                stored = dict(details)  # reading each array verifies the archive's own checksum
            return bool(stored["checksum"] == _checksum(self.voxels()))
        except Exception:  # NumPy, zipfile and zlib raise a dozen kinds between them
            return False

    @property
    def paths(self) -> tuple[Path, Path]:
        return self._voxels_path, self._details_path

    def voxels(self) -> NDArray[np.float16]:
        """The image as [channel, z, y, x], with one more channel at the end that holds each voxel's class."""
        # Read-only: Windows would charge a copy-on-write map against its memory in full.
        return np.load(self._voxels_path, mmap_mode="r")

    def features_path(self, view: int) -> Path:
        """Where workers keep the pretrained features of one view of the scan."""
        stem = self.pseudo_labelled_from or self.stem
        return stem.with_name(f"{stem.name}-features{view}.safetensors")

    def foreground_points(self) -> NDArray[np.int32]:
        """Voxels to centre patches on: [class, point, zyx], for the case's classes from the smallest up."""
        with np.load(self._details_path) as details:
            return details["points"]

    def truth(self) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        """The reference classes on the scan's own grid, and that grid's spacing in mm."""
        with np.load(self._details_path) as details:
            return unpack_classes(details), details["spacing_zyx_mm"]

    @property
    def _voxels_path(self) -> Path:
        return self.stem.with_suffix(".npy")

    @property
    def _details_path(self) -> Path:
        return self.stem.with_suffix(".npz")


def pack_classes(classes: NDArray[np.uint8], prefix: str = "") -> dict[str, Any]:
    """A mask as arrays for an `.npz` file, cropped to its bounding box. `unpack_classes` reverses it."""
    box = bounding_box(classes)
    frame = np.array([classes.shape, [span.start for span in box]])
    return {f"{prefix}frame": frame, f"{prefix}classes": classes[box]}


def unpack_classes(stored: np.lib.npyio.NpzFile, prefix: str = "") -> NDArray[np.uint8]:
    (shape, corner), crop = stored[f"{prefix}frame"], stored[f"{prefix}classes"]
    classes = np.zeros(shape, np.uint8)
    classes[tuple(slice(start, start + size) for start, size in zip(corner, crop.shape, strict=True))] = crop
    return classes


def _checksum(voxels: NDArray[np.float16]) -> int:
    return zlib.crc32(np.ascontiguousarray(voxels).data, zlib.crc32(repr(voxels.shape).encode()))


def _foreground_points(classes: NDArray[np.uint8], unknown_class: int) -> NDArray[np.int32]:
    labelled = np.flatnonzero((classes > 0) & (classes < unknown_class))
    of_class = classes.ravel()[labelled]
    points = []
    held, counts = np.unique(of_class, return_counts=True)
    for index in held[counts.argsort(kind="stable")]:
        own = labelled[of_class == index]
        spread = own[np.linspace(0, len(own) - 1, _POINTS_PER_CLASS).astype(int)]
        points.append(np.stack(np.unravel_index(spread, classes.shape), axis=1))
    return np.array(points, np.int32).reshape(-1, _POINTS_PER_CLASS, 3)
