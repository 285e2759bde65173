"""SAM 2.1 in onnxruntime: it encodes a slice once, and then answers each prompt on it in milliseconds."""

import math
import threading
import weakref
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from engine.core import Progress, UserError, no_progress
from engine.editing import (
    ShownScan,
    SliceAnswer,
    SliceQuestion,
    encloses,
    few_of,
    resized,
    shape_of,
    signed_depth_mm,
)
from engine.imaging import Box, Region
from engine.inference import OnnxSession
from engine.runner import Worker, WorkerLost
from engine.storage import checksum_matches, locked
from engine.weights import PROMPT_WEIGHTS, installed_weights

# Larger pictures cost more and outline no better, since a small structure gets a closer frame.
SIDE_PX = 384
_MASK_PX = SIDE_PX // 4
_EXPORT_REVISION = 1
_MOST_ENCODINGS = 64  # of 2.4 MB each
_FRAME_SIZES, _MOST_FRAME_SIZES = 3.5, 8  # a frame's side, in sizes of the structure
_LEAST_FRAME_VOXELS, _SHARP_FRAME_VOXELS = 32, 128
_BOX_CORNERS = [2, 3]  # SAM's kinds of point, after outside and inside
# SAM proposes four masks: for several prompts, and a lone click's subpart, part and whole.
_PREFERENCE = np.array([1, 0.3, 0.3, 1])
_FOR_A_BOX = np.array([1, 0, 0, 1])  # their expected quality says little there
_QUALITY_SHARPNESS = 5
# Nobody clicks to outline the whole picture, or the whole body in it. A small thing on black is no body.
_MOST_OF_A_FRAME, _MOST_OF_A_BODY, _LEAST_BODY_OF_A_FRAME = 0.6, 0.4, 0.1
_BLACK_LEVEL = 25


class _Encoding(NamedTuple):
    """The features of one frame of one slice, under one window."""

    source: "weakref.ref[NDArray[Any]]"
    look: tuple[object, ...]
    frame: Box
    features: dict[str, NDArray[Any]]
    body: Region  # what is not black, at the size of SAM's masks


class PromptNetwork:
    """The pretrained network that answers prompts, with its latest encodings. It is thread-safe."""

    def __init__(self, encoder: bytes, decoder: bytes) -> None:
        # With every core taken, scrolling lags while slices are encoded.
        self._encoder, self._decoder = (OnnxSession(each, spare_cores=1) for each in (encoder, decoder))
        self._encodings: list[_Encoding] = []
        self._one_at_a_time = threading.Lock()

    def prepare(self, scan: ShownScan, axis: int, view: Box) -> None:
        """Encodes what the reader sees of a slice, ahead of any prompt on it."""
        self._encoded(scan, SliceQuestion(axis, view, is_view=True))

    def forget(self) -> None:
        """Frees the encodings' memory."""
        self._encodings = []

    def answer(self, scan: ShownScan, question: SliceQuestion) -> SliceAnswer:
        encoding, axis = self._encoded(scan, question), question.axis
        frame, points, kinds = encoding.frame, [], list[int]()
        for stroke in question.strokes:
            points += list(few_of(stroke.voxels) + 0.5)
            kinds += [int(stroke.inside)] * (len(points) - len(kinds))
        if box := question.box:  # the picture is flipped, so its top left is the far corner
            points += [[side.stop for side in box], [side.start for side in box]]
            kinds += _BOX_CORNERS
        shares = np.delete(([side.stop for side in frame] - np.array(points)) / shape_of(frame), axis, axis=1)
        earlier = _earlier_outline(question, frame)
        masks, qualities = self._decoder.run(
            None,
            encoding.features
            | {
                "points": (shares * SIDE_PX - 0.5).astype(np.float32),
                "kinds": np.array(kinds, np.int64),
                "earlier": np.zeros((_MASK_PX, _MASK_PX), np.float32) if earlier is None else earlier,
                "has_earlier": np.array([earlier is not None], np.float32),
            },
        )
        if not question.box:
            qualities = qualities - _oversize(masks > 0, encoding.body)
        weights = np.exp(_QUALITY_SHARPNESS * qualities) * (_PREFERENCE if len(kinds) > 1 else 1)
        if not question.strokes:
            weights = _FOR_A_BOX
        blend = np.tensordot(weights / weights.sum(), masks, axes=1).astype(np.float32)
        return SliceAnswer(axis, frame, _as_shown(blend))

    def _encoded(self, scan: ShownScan, question: SliceQuestion) -> _Encoding:
        """An encoding that serves the question: one that is at hand, or else a new one."""
        frame = question.focus if question.is_view else _frame_around(question.focus, question.axis, scan)
        look = (question.axis, scan.window)

        def at_hand() -> _Encoding | None:
            serving = [
                each
                for each in self._encodings
                if each.source() is scan.planes[0]
                and each.look == look
                and (each.frame == frame or _is_close_enough(each.frame, question, scan))
            ]
            return min(serving, key=lambda each: math.prod(shape_of(each.frame)), default=None)

        if encoding := at_hand():
            return encoding
        with self._one_at_a_time:
            if not (encoding := at_hand()):
                picture = _picture(scan, question.axis, frame)
                outputs = self._encoder.run(None, {"picture": picture})
                body = resized(picture.mean(axis=2), (_MASK_PX, _MASK_PX)) > _BLACK_LEVEL
                features = dict(zip(("fine", "middle", "coarse"), outputs, strict=True))
                encoding = _Encoding(weakref.ref(scan.planes[0]), look, frame, features, body)
                living = [each for each in self._encodings if each.source() is not None]
                self._encodings = [*living, encoding][-_MOST_ENCODINGS:]
        return encoding


def open_prompt_network(progress: Progress = no_progress) -> PromptNetwork | None:
    """The network, if its weights are installed. The first time, a worker converts them to ONNX."""
    if (weights := installed_weights(PROMPT_WEIGHTS)) is None:
        return None
    folder = user_cache_path("segladder", False, ensure_exists=True)
    paths = [folder / f"{PROMPT_WEIGHTS}-{half}-{_EXPORT_REVISION}.onnx" for half in ("encoder", "decoder")]
    with locked(
        folder / "converting.lock", "Another segladder is converting SAM 2.1. Try again.", wait_s=300
    ):
        contents = [path.read_bytes() if path.exists() else b"" for path in paths]
        if not all(map(checksum_matches, contents)):
            _convert(weights, paths, progress)
            contents = [path.read_bytes() for path in paths]
    return PromptNetwork(*contents)


def _convert(weights: Path, paths: list[Path], progress: Progress) -> None:
    worker = Worker()
    try:
        worker.call(
            "export_prompt_network",
            "cpu",
            weights,
            SIDE_PX,
            *paths,
            while_waiting=lambda: progress(0, 0, "Preparing SAM 2.1 for its first use"),
        )
    except WorkerLost as error:
        raise UserError(f"SAM 2.1 could not be converted: {error}. Free some memory.") from error
    finally:
        worker.kill()


def _oversize(masks: Region, body: Region) -> NDArray[np.float32]:
    """For each mask, 1 if it is most of the picture, and 1 more if it is much of the body."""
    share = masks.mean(axis=(1, 2))
    is_body = (masks[:, body].sum(axis=1) > _MOST_OF_A_BODY * body.sum()) & (share > _LEAST_BODY_OF_A_FRAME)
    return np.add(share > _MOST_OF_A_FRAME, is_body, dtype=np.float32)


def _frame_around(focus: Box, axis: int, scan: ShownScan) -> Box:
    """A square of the slice around a structure, moved and cut to lie within the scan."""
    spacing_mm = np.delete(scan.spacing_mm, axis)
    side_mm = max(_FRAME_SIZES * _size_mm(focus, axis, scan), _LEAST_FRAME_VOXELS * spacing_mm.min())
    sides = []
    for each, (side, mm, length) in enumerate(zip(focus, scan.spacing_mm, scan.grey.shape, strict=True)):
        count = 1 if each == axis else min(math.ceil(side_mm / mm), length)
        start = min(max((side.start + side.stop - count) // 2, 0), length - count)
        sides.append(slice(start, start + count))
    return tuple(sides)


def _is_close_enough(frame: Box, question: SliceQuestion, scan: ShownScan) -> bool:
    """Whether a frame holds the structure, and shows it large enough."""
    if question.is_view or not encloses(frame, question.focus):
        return False
    sizes = _size_mm(frame, question.axis, scan) / _size_mm(question.focus, question.axis, scan)
    return sizes <= _MOST_FRAME_SIZES or max(shape_of(frame)) <= _SHARP_FRAME_VOXELS


def _size_mm(box: Box, axis: int, scan: ShownScan) -> float:
    return float(np.delete(np.multiply(shape_of(box), scan.spacing_mm), axis).max())


def _as_shown(plane: NDArray[Any]) -> NDArray[Any]:
    """A slice the way up that the viewer shows it; and back again."""
    return plane.T[::-1, ::-1]


def _thinned(frame: Box, most_px: int) -> Box:
    """The frame with steps, so that a huge picture costs no more than one of twice this size."""
    return tuple(slice(side.start, side.stop, max(1, (side.stop - side.start) // most_px)) for side in frame)


def _picture(scan: ShownScan, axis: int, frame: Box) -> NDArray[np.uint8]:
    planes = (_as_shown(plane[_thinned(frame, 2 * SIDE_PX)].squeeze(axis)) for plane in scan.planes)
    levels = np.dstack([scan.window.grey(resized(plane, (SIDE_PX, SIDE_PX))) for plane in planes])
    return np.ascontiguousarray(np.broadcast_to(levels, (SIDE_PX, SIDE_PX, 3)))


def _earlier_outline(question: SliceQuestion, frame: Box) -> NDArray[np.float32] | None:
    """The outline so far, as log-odds like SAM's own: rising with depth."""
    if question.drawn_in is None:
        return None
    drawn = _as_shown(question.drawn_in(_thinned(frame, 2 * _MASK_PX)).squeeze(question.axis))
    if not (drawn := resized(drawn, (_MASK_PX, _MASK_PX)) > 0.5).any():
        return None
    depths = signed_depth_mm(drawn, (1, 1))
    radius = math.sqrt(drawn.sum() / math.pi)
    return np.clip(15 * (depths - 0.5 * np.sign(depths)) / radius, -10, 8).astype(np.float32)
