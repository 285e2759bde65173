"""The `segment` command."""

from dataclasses import replace
from pathlib import Path

from engine.cli.options import MaskFormatName, Overwrite
from engine.cli.output import note, print_json, print_problems, problems_json, terminal_progress
from engine.core import Notice, UserError, texts


def segment(
    model: Path,
    /,
    *sources: Path,
    out: Path,
    format: MaskFormatName | None = None,
    overwrite: Overwrite = False,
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
        The masks' format: by default NIfTI, and PNG for pictures. The two DICOM formats need DICOM scans.
    json
        Print one JSON object.
    """
    from engine.importing import VOLUMES_FILE, propose
    from engine.inference import Model
    from engine.prediction import Segmented, accuracy_text, plan_queue, segment_scans, summary_text

    if not sources:
        raise UserError("Nothing to segment. Name a scan or a folder after the model.")
    opened = Model.open(model)
    with terminal_progress() as progress:
        channels = opened.card.channels
        queue = plan_queue(propose(sources, channels=channels, progress=progress), channels)
        print_problems([*queue.notes, *queue.refused])
        if not queue.cases:
            cause = "holds only masks, going by their names" if queue.mask_count and not queue.refused else ""
            raise UserError(f"{cause or 'has no scan that this model can segment'}.", path=sources[0])
        if queue.mask_count:
            note(f"Passed over {queue.mask_count:,} of the files: by their names or folders, they are masks.")
        note(f"Measured accuracy: {accuracy_text(opened.card)} Running on the {opened.device}.")
        print_problems(opened.device_notices())
        outcomes = segment_scans(opened, queue, out, format, progress=progress, overwrite=overwrite)
    results = [outcome for outcome in outcomes if isinstance(outcome, Segmented)]
    failures = [outcome for outcome in outcomes if isinstance(outcome, Notice)]
    print_problems([*(replace(flag, case=r.case.id) for r in results for flag in r.flags), *failures])
    if json:
        cases = [
            {"id": r.case.id, "source": str(r.case.path), "mask": str(r.path)}
            | {"volumes_ml": r.ml_by_label, "voxels": r.voxels_by_label, "quality": r.quality}
            | {"flags": texts(r.flags), "flag_codes": [flag.code for flag in r.flags]}
            for r in results
        ]
        problems = problems_json([*queue.notes, *queue.refused, *failures])
        print_json({"cases": cases, "problems": problems, "device": opened.device})
    elif results:
        print(f"{summary_text(outcomes)} The masks and {VOLUMES_FILE} are in {out}.")
    if failed := len(queue.refused) + len(failures):
        raise UserError(
            f"{failed:,} of {failed + len(results):,} scans could not be segmented, as listed above."
        )
