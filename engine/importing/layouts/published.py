"""Public data sets whose files cannot be told apart by general rules, each known by its exact names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engine.importing.layouts.files import Found, left_out
from engine.importing.proposal import Entry


@dataclass(frozen=True, slots=True)
class _Convention:
    """What to do with the files whose paths, without extensions, end as `pattern` does."""

    pattern: str
    read_as: str = ""  # what that ending is paired as
    left_out: str = ""  # or why the file is not used
    only_with: str = ""  # a pattern that some file of the cohort must match


_SMIR = r"(?:/(?:VSD|SMIR)\.[^/]+)?/(?:VSD|SMIR)\.[^/]+\.O\."
_SEQUENCE = "it is the whole sequence, and its labelled frames are files of their own"
_PICAI_EXPERT = r"/csPCa_lesion_delineations/human_expert/(?:resampled|Pooch25)/(\d{5}_\d{7})"
_CONVENTIONS = (
    # BraTS to 2016 and ISLES to 2018: a folder for each file, and OT for the mask.
    _Convention(_SMIR + r"(?:MR|CT)_4DPWI\.\d+", left_out="it is the raw perfusion series"),
    _Convention(_SMIR + r"OT\.\d+", "/seg"),
    _Convention(_SMIR + r"(?:MR_|CT_)?(\w+)\.\d+", r"/\1"),
    # ACDC, M&Ms-2 and CAMUS
    _Convention(r"/patient\d{3}_4d", left_out=_SEQUENCE, only_with=r"/patient\d{3}_frame\d+"),
    _Convention(r"/\d{3}_[SL]A_CINE", left_out=_SEQUENCE, only_with=r"/\d{3}_SA_ED"),
    _Convention(r"_[24]CH_(half_)?sequence(_gt)?", left_out=_SEQUENCE, only_with=r"_[24]CH_ED"),
    # KiTS23
    _Convention(
        r"/case_\d{5}/instances/[^/]+",
        left_out="it is one reader's outline of one lesion, and the case has its finished mask",
        only_with=r"/case_\d{5}/segmentation",
    ),
    # autoPET
    _Convention(r"/(CT|PET)", left_out="the case has it resampled, as CTres and SUV", only_with="/CTres"),
    _Convention("/CTres", "/CT"),
    # PI-CAI
    _Convention(r"/\d{5}_\d{7}_(cor|sag)", left_out="it is the T2 in another plane", only_with="_t2w"),
    _Convention(_PICAI_EXPERT, r"/labels/\1"),
    _Convention(
        r"_delineations/.+/\d{5}_\d{7}",
        left_out="the experts' resampled lesion masks are used",
        only_with=_PICAI_EXPERT,
    ),
    # The WMH challenge
    _Convention(r"/\d+/(orig/\w+|pre/3DT1)", left_out="pre/ has the registered scans", only_with=r"/\d+/wmh"),
    _Convention(r"/(\d+)/pre/(FLAIR|T1)", r"/\1/\2", only_with=r"/\d+/wmh"),
    # CHAOS
    _Convention(r"/Ground/(liver_GT_\d+|IMG-\d+-\d+)", r"/masks/\1"),
    # DRIVE
    _Convention(r"/mask/\d\d_(training|test)_mask", left_out="it marks the field of view"),
    _Convention(r"/(training|test)/(\w{3}_manual)/(\d\d)_manual\d", r"/\1/masks/\2/\3_\1"),
    # PH2
    _Convention(r"/IMD\d{3}_(?:Dermoscopic_Image|lesion)/(IMD\d{3}(?:_lesion)?)", r"/\1"),
    _Convention(r"/IMD\d{3}_roi/[^/]+", left_out="it marks a colour within the lesion"),
    # ISIC
    _Convention(r"/ISIC_\d{7}_superpixels", left_out="it is a map of superpixels"),
)


def as_published(found: Sequence[Found]) -> tuple[list[Found], list[Entry]]:
    """The files, with an alias where a data set's own name would mislead, and those that are left out."""
    paths = [f"{each.folder.as_posix()}/{each.name}" for each in found]
    conventions = [
        (re.compile(f"(?:{each.pattern})$"), each)
        for each in _CONVENTIONS
        if not each.only_with or any(map(re.compile(f"(?:{each.only_with})$").search, paths))
    ]
    kept, skipped = [], []
    for each, path in zip(found, paths, strict=True):
        pattern, convention = next(((p, c) for p, c in conventions if p.search(path)), (None, None))
        if not pattern or not convention:
            kept.append(each)
        elif convention.left_out:
            skipped.append(left_out(each.source, convention.left_out))
        else:
            kept.append(replace(each, alias=Path(pattern.sub(convention.read_as, path))))
    return kept, skipped
