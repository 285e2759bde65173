"""Candidate pairs of scans, from locality-sensitive hashing of their descriptors. The cost is linear."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.project.near_copies.fingerprints import DESCRIPTOR_LENGTH, WHOLE_DESCRIPTORS, Patches

_TABLES = 10
_HASH_BITS = 24
_BUCKET = 96
_BUCKETS_AT_ONCE = 256
_NEIGHBOURS = 3
_LEAST_SIMILARITY = 0.85
_MOST_VOTERS = 24
_MOST_CANDIDATES = 12  # of each scan


class AxisMapping(NamedTuple):
    """Where one thumbnail lies in another: along its axis n, x is at scale[n] * x + shift[n] of axes[n]."""

    axes: tuple[int, ...]
    scale: NDArray[np.float64]
    shift: NDArray[np.float64]


class CandidatePair(NamedTuple):
    """Two scans, by their places in the list, and the patches that they seem to share."""

    first: int
    second: int
    matches: NDArray[np.intp]  # [match, (first's patch, second's patch)], the most similar first

    def alignment(self, first: Patches, second: Patches) -> AxisMapping:
        """The alignment that most matches agree on."""
        own, other = self.matches[:_MOST_VOTERS].T
        axes = np.take_along_axis(second.axes[other], np.argsort(first.axes[own], axis=1), 1).astype(int)
        scale = np.take_along_axis(second.steps[other], axes, 1).astype(float) / first.steps[own]
        targets = np.take_along_axis(second.centres[other], axes, 1)
        shift = targets - scale * first.centres[own]
        misses = abs(scale[:, None] * first.centres[own] + shift[:, None] - targets) / abs(scale[:, None])
        reach = 1.5 + 0.15 * abs(first.centres[own][:, None] - first.centres[own])
        agrees = ((misses < reach) & (axes[:, None] == axes) & (scale[:, None] * scale > 0)).all(axis=2)
        best = int(np.argmax(agrees.sum(axis=1)))
        return AxisMapping(tuple(axes[best].tolist()), scale[best], shift[best])


def candidate_pairs(scans: Sequence[Patches], is_new: NDArray[np.bool_]) -> Iterator[CandidatePair]:
    """The likeliest pairs of which at least one scan is new, the likeliest first."""
    counts = [len(each.descriptors) for each in scans]
    owners, starts = np.repeat(np.arange(len(scans)), counts), np.cumsum([0, *counts])
    if not is_new[owners].any():
        return
    descriptors = np.concatenate([each.descriptors for each in scans])
    links, similarity = _neighbours(descriptors, owners, is_new[owners])
    first, second = owners[links.T]
    patches = links - np.column_stack([starts[first], starts[second]])
    # Chance matches have any relative pose, so only those of a pair's commonest pose are added up.
    axes, steps = (np.concatenate([getattr(each, name) for each in scans]) for name in ("axes", "steps"))
    own, other = links.T
    facing = np.take_along_axis(axes[other], np.argsort(axes[own], axis=1), 1)
    flipped = np.take_along_axis(steps[other], facing, 1) * steps[own] < 0
    keys = (first * len(scans) + second) * 216 + (2 * facing + flipped) @ (36, 6, 1)
    evidence = -np.log(1.01 - similarity) - 1.5
    evidence *= np.where(patches.max(axis=1) < WHOLE_DESCRIPTORS, 3, 1)
    order = np.lexsort((-evidence, keys))
    keys, group_starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    scores = np.add.reduceat(evidence[order], group_starts) if len(order) else np.zeros(0)
    offered = np.zeros(len(scans), int)
    likely = np.flatnonzero(scores > 1.5)
    for group in likely[np.argsort(-scores[likely], kind="stable")].tolist():
        pair = list(divmod(int(keys[group]) // 216, len(scans)))
        if offered[pair].min() < _MOST_CANDIDATES:
            offered[pair] += 1
            yield CandidatePair(pair[0], pair[1], patches[order[group_starts[group] :][: sizes[group]]])


def _neighbours(
    descriptors: NDArray[np.int8], owners: NDArray[np.intp], is_new: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Pairs [link, 2] of similar descriptors from different scans, the lower first, and their cosines."""
    random, count = np.random.default_rng(0), len(descriptors)
    keys, cosines = np.zeros(0, np.intp), np.zeros(0, np.float32)
    chunks = np.array_split(descriptors, count // 50_000 + 1)
    for _ in range(_TABLES):
        planes = random.standard_normal((DESCRIPTOR_LENGTH, _HASH_BITS), np.float32)
        middle = descriptors[:: count // 1000 + 1].mean(axis=0) @ planes
        codes = np.concatenate([(chunk @ planes > middle) @ (1 << np.arange(_HASH_BITS)) for chunk in chunks])
        order = np.lexsort((random.random(count), codes))
        buckets = np.resize(order, (-(-count // _BUCKET), _BUCKET))
        buckets = buckets[is_new[buckets].any(axis=1)]
        found_keys, found_cosines = [keys], [cosines]
        for members in np.array_split(buckets, len(buckets) // _BUCKETS_AT_ONCE + 1):
            vectors, scans = descriptors[members] / np.float32(127), owners[members]
            table = vectors @ vectors.transpose(0, 2, 1)
            table[scans[:, :, None] == scans[:, None]] = 0
            table, own = table.reshape(-1, _BUCKET), members.ravel()
            rows = np.flatnonzero(is_new[own])
            for _ in range(_NEIGHBOURS):
                columns = table[rows].argmax(axis=1)
                is_near = table[rows, columns] > _LEAST_SIMILARITY
                rows, columns = rows[is_near], columns[is_near]
                ends = own[rows], members[rows // _BUCKET, columns]
                found_keys.append(np.minimum(*ends) * count + np.maximum(*ends))
                found_cosines.append(table[rows, columns])
                table[rows, columns] = 0
        keys, firsts = np.unique(np.concatenate(found_keys), return_index=True)
        cosines = np.concatenate(found_cosines)[firsts]
    return np.column_stack(np.divmod(keys, count)), np.minimum(cosines, 1)
