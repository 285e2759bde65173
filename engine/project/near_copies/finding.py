"""The near copies among a project's scans. Each scan is fingerprinted and looked up once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from engine.core import Progress, UserError, no_progress
from engine.project.cache import CachedRecord
from engine.project.near_copies.fingerprints import Patches, ScanFingerprint
from engine.project.near_copies.index import candidate_pairs
from engine.project.near_copies.thumbnails import Image
from engine.project.near_copies.verification import is_near_copy
from engine.project.records import Case
from engine.project.store import ProjectStore
from engine.storage import replacing

_FINGERPRINT_FILE = "fingerprint.npz"
# A scan's candidates come likeliest first, so after this many wrong ones the rest are not tried.
_MOST_FAILURES = 3


class _NearCopies(CachedRecord):
    """The scans that have been compared with each other, and the pairs found, by scan digest.

    A change to fingerprints or to their comparison raises its `format`.
    """

    file_name = "near-copies.json"

    format: int = 2
    compared: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()


class Partition:
    """Disjoint sets of names, which are joined two at a time."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._parents: dict[str, str] = {}
        for pair in pairs:
            self.join(*pair)

    def join(self, first: str, second: str) -> None:
        self._parents[self.leader(first)] = self.leader(second)

    def leader(self, name: str) -> str:
        """The member that stands for this one's set."""
        while (above := self._parents.setdefault(name, name)) != name:
            self._parents[name], name = self._parents[above], above
        return name


def image_by_case(
    store: ProjectStore, cases: Sequence[Case], progress: Progress = no_progress
) -> dict[str, str]:
    """A key for each case's first channel, by case id. Copies, exact or altered, share theirs."""
    known = _NearCopies.load(store)
    images, compared = Partition(known.pairs), set(known.compared)
    by_digest = {case.scan_digest: case for case in cases}

    def patches_of(digests: Sequence[str]) -> Iterator[tuple[str, Patches]]:
        for done, digest in enumerate(digests):
            progress(done, len(digests), f"Looking for copies of {by_digest[digest].id}")
            with suppress(UserError):  # whoever needs a damaged scan says so
                yield digest, _fingerprint(store, by_digest[digest]).patches

    @lru_cache(128)
    def thumbnail(digest: str) -> Image:
        return _fingerprint(store, by_digest[digest]).thumbnail.astype(np.float32)

    if new := dict(patches_of(sorted(by_digest.keys() - compared))):
        patches = new | dict(patches_of(sorted(by_digest.keys() & compared)))
        found = tuple(_join_near_copies(images, patches, compared, thumbnail, progress))
        _NearCopies(compared=tuple(sorted(patches)), pairs=known.pairs + found).save(store)
    return {case.id: images.leader(case.scan_digest) for case in cases}


def _join_near_copies(
    images: Partition,
    patches: dict[str, Patches],
    compared: set[str],
    thumbnail: Callable[[str], Image],
    progress: Progress,
) -> Iterator[tuple[str, str]]:
    """Verifies the index's candidates, and gives each pair that it joins."""
    digests = sorted(patches)
    is_new = np.array([digest not in compared for digest in digests])
    candidates = list(candidate_pairs([patches[digest] for digest in digests], is_new))
    failures: Counter[str] = Counter()
    for done, candidate in enumerate(candidates):
        first, second = pair = digests[candidate.first], digests[candidate.second]
        worth_trying = any(failures[each] < _MOST_FAILURES for each in pair if each not in compared)
        if worth_trying and images.leader(first) != images.leader(second):
            progress(done, len(candidates), "Comparing scans that look alike")
            alignment = candidate.alignment(patches[first], patches[second])
            if is_near_copy(thumbnail(first), thumbnail(second), alignment):
                images.join(first, second)
                yield pair
            else:
                failures.update(pair)


def _fingerprint(store: ProjectStore, case: Case) -> ScanFingerprint:
    """A case's fingerprint. It lies in the case's folder, so that it is removed with the scan."""
    path, stamp = store.case_folder(case.id) / _FINGERPRINT_FILE, f"{_NearCopies().format} {case.scan_digest}"
    # A missing or damaged archive raises half a dozen kinds.
    with suppress(Exception), path.open("rb") as file, np.load(file) as stored:
        if stored["stamp"] == stamp:
            return ScanFingerprint(stored["thumbnail"], Patches(*(stored[name] for name in Patches._fields)))
    made = ScanFingerprint.of(store.load_channel(case, 0))
    with suppress(UserError), replacing(path, durable=False) as temporary:
        np.savez(temporary, stamp=stamp, thumbnail=made.thumbnail, **made.patches._asdict())
    return made
