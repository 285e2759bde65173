"""Polygons to pixels and back. A pixel is inside where its centre is, and nested polygons make holes."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Polygon = NDArray[np.float64]  # one row for each point, in the array's two indices

_CROSSINGS_AT_ONCE = 1 << 20


def fill_outlines(polygons: Sequence[Polygon], shape: tuple[int, int]) -> tuple[NDArray[np.bool_], bool]:
    """The pixels inside the polygons, and whether any of them cross.

    A polygon within another is a hole, and one within a hole is an island. Those that cross are joined.
    """
    depth, cross = np.zeros(shape, np.int32), False
    for polygon in sorted(polygons, key=_area, reverse=True):
        low, high = np.ceil([polygon.min(axis=0), polygon.max(axis=0)]).clip(0, shape).astype(int)
        if (high <= low).any():
            continue
        around, inside = (
            depth[tuple(map(slice, low, high))],
            fill_polygons([polygon - low], tuple(high - low)),
        )
        if (under := around[inside]).size:
            cross |= under.min() != under.max()
            around[inside] = np.maximum(under, under.min() + 1)
    return depth % 2 == 1, bool(cross)


def _area(polygon: Polygon) -> float:
    rows, columns = polygon.T
    return abs(float(rows @ np.roll(columns, 1) - columns @ np.roll(rows, 1))) / 2


def pixels_on_edges(polygons: Sequence[Polygon], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The pixels whose centres lie on polygons whose corners are pixel centres."""
    border = np.zeros(shape, bool)
    for start, end in zip(*(points.astype(int) for points in _edges(polygons)), strict=True):
        on_edge = np.linspace(start, end, math.gcd(*(end - start)) + 1).round().astype(int)
        border[tuple(on_edge.T)] = True
    return border


def _edges(polygons: Sequence[Polygon]) -> tuple[Polygon, Polygon]:
    return np.concatenate(polygons), np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])


def fill_polygons(polygons: Sequence[Polygon], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The pixels inside an odd number of the polygons."""
    starts, ends = _edges(polygons)
    # Both directions of an edge must give the same crossing, or a keyhole's channel would leave a line.
    rises = (starts[:, 0] < ends[:, 0])[:, np.newaxis]
    edges = np.hstack([np.where(rises, starts, ends), np.where(rises, ends, starts)])
    crossed = np.zeros((shape[0], shape[1] + 1), np.uint8)
    batch = max(1, _CROSSINGS_AT_ONCE // shape[0])
    for first in range(0, len(edges), batch):
        some = edges[first : first + batch]
        first_row, end_row = np.ceil(some[:, [0, 2]].T).clip(0, shape[0]).astype(np.intp)
        counts = end_row - first_row
        rows = np.arange(counts.sum()) + np.repeat(first_row - (counts.cumsum() - counts), counts)
        row_0, column_0, row_1, column_1 = np.repeat(some, counts, axis=0).T
        columns = column_0 + (rows - row_0) / (row_1 - row_0) * (column_1 - column_0)
        np.add.at(crossed, (rows, np.ceil(columns).clip(0, shape[1]).astype(np.intp)), 1)
    return (crossed.cumsum(axis=1, dtype=np.uint8)[:, :-1] & 1).view(bool)


def trace_polygons(inside: NDArray[np.bool_]) -> Iterator[Polygon]:
    """One polygon for each region, halfway between the pixel centres.

    Each hole is joined to its region by a channel of no width (DICOM's keyhole), which gives the same pixels
    whether a reader adds nested contours or subtracts them.
    """
    from skimage.measure import find_contours

    # Points in quarter pixels, each with its successor. A channel's two ends appear twice.
    points: list[tuple[int, int]] = []
    following: list[int] = []
    outlines: list[int] = []
    holes: list[int] = []
    for contour in find_contours(np.pad(inside, 1), 0.5, fully_connected="high", positive_orientation="high"):
        corners = np.rint(4 * (contour - 1)).astype(int)
        ring = np.stack([corners[:-1], (corners[:-1] + corners[1:]) // 2], axis=1).reshape(-1, 2)
        top = len(points) + int(np.lexsort(ring.T[::-1])[0])
        following += [*range(len(points) + 1, len(points) + len(ring)), len(points)]
        points += map(tuple, ring.tolist())
        row, column = points[top]
        (outlines if inside[(row + 2) // 4, column // 4] else holes).append(top)

    index_of = {point: index for index, point in enumerate(points)} if holes else {}
    for top in holes:
        # The channel runs between two rows of pixels, so it touches no pixel's centre.
        row, column = points[top]
        far_end = next(index_of[row, left] for left in range(column - 2, -3, -2) if (row, left) in index_of)
        points += [points[top], points[far_end]]
        following += [following[top], following[far_end]]
        following[far_end], following[top] = len(points) - 2, len(points) - 1

    for top in outlines:
        order = [top]
        while following[order[-1]] != top:
            order.append(following[order[-1]])
        polygon = np.array([points[index] for index in order])
        heading = np.sign(polygon - np.roll(polygon, 1, axis=0))
        yield polygon[(heading != np.roll(heading, -1, axis=0)).any(axis=1)] / 4
