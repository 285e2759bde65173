"""Runs a model over a queue of scans, and writes the masks and their volumes."""

import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.core import Cancelled, Notice, Progress, UserError, no_progress, parallel_map, texts
from engine.imaging import Mask, mask_format, mask_path, write_mask
from engine.importing import (
    LONE_CHANNEL,
    VOLUMES_FILE,
    CaseScans,
    ProposedCase,
    name_key,
    read_channels,
    read_volumes,
    write_volumes,
)
from engine.inference import Model, ModelCard
from engine.prediction.segment_queue import Queue, channel_mismatch
from engine.preprocessing import has_deepbet
from engine.storage import OutputWriter

# Larger scans fill every core on their own, and several at once would fill the memory.
_LARGE_SCAN_VOXELS = 4_000_000


@dataclass(frozen=True, slots=True)
class Segmented:
    """One segmented scan: its written mask, its volumes and any warnings."""

    case: ProposedCase
    path: Path
    voxels_by_label: dict[int, int]
    ml_by_label: dict[int, float]
    flags: tuple[Notice, ...]  # reasons to trust it less than the model's measured accuracy


def accuracy_text(card: ModelCard) -> str:
    """A model's measured Dice and its numbers of cases, as a sentence."""
    by_label = ", ".join(f"{label.name} {label.dice:.3f}" for label in card.labels if label.dice is not None)
    return (
        f"Dice {card.dice:.3f}{f' ({by_label})' if len(card.labels) > 1 else ''} on "
        f"{card.test_case_count} test cases, after training on {card.training_case_count}."
    )


def segment_scans(
    model: Model,
    queue: Queue,
    folder: Path,
    format: str = "nifti",
    on_outcome: Callable[[Segmented | Notice], None] = lambda outcome: None,
    progress: Progress = no_progress,
) -> list[Segmented | Notice]:
    """Segments each scan of the queue into the folder, and gives its result or why it failed.

    One bad scan never stops the rest. The table of volumes is written even if the queue is stopped.
    """
    earlier_rows = read_volumes(folder)
    writer = _writer(queue, folder, format, earlier_rows)
    _require_skull_stripper(model.card, queue, progress)
    outcomes: list[Segmented | Notice] = []
    written: dict[str, Segmented] = {}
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
            scans = read_for_model(case, queue, model.card)
            with one_large_at_a_time if scans.volumes[0].voxels.size > _LARGE_SCAN_VOXELS else nullcontext():
                written[case.id] = _segment(
                    model, case, scans, writer, mask_path(folder, case.id, format), format, report
                )
            return written[case.id]
        except UserError as error:
            return error.about(case.path, case.id)

    results = parallel_map(work, queue.cases, on_stop=stopped.set)
    try:
        for outcome in results:
            outcomes.append(outcome)
            on_outcome(outcome)
    finally:
        results.close()
        if written:
            write_volumes(
                writer, folder, earlier_rows | {id: _volume_rows(model.card, r) for id, r in written.items()}
            )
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


def _segment(
    model: Model,
    case: ProposedCase,
    scans: CaseScans,
    writer: OutputWriter,
    path: Path,
    format: str,
    progress: Progress,
) -> Segmented:
    card, first = model.card, scans.channels[0]
    flags = [*scans.warnings, *model.out_of_distribution(scans.volumes, first.modality)]
    if first.name != card.channels[0] and LONE_CHANNEL not in (first.name, card.channels[0]):
        flags.append(
            Notice(
                "other-channel", f"It seems to be {first.name}; the model was trained on {card.channels[0]}."
            )
        )
    volume = model.segment(scans.volumes, progress)
    labelled = volume.voxels[volume.voxels > 0]
    counts = {label.value: int((labelled == label.value).sum()) for label in card.labels}
    if not labelled.size:
        flags.append(Notice("empty-prediction", "The model found nothing in it."))
    names = {label.value: label.name for label in card.labels}
    colours = {label.value: label.colour for label in card.labels}
    mask, series = Mask(volume, names, colours), case.scans[0].source
    writer.write(path, partial(write_mask, mask, format=format, series=series, automatic=True))
    return Segmented(
        case, path, counts, {v: volume.grid.volume_ml(n) for v, n in counts.items()}, tuple(flags)
    )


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


def _writer(queue: Queue, folder: Path, format: str, earlier_ids: Collection[str]) -> OutputWriter:
    """The writer of the results. It may replace only earlier results: never a scan, nor anyone's mask."""
    table, masks = (
        folder / VOLUMES_FILE,
        {case.id: mask_path(folder, case.id, format) for case in queue.cases},
    )
    earlier = (
        [table, *(path for case_id, path in masks.items() if case_id in earlier_ids)] if earlier_ids else []
    )
    writer = OutputWriter([table, *masks.values()], replaceable=earlier, inputs=queue.source_paths)
    for case in queue.cases:
        if mask_format(format).needs_series and not case.scans[0].source.series_uid:
            raise UserError(
                f"is not DICOM, so {format} cannot refer to it. Choose another format.", path=case.path
            )
    return writer


def _volume_rows(card: ModelCard, result: Segmented) -> list[Sequence[object]]:
    voxels, ml, flags = result.voxels_by_label, result.ml_by_label, " ".join(texts(result.flags))
    return [
        (each.value, each.name, voxels[each.value], round(ml[each.value], 4), flags) for each in card.labels
    ]
