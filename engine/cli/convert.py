from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from engine.cli.output import note, print_json, print_table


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
    json: bool = False,
) -> None:
    """Convert a scan or mask to NIfTI, or a mask to .seg.nrrd, DICOM SEG or RTSTRUCT.

    Parameters
    ----------
    source
        A file, a DICOM series, a zip archive, or a folder with one file for each structure.
    out
        Its ending picks the format: .nii.gz, .nii, .seg.nrrd, .seg.dcm or .rtstruct.dcm.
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
    from engine.imaging.converting import convert_file

    result = convert_file(source, out, like, role, label_file, priority, volume)
    for warning in result.warnings:
        note(f"Warning: {warning}")
    grid = result.grid
    if json:
        facts = {"out": str(out), "shape": grid.shape_ijk, "spacing_mm": grid.spacing_ijk_mm}
        labels = {} if result.labels is None else {"labels": result.labels}
        print_json({**facts, "warnings": result.warnings, **labels})
        return
    shape = " x ".join(map(str, grid.shape_ijk))
    spacing = " x ".join(f"{size:.3g}" for size in grid.spacing_ijk_mm)
    print(
        f"Wrote {out}: a {'scan' if result.labels is None else 'mask'} of {shape} voxels, {spacing} mm each."
    )
    if result.labels:
        print_table(("Value", "Name"), result.labels.items())
