"""Commands that check a project's cohort and write it out."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engine.cli.output import print_json, print_problems, terminal_progress
from engine.errors import UserError

if TYPE_CHECKING:
    from engine.exchange.mask_export import ExportResult


def check_cohort(project: Path, /, *, json: bool = False) -> None:
    """List the cases that need a look: duplicates, odd labels, outlying spacing or volume and more.

    Parameters
    ----------
    project
        The project's folder.
    json
        Print one JSON object.
    """
    from engine.exchange import checks
    from engine.project.project import Project

    with terminal_progress() as progress:
        findings = checks.check_cohort(Project.open(project), progress)
    if json:
        print_json({"problems": [asdict(finding) for finding in findings]})
    else:
        print(
            "\n".join(f"{finding.case_id}: {finding.message}" for finding in findings)
            or "Nothing stands out."
        )


def export_masks(
    project: Path,
    out: Path,
    /,
    *,
    format: Literal["nifti", "seg.nrrd", "dicom-seg", "rtstruct"] = "nifti",
    case: list[str] | None = None,
    dicom: list[Path] | None = None,
    json: bool = False,
) -> None:
    """Write each case's latest mask, on its scan's grid.

    Parameters
    ----------
    project
        The project's folder.
    out
        The folder for the masks. No file in it is overwritten.
    format
        The two DICOM formats refer to the series that each case was imported from.
    case
        Export only this case. May be given several times.
    dicom
        Where the DICOM series are now, if they have moved since the import.
    json
        Print one JSON object.
    """
    from engine.exchange import mask_export
    from engine.project.project import Project

    with terminal_progress() as progress:
        try:
            result = mask_export.export_masks(Project.open(project), out, format, case, dicom or (), progress)
        except mask_export.SeriesMoved as error:
            raise UserError(f"{error} The option is --dicom FOLDER.") from None
    _report(result, out, json)


def export_nnunet(project: Path, out: Path, /, *, name: str | None = None, json: bool = False) -> None:
    """Write the labelled cases, with their latest masks, as an nnU-Net dataset.

    Parameters
    ----------
    project
        The project's folder.
    out
        A new or empty folder, such as Dataset501_Hippocampus.
    name
        The study whose test cases are kept out of training. By default the latest, if there is one.
    json
        Print one JSON object.
    """
    from engine.exchange import nnunet_export
    from engine.project.project import Project
    from engine.studies.study import Study

    opened = Project.open(project)
    test_ids = Study.open(opened, name).record.split.test if name or Study.all(opened) else ()
    with terminal_progress() as progress:
        result = nnunet_export.export_nnunet(opened, out, set(test_ids), progress)
    _report(result, out, json)


def _report(result: "ExportResult", out: Path, json: bool) -> None:
    if json:
        print_json({"cases": result.written, "problems": [asdict(problem) for problem in result.problems]})
    else:
        print(f"Wrote {len(result.written):,} to {out}.")
        print_problems(result.problems)
    if not result.written:
        raise UserError(f"{out}: no case could be exported. The problems listed say why.")
