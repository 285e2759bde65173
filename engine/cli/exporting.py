"""`segladder export-masks`, `export-nnunet`, `convert` and `preprocess`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from engine.cli.options import MaskFormatName, Overwrite
from engine.cli.output import note, print_json, print_problems, print_table, problems_json, terminal_progress
from engine.core import UserError

if TYPE_CHECKING:
    from engine.exporting import ExportResult
    from engine.project import Project


def export_masks_command(
    project: Path,
    out: Path,
    /,
    *,
    format: MaskFormatName | None = None,
    case: list[str] | None = None,
    dicom: list[Path] | None = None,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """Write each case's latest mask, on its scan's grid.

    Parameters
    ----------
    project
        The project's folder.
    out
        The folder for the masks.
    format
        By default NIfTI, and PNG for pictures. The DICOM formats refer to each case's own series.
    case
        Export only this case. May be given several times.
    dicom
        Where the DICOM series are now, if they have moved since the import.
    json
        Print one JSON object.
    """
    from engine.exporting import SeriesMoved, export_masks
    from engine.project import Project

    with terminal_progress() as progress:
        try:
            result = export_masks(Project.open(project), out, format, case, dicom or (), progress, overwrite)
        except SeriesMoved as error:
            raise UserError(f"{error} The option is --dicom FOLDER.") from None
    _report(result, out, json)


def export_nnunet_command(
    project: Path,
    out: Path,
    /,
    *,
    name: str | None = None,
    ladder: bool = False,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """Write the labelled cases, with their latest masks, as an nnU-Net dataset.

    Parameters
    ----------
    project
        The project's folder.
    out
        The dataset's folder, such as Dataset501_Hippocampus.
    name
        The study whose test cases are kept out of training. By default the latest, if there is one.
    ladder
        Write each of the study's runs as one of nnU-Net's folds. `import-results` reads the curve back.
    json
        Print one JSON object.
    """
    from engine.exporting import export_nnunet
    from engine.project import Project
    from engine.studies import Study

    opened = Project.open(project)
    if ladder:
        _export_ladder(opened, name, out, overwrite, json)
        return
    test_ids = Study.open(opened, name).record.split.every_test_case if name or Study.all(opened) else ()
    with terminal_progress() as progress:
        result = export_nnunet(opened, out, set(test_ids), progress, overwrite)
    _report(result, out, json)


def _export_ladder(project: "Project", name: str | None, out: Path, overwrite: bool, json: bool) -> None:
    from engine.workflows import export_nnunet_ladder

    with terminal_progress() as progress:
        export = export_nnunet_ladder(project, name, out, progress, overwrite)
    folds = [
        {"fold": number, "size": len(each.train), "repeat": each.repeat}
        for number, each in enumerate(export.folds)
    ]
    _report(export.result, out, json, folds=folds)
    if not json:
        print_table(["Fold", "Cases", "Repeat"], [list(each.values()) for each in folds])
        print(f"{export.instructions}\nRead the results back with `segladder import-results`.")


def _report(result: "ExportResult", out: Path, json: bool, **more: object) -> None:
    if json:
        print_json({"cases": result.written, "problems": problems_json(result.problems), **more})
    else:
        print(f"Wrote {len(result.written):,} to {out}.")
        print_problems(result.problems)
    if not result.written:
        raise UserError("no case could be exported. The problems listed say why.", path=out)


def convert(
    source: Path,
    out: Path,
    /,
    *,
    like: Path | None = None,
    role: Annotated[Literal["scan", "mask"] | None, Parameter(name="--as")] = None,
    label_file: Path | None = None,
    priority: tuple[str, ...] = (),
    volume: int = 1,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """Convert a scan or mask to NIfTI or PNG, or a mask to .seg.nrrd, DICOM SEG or RTSTRUCT.

    Parameters
    ----------
    source
        A file, a DICOM series, a zip archive, or a folder with one file for each structure.
    out
        Its ending picks the format: .nii.gz, .nii, .png, .seg.nrrd, .seg.dcm or .rtstruct.dcm.
    like
        The scan that the mask was drawn on. The result lies on its grid.
    role
        What the source is. With --like it is taken as a mask; otherwise its content decides.
    label_file
        An ITK-SNAP label file or Slicer colour table with the labels' names.
    priority
        A structure that wins where it overlaps others. Repeat it for several, the strongest first.
    volume
        Which volume of a 4D scan to write, counted from 1.
    json
        Print the result as JSON.
    """
    from engine.exporting import convert_file

    result = convert_file(source, out, like, role, label_file, priority, volume, overwrite)
    for warning in result.warnings:
        note(f"Warning: {warning}")
    grid = result.grid
    if json:
        spacing_mm = grid.spacing_ijk_mm if grid.calibrated else None
        summary = {"out": str(out), "shape": grid.shape_ijk, "spacing_mm": spacing_mm}
        labels = {} if result.labels is None else {"labels": result.labels}
        print_json({**summary, "warnings": list(map(str, result.warnings)), **labels})
        return
    spacing = f"{grid.spacing_text} each" if grid.calibrated else f"with {grid.spacing_text}"
    print(f"Wrote {out}: a {'scan' if result.labels is None else 'mask'} of {grid.shape_text}, {spacing}.")
    if result.labels:
        print_table(("Value", "Name"), result.labels.items())


def preprocess(
    project: Path,
    /,
    *,
    out: Path,
    recipe: Literal["fast", "ms-brain", "prostate"] = "ms-brain",
    skip_steps: str = "",
    cases: Path | None = None,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """Write the project's scans as a recipe preprocesses them.

    Parameters
    ----------
    project
        The project's folder.
    out
        The folder for the results: one folder a case, in the space of T2 or else of the first channel.
    recipe
        Whose preprocessing to apply. Only ms-brain registers and corrects scans.
    skip_steps
        Any of: registration,skull-stripping,bias-correction,normalisation,diffusion.
    cases
        A file of case ids, one a line. By default, every case that is not excluded.
    json
        Print one JSON object.
    """
    from engine.exporting import export_preprocessed
    from engine.preprocessing import parse_steps
    from engine.project import Project
    from engine.studies import load_recipe, read_case_list

    opened = Project.open(project)
    steps = load_recipe(recipe, skip_steps=parse_steps(skip_steps)).preprocessing.brain_steps
    snapshot = opened.snapshot()
    chosen = (
        list(map(snapshot.case, read_case_list(cases, list(snapshot.cases)))) if cases else snapshot.included
    )
    if steps is None:
        raise UserError(
            f"The {recipe} recipe only resizes and rescales scans, as each study's plan decides, so there is "
            "nothing to write. Choose --recipe ms-brain."
        )
    if not chosen:
        raise UserError("has no case to preprocess. Import some scans first.", path=project)
    with terminal_progress() as progress:
        written, failures = export_preprocessed(opened, chosen, steps, out, progress, overwrite)
    for case_id, cause in failures.items():
        note(f"{case_id}: {cause}")
    if json:
        problems = [{"id": case_id, "message": cause} for case_id, cause in failures.items()]
        print_json({"steps": steps, "cases": written, "problems": problems})
    elif written:
        print(f"Preprocessed {len(written):,}. The results are in {out}.")
    if failures:
        raise UserError(
            f"{len(failures):,} of {len(chosen):,} cases failed and are flagged, as listed above."
        )
