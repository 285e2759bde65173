"""Verifies a case's stored voxels against their checksums, and repairs them from originals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.core import UserError
from engine.imaging import Volume, write_nifti
from engine.project.digests import mask_digest_and_counts, scan_digest
from engine.project.records import Case, MaskVersion
from engine.project.store import ProjectStore
from engine.storage import replacing


def scan_is_intact(project: ProjectStore, case: Case, index: int) -> bool:
    try:
        found = scan_digest(project.load_channel(case, index))
    except UserError:
        return False
    return found == case.channel_digests[index]


def mask_is_intact(project: ProjectStore, case: Case, version: MaskVersion) -> bool:
    try:
        return mask_digest_and_counts(project.load_mask(case, version.number).voxels)[0] == version.digest
    except UserError:
        return False


def repair_scans(project: ProjectStore, case: Case, originals: Sequence[Volume]) -> bool:
    """Rewrites each damaged channel that is among `originals`. Returns whether there was any."""
    damaged = [index for index in range(len(case.channels)) if not scan_is_intact(project, case, index)]
    by_digest = {scan_digest(volume): volume for volume in originals} if damaged else {}
    repaired = False
    for index in damaged:
        if original := by_digest.get(case.channel_digests[index]):
            voxels = case.channels[index].grid.orientation.from_ras(original.to_ras().voxels)
            with replacing(project.scan_path(case.id, index)) as temporary:
                np.save(temporary, np.asfortranarray(voxels))
            repaired = True
    return repaired


def repair_masks(
    project: ProjectStore, case: Case, original: NDArray[np.unsignedinteger], digest: str
) -> bool:
    """Rewrites each damaged version that has this digest from `original`. Returns whether there was any."""
    damaged = [
        version
        for version in case.versions
        if version.digest == digest and not mask_is_intact(project, case, version)
    ]
    for version in damaged:
        write_nifti(Volume(original, case.grid), project.mask_path(case.id, version.number))
    return bool(damaged)
