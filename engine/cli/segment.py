"""The `segment` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

from engine.cli.output import note, print_json, print_problems, terminal_progress
from engine.errors import Problem, UserError


def segment(
    model: Path,
    /,
    *sources: Path,
    out: Path,
    format: Literal["nifti", "seg.nrrd", "dicom-seg", "rtstruct"] = "nifti",
    json: bool = False,
) -> None:
    """Segment new scans with an exported model.

    Parameters
    ----------
    model
        A file made by `segladder export`.
    sources
        Anything that `import` takes. Masks among the scans are passed over.
    out
        The folder for the masks and volumes.csv.
    format
        The masks' format. The two DICOM formats need DICOM scans.
    json
        Print one JSON object.
    """
    from engine.exchange.discovery import propose
    from engine.exchange.segment_queue import plan_queue
    from engine.exchange.segmenting import Segmented, accuracy_text, segment_queue
    from engine.exchange.volume_table import VOLUMES_FILE
    from engine.inference.model import Model

    if not sources:
        raise UserError("Nothing to segment. Name a scan or a folder after the model.")
    opened = Model.open(model)
    with terminal_progress() as progress:
        channels = opened.card.channels
        queue = plan_queue(propose(sources, channels=channels, progress=progress), channels)
        print_problems([*queue.notes, *queue.refused])
        if not queue.cases:
            cause = "holds only masks, going by their names" if queue.mask_count and not queue.refused else ""
            raise UserError(f"{sources[0]}: {cause or 'has no scan that this model can segment'}.")
        if queue.mask_count:
            note(f"Passed over {queue.mask_count:,} of the files: by their names or folders, they are masks.")
        note(f"Measured accuracy: {accuracy_text(opened.card)} Running on the {opened.device}.")
        outcomes = segment_queue(opened, queue, out, format, progress=progress)
    results = [outcome for outcome in outcomes if isinstance(outcome, Segmented)]
    failures = [outcome for outcome in outcomes if isinstance(outcome, Problem)]
    print_problems([*(Problem(r.case.id, flag) for r in results for flag in r.flags), *failures])
    if json:
        cases = [
            {"id": r.case.id, "source": str(r.case.path), "mask": str(r.path)}
            | {"volumes_ml": r.ml_by_label, "flags": r.flags}
            for r in results
        ]
        problems = [asdict(problem) for problem in (*queue.notes, *queue.refused, *failures)]
        print_json({"cases": cases, "problems": problems, "device": opened.device})
    elif results:
        print(f"Segmented {len(results):,}. The masks and {VOLUMES_FILE} are in {out}.")
    if failed := len(queue.refused) + len(failures):
        raise UserError(
            f"{failed:,} of {failed + len(results):,} scans could not be segmented, as listed above."
        )
