"""Runs a model over a queue of scans, and writes the masks and their volumes."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from engine.core import (
    Cancelled,
    Notice,
    Progress,
    UserError,
    cases_text,
    counted,
    no_progress,
    parallel_map,
    texts,
)
from engine.imaging import Grid, Mask, Volume, bounding_box, one_source, read_mask, renumbered
from engine.importing import LONE_CHANNEL, CaseScans, ProposedCase, label_key, name_key, read_channels
from engine.inference import UNMEASURED, Model, ModelCard
from engine.prediction.result_folder import ResultFolder
from engine.prediction.segment_queue import Queue, channel_mismatch
from engine.preprocessing import has_deepbet

# Larger scans fill every core on their own, and several at once would fill the memory.
_LARGE_SCAN_VOXELS = 4_000_000
KEPT_CORRECTION = "kept-correction"


@dataclass(frozen=True, slots=True)
class Segmented:
    """One segmented scan: its written mask, the size of each label, and its quality flag."""

    case: ProposedCase
    path: Path
    grid: Grid
    voxels_by_label: dict[int, int]  # a region's count takes in the labels that it includes
    labelled_voxels: int
    flags: tuple[Notice, ...]  # reasons to trust it less than the model's measured accuracy

    @property
    def quality(self) -> Literal["ok", "check", "corrected"]:
        if any(flag.code == KEPT_CORRECTION for flag in self.flags):
            return "corrected"
        return "check" if self.flags else "ok"

    @property
    def ml_by_label(self) -> dict[int, float | None]:
        """Each label's volume; None in a picture, or without a voxel size."""
        counts, grid = self.voxels_by_label, self.grid
        return {value: grid.volume_ml(count) if grid.has_volume else None for value, count in counts.items()}


def accuracy_text(card: ModelCard) -> str:
    """A model's measured Dice and its numbers of cases, as a sentence."""
    if card.dice is None:
        return f"none. It was trained on {cases_text(card.training_case_count)}, and {UNMEASURED}."
    by_label = ", ".join(f"{label.name} {label.dice:.3f}" for label in card.labels if label.dice is not None)
    return (
        f"Dice {card.dice:.3f}{f' ({by_label})' if len(card.labels) > 1 else ''} on "
        f"{card.test_case_count} test cases, after training on {card.training_case_count}."
    )


def summary_text(outcomes: Sequence[Segmented | Notice]) -> str:
    """How many scans were segmented, and how many of the results need a look."""
    counts = Counter(each.quality for each in outcomes if isinstance(each, Segmented))
    made, tried = counts["ok"] + counts["check"], len(outcomes) - counts["corrected"]
    sentences = [f"Segmented {made:,}{f' of {tried:,}' if made < tried else ''}."]
    if counts["check"]:
        sentences.append(f"Flagged {counts['check']:,} for checking.")
    if counts["corrected"]:
        sentences.append(f"Kept {counted(counts['corrected'], 'corrected mask')}.")
    return " ".join(sentences)


def segment_scans(
    model: Model,
    queue: Queue,
    folder: Path,
    format: str | None = None,
    on_outcome: Callable[[Segmented | Notice], None] = lambda outcome: None,
    progress: Progress = no_progress,
    overwrite: bool = False,
) -> list[Segmented | Notice]:
    """Segments each scan of the queue into the folder, and gives its result or why it failed.

    One bad scan never stops the rest, and a stopped queue keeps the results so far. Without a `format`, a
    picture's mask is a PNG and any other is NIfTI.
    """
    results = ResultFolder(folder, model, queue, format, overwrite)
    _require_skull_stripper(model.card, queue, progress)
    outcomes: list[Segmented | Notice] = []
    uncommitted: list[Segmented | Notice] = []
    one_large_at_a_time, stopped = threading.Lock(), threading.Event()

    def work(case: ProposedCase) -> Segmented | Notice:
        def report(done: int = 0, total: int = 1, activity: str = "") -> None:
            if stopped.is_set():
                raise Cancelled
            progress(
                100 * len(outcomes) + 99 * done // max(total, 1),
                100 * len(queue.cases),
                f"Segmenting {case.id}",
            )

        try:
            report()
            scans, path = read_for_model(case, queue, model.card), results.paths[case.id]
            if case.id in results.kept:
                return _corrected(model.card, case, path, scans.volumes[0].grid)
            with one_large_at_a_time if scans.volumes[0].voxels.size > _LARGE_SCAN_VOXELS else nullcontext():
                mask, flags = _predict(model, scans, queue.assumes_channel_order(case), report)
                results.stage(case, mask)
            return _measured(model.card, case, path, mask, flags)
        except UserError as error:
            return error.about(case.path, case.id)

    def commit() -> None:
        batch, uncommitted[:] = list(uncommitted), []
        done = [each for each in batch if isinstance(each, Segmented)]
        if done:
            results.commit({each.case.id: _volume_rows(model.card, each) for each in done})
        for outcome in batch:
            on_outcome(outcome)

    def commit_if_due() -> None:
        if results.is_commit_due:
            commit()

    made = parallel_map(work, queue.cases, while_waiting=commit_if_due, on_stop=stopped.set)
    with ExitStack() as ending:
        for step in (results.discard_staged, commit, made.close):
            ending.callback(step)
        for outcome in made:
            outcomes.append(outcome)
            uncommitted.append(outcome)
            commit_if_due()
    return outcomes


def read_for_model(case: ProposedCase, queue: Queue, card: ModelCard) -> CaseScans:
    """A case's scans. Raises unless they are the model's channels, in its order."""
    scans = read_channels(case, queue.proposal)
    own = [channel.name for channel in scans.channels]
    if len(own) != len(card.channels) or (
        len(own) > 1 and list(map(name_key, own)) != list(map(name_key, card.channels))
    ):
        raise UserError(channel_mismatch(own, card.channels))
    return scans


def _predict(
    model: Model, scans: CaseScans, order_is_assumed: bool, progress: Progress
) -> tuple[Mask, list[Notice]]:
    """The model's mask, and the reasons to doubt it."""
    card, first = model.card, scans.channels[0]
    flags = [*scans.warnings, *model.out_of_distribution(scans.volumes, first.modality)]
    if first.name != card.channels[0] and LONE_CHANNEL not in (first.name, card.channels[0]):
        flags.append(
            Notice(
                "other-channel", f"It seems to be {first.name}; the model was trained on {card.channels[0]}."
            )
        )
    volume, doubts = model.segment_with_flags(scans.volumes, progress, order_is_assumed)
    drawable = [label for label in card.labels if not label.is_union]
    names = {label.value: label.name for label in drawable}
    return Mask(volume, names, {label.value: label.colour for label in drawable}), [*flags, *doubts]


def _corrected(card: ModelCard, case: ProposedCase, path: Path, grid: Grid) -> Segmented:
    """An earlier result that someone has changed, measured as it is now."""
    text = "Its mask was changed after it was segmented, so it is kept. The sizes are those of that mask."
    mask = read_mask(one_source(path), grid)
    # Editors, and the DICOM formats, number the structures as they like.
    by_key = {label_key(label.name): label.value for label in card.labels}
    named = {value: by_key[key] for value, name in mask.names.items() if (key := label_key(name)) in by_key}
    voxels = renumbered(mask.volume.voxels, dict.fromkeys(named.values(), 0) | named)
    return _measured(card, case, path, Mask(Volume(voxels, grid)), [Notice(KEPT_CORRECTION, text)])


def _measured(card: ModelCard, case: ProposedCase, path: Path, mask: Mask, flags: list[Notice]) -> Segmented:
    used = mask.volume.voxels[bounding_box(mask.volume.voxels)]
    labelled = used[used > 0]
    counts = np.bincount(labelled, minlength=max(label.value for label in card.labels) + 1)
    by_label = {label.value: int(counts[list(label.values)].sum()) for label in card.labels}
    return Segmented(case, path, mask.volume.grid, by_label, labelled.size, tuple(flags))


def _require_skull_stripper(card: ModelCard, queue: Queue, progress: Progress) -> None:
    """Raises if deepbet is needed but missing. Only reading every scan can tell whether it is needed."""
    brain = card.preprocessing.brain
    if brain is None or "skull-stripping" not in brain.steps or has_deepbet():
        return
    from engine.preprocessing import Head

    for case in queue.cases:
        progress(0, 0, "Looking for skulls")
        try:
            head = Head(read_for_model(case, queue, card).volumes, brain)
        except UserError:  # it is reported when its turn comes
            continue
        head.require_deepbet_if_needed()


def _volume_rows(card: ModelCard, result: Segmented) -> list[Sequence[object]]:
    grid, flags = result.grid, " ".join(texts(result.flags))
    rows: list[Sequence[object]] = []
    for label in card.labels:
        count = result.voxels_by_label[label.value]
        size = {grid.size_unit: round(grid.size_of(count), 4)}
        rows.append((label.value, label.name, count, size.get("ml"), flags, result.quality, size.get("mm²")))
    return rows
