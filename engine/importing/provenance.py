"""What segladder recorded about a mask file when it wrote it, so that a draft comes back as a draft."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from engine.imaging import Mask, Source, format_of, mask_formats, mask_path, read_note, write_mask
from engine.importing.volume_table import read_volumes
from engine.project import Case, Label, LabelValue, is_unapproved_draft
from engine.storage import Frozen, Ledger, OutputWriter, StagedFile, file_stem


class Provenance(Frozen):
    """How far a mask file can be trusted, and how to read it. The defaults are a file's from elsewhere."""

    by_model: bool = False  # it began as a model's draft, and no one has approved it
    needs_approval: bool = False  # the same, for a prompt's
    flagged: bool = False
    drawn_structures: tuple[str, ...] | None = None  # by name, if not all were looked for
    regions: dict[str, tuple[LabelValue, ...]] = {}  # noqa: RUF012  # the mask values of each, by name
    exported_digest: str = ""  # of the mask version that it was when it left a project

    @classmethod
    def of_case(cls, case: Case, labels: Iterable[Label]) -> Self:
        """The provenance of a case's latest mask, among the project's labels."""
        labels, is_draft = list(labels), is_unapproved_draft(case)
        unknown = case.unknown_labels(labels)
        drawn = tuple(label.name for label in labels if not label.is_union and label.value not in unknown)
        return cls(
            by_model=is_draft and case.versions[-1].model_help == "draft",
            needs_approval=is_draft and case.needs_approval,
            flagged=case.state == "flagged",
            exported_digest=case.versions[-1].digest,
            drawn_structures=None if case.drawn_labels is None else drawn,
            regions={
                label.name: label.includes if label.is_union else label.values
                for label in labels
                if label.includes
            },
        )


def stage_mask(
    writer: OutputWriter, path: Path, mask: Mask, provenance: Provenance, format: str, series: Source | None
) -> StagedFile:
    """Stages a mask file. Its provenance goes into the file, and into the ledger since editors drop it."""
    note = json.dumps(provenance.model_dump(exclude_defaults=True))
    automatic = provenance.by_model or provenance.needs_approval
    save = partial(write_mask, replace(mask, note=note), format=format, series=series, automatic=automatic)
    return writer.stage(path, save, note)


def read_provenance(files: Mapping[Path, str]) -> dict[Path, Provenance]:
    """The provenance of the masks that segladder wrote among these files, which are names by path.

    One that was corrected elsewhere keeps it, just as a corrected draft in a project awaits approval.
    """
    ledger_of = cache(Ledger)

    @cache
    def segmented_stems(folder: Path) -> set[str]:
        return set(map(file_stem, read_volumes(folder)))

    def is_beside_its_result(file: Path, name: str) -> bool:
        """A table from before the ledger marks masks by name alone, and a scan may have that name too."""
        results = (mask_path(file.parent, name, format) for format in mask_formats())
        is_picture = (format := format_of(file)) is not None and format.holds_one_slice
        return is_picture or any(map(ledger_of(file.parent).history, results))

    found = {}
    for file, name in files.items():
        with suppress(OSError, ValidationError):  # an unreadable file is reported when its turn comes
            history = ledger_of(file.parent).history(file)
            if note := read_note(file) or (history[0].note if history else ""):
                found[file] = Provenance.model_validate_json(note)
            elif name in segmented_stems(file.parent) and not is_beside_its_result(file, name):
                found[file] = Provenance(by_model=True)
    return found
