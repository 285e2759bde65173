"""Any scan or mask that can be read, written in another format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from engine.core import Notice, UserError
from engine.exporting.png_scans import fits_png, write_png
from engine.imaging import (
    Grid,
    Mask,
    Scan,
    Source,
    combine_structures,
    file_exists,
    find_sources,
    label_values,
    mask_formats,
    one_source,
    only_source,
    read_label_file,
    read_mask,
    read_scan,
    read_scan_or_mask,
    resample_scan,
    split_name,
    without_stray_pictures,
    write_nifti,
)
from engine.importing import Provenance, read_provenance, sources_digest, stage_mask
from engine.storage import OutputWriter

SourceRole = Literal["scan", "mask"]

_SCAN_FORMATS = ("nifti", "png")
_LABEL_FILE_SUFFIXES = (".label", ".ctbl")


@dataclass(frozen=True, slots=True)
class Converted:
    """What a conversion wrote: the grid, a mask's label names, and any warnings."""

    grid: Grid
    labels: dict[int, str] | None  # None for a scan
    warnings: tuple[Notice, ...]


def convert_file(
    path: Path,
    out: Path,
    like: Path | None = None,
    role: SourceRole | None = None,
    label_file: Path | None = None,
    priority: Sequence[str] = (),
    volume_number: int = 1,
    overwrite: bool = False,
) -> Converted:
    """Writes a scan or mask in the format that `out` ends in; with `like`, on that scan's grid."""
    format = _format_of(out)
    sources, problems = find_sources(path)
    sources = without_stray_pictures(sources)
    series = one_source(like) if like else None
    every_source = [*sources, series] if series else sources
    inputs = [file for source in every_source for file in (source.path, *source.files)]
    writer = OutputWriter(out.parent, [out], lambda _: sources_digest(every_source), inputs, overwrite)
    reference = read_scan(series).volumes[0].grid if series else None
    role = role or ("mask" if like or label_file or priority or format not in _SCAN_FORMATS else None)
    masks = [source for source in sources if source.role == "mask"]
    chosen = masks if role == "mask" and masks else sources

    if len(chosen) > 1 and role != "scan" and all(source.role != "scan" for source in chosen):
        warnings = list(problems)
        found: Scan | Mask = combine_structures(
            (_structure(s, reference, priority) for s in chosen), priority
        )
    else:
        source = only_source(path, chosen, problems)
        warnings = _pairing_warnings(source, series)
        label_file = label_file or _label_file_beside(source)
        if role == "scan":
            found = read_scan(source)
        else:
            found = (
                read_mask(source, reference, priority) if role or label_file else read_scan_or_mask(source)
            )

    if isinstance(found, Scan):
        if format not in _SCAN_FORMATS:
            raise UserError("this format holds masks only. End the name in .nii.gz.", path=out)
        return _write_scan(found, writer, out, reference, volume_number, warnings)
    if label_file:
        table = read_label_file(label_file)
        used = label_values(found.volume.voxels)
        found = replace(
            found,
            names=found.names | {value: table.names[value] for value in used if value in table.names},
            colours=found.colours | {value: table.colours[value] for value in used if value in table.colours},
        )
    known = {name.casefold() for name in found.names.values()}
    if unknown := [name for name in priority if name.strip().casefold() not in known]:
        raise UserError(
            f"has no structure named '{unknown[0]}'. It has: {', '.join(found.names.values())}.", path=path
        )
    writer.commit([stage_mask(writer, out, found, _provenance(chosen), format, series)])
    labels = {value: f"Label {value}" for value in label_values(found.volume.voxels)} | found.names
    return Converted(found.volume.grid, dict(sorted(labels.items())), (*warnings, *found.warnings))


def _format_of(out: Path) -> str:
    by_suffix = {suffix: name for name, each in mask_formats().items() for suffix in each.suffixes}
    if (format := by_suffix.get(split_name(out)[1])) is None:
        raise UserError(f"its ending names no format. End it in one of {', '.join(by_suffix)}.", path=out)
    return format


def _provenance(sources: Sequence[Source]) -> Provenance:
    """A converted mask is a draft, or flagged, if any of its sources is."""
    recorded = list(read_provenance({source.path: source.name for source in sources}).values())
    if recorded and len(sources) == 1:
        return recorded[0]
    return Provenance(
        by_model=any(each.by_model for each in recorded),
        needs_approval=any(each.needs_approval for each in recorded),
        flagged=any(each.flagged for each in recorded),
    )


def _structure(source: Source, like: Grid | None, priority: Sequence[str]) -> tuple[str, Mask]:
    mask = read_mask(source, like, priority)
    return next(iter(mask.names.values())) if len(mask.names) == 1 else source.name, mask


def _label_file_beside(source: Source) -> Path | None:
    candidates = (source.path.parent / f"{source.name}{suffix}" for suffix in _LABEL_FILE_SUFFIXES)
    return next(filter(file_exists, candidates), None) if source.role == "unknown" else None


def _pairing_warnings(source: Source, series: Source | None) -> list[Notice]:
    if series and source.patient_key and series.patient_key not in (None, source.patient_key):
        return [
            Notice("other-patient", "The two files name different patients. Check that they belong together.")
        ]
    if (
        series
        and source.frame_of_reference_uid
        and series.frame_of_reference_uid not in (None, source.frame_of_reference_uid)
    ):
        return [
            Notice(
                "other-frame-of-reference",
                "The two files have different frames of reference. Check that they line up.",
            )
        ]
    return []


def _write_scan(
    scan: Scan, writer: OutputWriter, out: Path, like: Grid | None, volume_number: int, warnings: list[Notice]
) -> Converted:
    count = len(scan.volumes)
    if not 1 <= volume_number <= count:
        raise UserError(f"The scan has no volume {volume_number}. Choose one from 1 to {count}.")
    is_png = _format_of(out) == "png"
    chosen = scan.volumes if is_png and scan.is_colour else scan.volumes[volume_number - 1 : volume_number]
    if count > len(chosen):
        warnings.append(
            Notice(
                "one-volume-written",
                f"The scan holds {count} volumes. Only volume {volume_number} was written; see --volume.",
            )
        )
    volumes = [resample_scan(volume, like) if like else volume for volume in chosen]
    if is_png and not fits_png(volumes):
        raise UserError(
            "a PNG holds one slice of whole numbers from 0 to 65,535, and this scan is not that. End the "
            "name in .nii.gz.",
            path=out,
        )
    writer.write(out, partial(write_png, volumes) if is_png else partial(write_nifti, volumes[0]))
    return Converted(volumes[0].grid, None, (*warnings, *scan.warnings))
