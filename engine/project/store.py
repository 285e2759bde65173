"""A project's files: its cases' records, scans and mask versions."""

import getpass
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import UserError, damaged
from engine.imaging import MAX_LABEL, Grid, Labels, Volume, resample_scan
from engine.project.digests import mask_digest_and_counts, scan_digest
from engine.project.records import Case, Channel, Label, MaskVersion, Origin, ProjectInfo, default_colour
from engine.storage import folder_name, locked, read_intact, replacing

PROJECT_FILE = "project.json"
CASE_FILE = "case.json"


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


@dataclass(frozen=True, slots=True)
class ProjectStore:
    """Reads and writes a project's files.

    It holds no state: every call reads the folder, so windows and commands see each other's work.
    """

    root: Path

    @property
    def info(self) -> ProjectInfo:
        return ProjectInfo.read(self.root / PROJECT_FILE)

    def update_info(self, change: Callable[[ProjectInfo], ProjectInfo]) -> ProjectInfo:
        """Applies `change` to the project's record as it is on disk."""
        with self._writing():
            old = self.info
            new = change(old)
            if new != old:
                new.write(self.root / PROJECT_FILE)
        return new

    def put_labels(self, labels: Iterable[Label]) -> ProjectInfo:
        """Adds labels, replacing any with the same value."""
        return self.update_info(lambda info: _with_labels(info, [*info.labels, *labels]))

    def reserve_ignore_value(self, wanted: int = 255) -> int:
        """The value that marks what was not drawn. The first call settles it: `wanted`, if that is free."""

        def reserved(info: ProjectInfo) -> ProjectInfo:
            taken = info.taken_values
            candidates = (wanted, *range(255, 0, -1), *range(MAX_LABEL, 255, -1))
            free = info.ignore_value or next(value for value in candidates if value not in taken)
            return info.model_copy(update={"ignore_value": free})

        value = self.update_info(reserved).ignore_value
        assert value
        return value

    def case_folder(self, case_id: str) -> Path:
        return self.root / "cases" / folder_name(case_id)

    def has_case(self, case_id: str) -> bool:
        return (self.case_folder(case_id) / CASE_FILE).exists()

    def case(self, case_id: str) -> Case:
        if not self.has_case(case_id):
            raise UserError(f"has no case {case_id!r}. `segladder cases` lists them.", path=self.root)
        return read_case(self.case_folder(case_id) / CASE_FILE)

    def cases(self) -> list[Case]:
        """Every case, sorted by id. Damaged ones are left out, with a warning."""
        cases = read_intact(self.root.glob(f"cases/*/{CASE_FILE}"), read_case)
        return sorted(cases, key=lambda case: case.id)

    def add_case(
        self,
        case_id: str,
        patient: str,
        images: Sequence[tuple[Channel, NDArray[Any]]],
        mask: NDArray[np.unsignedinteger] | None = None,
        origin: Origin = "imported",
        **details: Any,
    ) -> Case:
        """Stores a new case with its scans and any mask.

        The record is written last, so an interrupted import leaves no half case.
        """
        first_channel, first_voxels = images[0]
        case = Case(
            id=case_id,
            patient=patient,
            channels=tuple(channel for channel, _ in images),
            scan_digest=scan_digest(Volume(first_voxels, first_channel.grid)),
            further_digests=tuple(scan_digest(Volume(voxels, each.grid)) for each, voxels in images[1:]),
            **details,
        )
        with self._writing_case(case_id):
            if self.has_case(case_id):
                raise UserError(f"already has a case {case_id!r}. Rename the new one.", path=self.root)
            for index, (_, voxels) in enumerate(images):
                with replacing(self.scan_path(case_id, index)) as temporary:
                    np.save(temporary, np.asfortranarray(voxels))
            if mask is not None:
                case = self._with_new_version(case, mask, origin, name="")
            case.write(self.case_folder(case_id) / CASE_FILE)
        return case

    def update_case(self, case_id: str, change: Callable[[Case], Case]) -> Case:
        """Applies `change` to the record as it now is on disk."""
        with self._writing_case(case_id):
            case = change(self.case(case_id))
            case.write(self.case_folder(case_id) / CASE_FILE)
        return case

    def save_mask(
        self,
        case_id: str,
        voxels: NDArray[np.unsignedinteger],
        origin: Origin,
        parent: int | None,
        name: str = "",
    ) -> Case:
        """Adds a version. `parent` must be the latest one, so that no one's edit is overwritten."""

        def add_version(case: Case) -> Case:
            if parent != (case.mask.number if case.mask else None):
                raise UserError(
                    "its mask was changed elsewhere meanwhile. Open the case again.", case=case_id
                )
            case = self._with_new_version(case, voxels, origin, name)
            return _reopened(case) if origin == "edited" else case

        return self.update_case(case_id, add_version)

    def save_returned_masks(self, case_id: str, masks: Sequence[tuple[Labels, str]], origin: Origin) -> Case:
        """Adds a file from another editor, and any merge of it, as named versions: all of them or none.

        No one has seen a merge, so it needs approval.
        """

        def add_versions(case: Case) -> Case:
            for place, (voxels, name) in enumerate(masks):
                case = self._with_new_version(case, voxels, origin, name, from_file=place == 0)
            return _reopened(case).model_copy(
                update={"needs_approval": case.needs_approval or len(masks) > 1}
            )

        return self.update_case(case_id, add_versions)

    def load_channel(self, case: Case, index: int) -> Volume:
        """One channel's voxels, read-only and memory-mapped, on its own grid."""
        path = self.scan_path(case.id, index)
        try:
            voxels = np.asarray(np.lib.format.open_memmap(path, mode="r"))
        except Exception as error:  # NumPy's header parser raises half a dozen kinds
            raise damaged("is missing or damaged", path=path) from error
        return _on_grid(voxels, case.channels[index].grid, np.typecodes["AllInteger"] + "?efd", path)

    def load_channels(self, case: Case, names: Sequence[str], aligned: bool = False) -> list[Volume]:
        """The named channels, on their own grids or, if `aligned`, all on the first one's."""
        if missing := case.missing_channels(names):
            raise damaged(f"has no channel {missing[0]!r} any more", case=case.id)
        volumes = [self.load_channel(case, case.channel_names.index(name)) for name in names]
        return [resample_scan(volume, volumes[0].grid) for volume in volumes] if aligned else volumes

    def load_scan(self, case: Case) -> list[Volume]:
        """Every channel on the case's grid."""
        channels = (self.load_channel(case, index) for index in range(len(case.channels)))
        return [resample_scan(channel, case.grid) for channel in channels]

    def load_mask(self, case: Case, number: int | None = None) -> Volume:
        """A writable copy of a version, by default the latest; all background if there is none.

        Where it was not drawn it holds the project's `ignore_value`.
        """
        from engine.imaging import read_nifti

        if case.mask is None:
            return Volume(np.zeros(case.grid.shape_ijk, np.uint8, order="F"), case.grid)
        path = self.mask_path(case.id, number or case.mask.number)
        try:
            voxels = read_nifti(path).volumes[0].voxels
        except UserError as error:
            raise damaged("is missing or damaged", path=path) from error
        return _on_grid(np.require(voxels, requirements=["F", "W"]), case.grid, "BH", path)

    def mask_path(self, case_id: str, number: int) -> Path:
        return self.case_folder(case_id) / f"mask-{number:04}.nii.gz"

    def scan_path(self, case_id: str, index: int) -> Path:
        return self.case_folder(case_id) / f"scan-{index}.npy"

    def _with_new_version(
        self,
        case: Case,
        voxels: NDArray[np.unsignedinteger],
        origin: Origin,
        name: str,
        from_file: bool = False,
    ) -> Case:
        from engine.imaging import write_nifti

        if voxels.shape != case.grid.shape_ijk:
            raise ValueError(f"a mask of {voxels.shape} voxels on a scan of {case.grid.shape_ijk}")
        digest, counts = mask_digest_and_counts(voxels)
        info = self.info
        unknown_voxels = counts.pop(info.ignore_value or 0, 0)
        version = MaskVersion(
            number=len(case.versions) + 1,
            parent=case.mask.number if case.mask else None,
            origin=origin,
            author=current_user(),
            time=datetime.now(UTC),
            name=name,
            model_help=case.help_behind(origin, digest),
            digest=digest,
            voxels_by_label=counts,
            unknown_voxels=unknown_voxels,
            from_file=from_file,
        )
        write_nifti(Volume(voxels, case.grid), self.mask_path(case.id, version.number))
        unnamed = [
            Label(value=value, name=f"Label {value}", colour=default_colour(value)) for value in counts
        ]

        def with_its_labels(info: ProjectInfo) -> ProjectInfo:
            revived = [label for label in info.retired_labels if label.value in counts]
            return _with_labels(info, [*unnamed, *revived, *info.labels])

        if with_its_labels(info) != info:  # most masks bring no new label, and need not lock the project
            self.update_info(with_its_labels)
        return case.model_copy(update={"versions": (*case.versions, version)})

    def _writing(self) -> AbstractContextManager[None]:
        return locked(self.root / ".lock", f"{self.root}: another segladder is writing to it. Try again.")

    def _writing_case(self, case_id: str) -> AbstractContextManager[None]:
        busy = f"{case_id}: another segladder is writing to this case. Try again."
        return locked(self.case_folder(case_id) / ".lock", busy)


def read_case(path: Path, verify: bool = False) -> Case:
    """Reads a case's record, and checks that it lies in that case's folder."""
    case = Case.read(path, verify)
    if folder_name(case.id) != path.parent.name:
        raise damaged("is damaged (it belongs in another folder)", path=path)
    return case


def _reopened(case: Case) -> Case:
    """The case after an edit, which takes an approval back."""
    return case.model_copy(update={"state": "edited"}) if case.state in ("new", "approved") else case


def _on_grid(voxels: NDArray[Any], grid: Grid, type_codes: str, path: Path) -> Volume:
    if voxels.shape != grid.shape_ijk or voxels.dtype.char not in type_codes:
        raise damaged("is damaged (it does not match its case)", path=path)
    return Volume(voxels, grid)


def _with_labels(info: ProjectInfo, labels: Iterable[Label]) -> ProjectInfo:
    """The project's record with these labels. The last label with each value wins."""
    by_value = {label.value: label for label in labels}
    assert info.ignore_value not in by_value
    retired = tuple(label for label in info.retired_labels if label.value not in by_value)
    ordered = tuple(by_value[value] for value in sorted(by_value))
    return info.model_copy(update={"labels": ordered, "retired_labels": retired})
