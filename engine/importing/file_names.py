"""File-name parsing: what the words in file names, folder names and series descriptions say."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# In the order that a new project gives its channels: the first is the grid that masks are kept on.
_CHANNEL_SPELLINGS = {
    "CT": "ct cect ncct cta",
    "FLAIR": "flair t2f t2flair",
    "T2": "t2 t2w t2wi",
    "T1": "t1 t1w t1wi t1n mprage spgr fspgr",
    "T1c": "t1c t1ce t1gd t1wce t1post cet1",
    "PD": "pd pdw",
    "T2star": "t2star t2starw",
    "SWI": "swi",
    "ADC": "adc",
    "DWI": "dwi hbv tracew",
    "PET": "pet suv",
}
CHANNELS = tuple(_CHANNEL_SPELLINGS)
MODALITY_BY_CHANNEL = {"CT": "CT", "PET": "PT"}
_CHANNEL_BY_WORD = {word: name for name, words in _CHANNEL_SPELLINGS.items() for word in words.split()}
_CONTRAST_WORDS = {"c", "ce", "gd", "gad", "gado", "post", "contrast", "km"}

_MASK_WORD = re.compile(
    r"(seg|segm|segmentation|mask|msk|label|labelmap|lbl|gt|groundtruth|truth|goldstandard|consensus"
    r"|annotation|anno|delineation|roi|contour|dseg|structure)s?"
)
_MASK_PHRASES = {("ground", "truth"), ("gold", "standard")}
_SCAN_WORD = re.compile(r"(image|img|imaging|scan|volume|vol|orig|dicom|dcm|mr|mri)s?")
# These name a mask beside a scan, but also whole data sets, so they count only as a name's last word.
_STRUCTURE_WORD = re.compile(r"(lesion|tumou?r|tissue|gtv[tnp]?|ctv|ptv|wmh|aseg|brainmask)s?")
_VISIT = re.compile(r"(study|visit|ses|session|time|timepoint|tp|exam)\W?\d*|baseline|follow\W?up\d*")
_WORD = re.compile(r"[^\W_]+")
_GLUED = re.compile(r"([^\W\d]+)(\d+)|(.*\d)([^\W\d]+)")

Key = tuple[str, ...]
FolderRole = Literal["scan", "mask"]
# Words that look like channels but are none in this cohort, each with its place in a name or `IN_FOLDER`.
FalseChannels = frozenset[tuple[int, str]]
IN_FOLDER = -1
OWN_CASES = -2  # in that place: a channel's folder whose scans are cases of their own, with their own masks


def key_of(text: str) -> Key:
    """A name's words and numbers: equal for names that differ only in letter case and punctuation."""
    return tuple(re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", text).casefold()))


@functools.lru_cache(maxsize=4096)
def name_key(text: str) -> str:
    """`key_of` as one string."""
    return "".join(key_of(text)) or text


def loose_key(text: str) -> Key:
    """A key that survives a spreadsheet, which turns 007 into 7, and 7 into 7.0."""
    words = key_of(re.sub(r"^(\d+)[.,]0+$", r"\1", text))
    return tuple(word.lstrip("0") or "0" if word.isdigit() else word for word in words)


@dataclass(frozen=True, slots=True)
class Name:
    """A file name taken apart. `case7_T1_reg_seg` is about `case7`, with the channel T1."""

    whole: str
    words: tuple[str, ...]  # in lower case
    says_mask: bool
    ends_in_mask: bool
    ends_in_structure: bool
    channel: str
    plain: str  # without the words for scan and mask
    rest: str  # without the channel too
    stem: str  # nor what follows the channel, unless that holds a number for the case
    trimmed: str  # without such words at its end only
    before_mask: str  # `plain` up to the word for mask, if only a number follows: `a` of `a_mask_2`


def parse_name(name: str, false_channels: FalseChannels = frozenset()) -> Name:
    spans = _word_spans(name)
    words = [name[start:end].casefold() for start, end in spans]
    masks = _mask_words(words)
    roles = masks | {index for index, word in enumerate(words) if _SCAN_WORD.fullmatch(word)}
    plain = [index for index in range(len(words)) if index not in roles]
    channel, found = _find_channel(["" if (i, words[i]) in false_channels else words[i] for i in plain])
    of_channel = [plain[index] for index in found]
    rest = [index for index in plain if index not in of_channel]
    after = [index for index in rest if of_channel and index > of_channel[0]]
    numbered = any(
        re.fullmatch(r"\d+|\D*\d\d+|(case|patient|pat|p|subject|sub|s)\d", words[i]) for i in after
    )

    def text(indices: Sequence[int]) -> str:
        parts = (name[spans[i - 1][1] if n else spans[i][0] : spans[i][1]] for n, i in enumerate(indices))
        sign = re.match(r"[+-](?![^_ ])", name[spans[indices[-1]][1] :]) if indices else None  # PSMA+
        return "".join(parts) + (sign[0] if sign else "")

    is_numbered_mask = len(words) - 2 in masks and words[-1].isdigit()

    return Name(
        whole=name,
        words=tuple(words),
        says_mask=bool(masks),
        ends_in_mask=len(words) - 1 in masks,
        ends_in_structure=bool(words and _STRUCTURE_WORD.fullmatch(words[-1])),
        channel=channel,
        plain=text(plain),
        rest=text(rest),
        stem=text(rest if numbered else [index for index in rest if index not in after]),
        trimmed="" if not rest else name if rest[-1] == len(words) - 1 else name[: spans[rest[-1]][1]],
        before_mask=text(plain[:-1]) if is_numbered_mask else "",
    )


def usual_spelling(channel: str) -> str:
    """A channel's usual name: `T1` for `t1w`. A name that is no known channel stays as it is."""
    name = parse_name(channel)
    return name.channel if name.channel and not name.rest else channel


def described_channel(description: str) -> str:
    """The channel that a DICOM series description names, or nothing."""
    text = re.sub(r"dark.?fluid", " flair ", description.casefold()).replace("t2*", "t2star ")
    words = _WORD.findall(re.sub(r"\bmpr\b|(?<=_)mpr(?=_)", "", text))
    found = {_CHANNEL_BY_WORD[word] for word in words if word in _CHANNEL_BY_WORD}
    found |= {"DWI"} if {"diff", "diffusion"} & set(words) else set()
    found |= {"ADC"} if "apparent" in words else set()
    if "T1" in found:  # a T1 FLAIR is a T1
        return "T1c" if _CONTRAST_WORDS & set(words) and "pre" not in words else "T1"
    order = ("ADC", "FLAIR", "T1c", "SWI", "T2star", "DWI", "T2", "PD")
    return next((name for name in order if name in found), "")


@functools.lru_cache(maxsize=4096)
def folder_role(name: str) -> tuple[FolderRole | None, str]:
    """Whether a folder is named for scans or masks, and its other words: `labelsTr` gives mask, tr."""
    spaced = re.sub(r"(?<=[a-z])(?=Masks?$)", " ", name)  # leftMask
    words = key_of(re.sub(r"(?i)(?<=s)(tr|ts|val|va)$", r" \1", spaced))
    masks = _mask_words(words)
    others = [
        word for index, word in enumerate(words) if index not in masks and not _SCAN_WORD.fullmatch(word)
    ]
    if len(others) == len(words) or any(word.isdigit() for word in words):
        return None, ""
    return "mask" if masks else "scan", " ".join(others)


def is_plainly_for_masks(folder_name: str) -> bool:
    """Whether a folder is named for masks alone.

    `labelsTr` and `masks` are; `liver_segmentation` may hold a whole cohort.
    """
    match = re.fullmatch(r"(.+s)(tr|ts|val|va)?", folder_name.casefold())
    return bool(match and any(_MASK_WORD.fullmatch(match[1].removesuffix(end)) for end in ("", "ts")))


def folder_channel(name: str) -> str:
    """The channel that a folder is named for, or nothing."""
    return _CHANNEL_BY_WORD.get(name.casefold(), "")


def is_visit(text: str) -> bool:
    """Whether it names a time point, such as `study1`, and so needs its patient's folder to name a case."""
    return bool(_VISIT.fullmatch(text.casefold().replace("_", "-")))


def _word_spans(name: str) -> list[tuple[int, int]]:
    """The start and end of each word. It also splits `img0001` and `case1seg`."""
    spans = []
    for word in _WORD.finditer(name):
        glued = _GLUED.fullmatch(word[0])
        letters = (glued[1] or glued[4]).casefold() if glued else ""
        if glued and (_MASK_WORD.fullmatch(letters) or _SCAN_WORD.fullmatch(letters)):
            cut = word.start() + len(glued[1] or glued[3])
            spans += [(word.start(), cut), (cut, word.end())]
        else:
            spans.append(word.span())
    return spans


def _mask_words(words: Sequence[str]) -> set[int]:
    found = {index for index, word in enumerate(words) if _MASK_WORD.fullmatch(word)}
    for index in range(len(words) - 1):
        if (words[index], words[index + 1]) in _MASK_PHRASES:
            found |= {index, index + 1}
    return found


def _find_channel(words: Sequence[str]) -> tuple[str, list[int]]:
    """The channel and the words that spell it. The last word counts first, as in `PD_012_T1`."""
    last = len(words) - 1
    if last > 0 and words[last] == "pt":
        return "PET", [last]
    found = [i for i, word in enumerate(words) if word in _CHANNEL_BY_WORD and words[i - 1 : i] != ["to"]]
    if not found:
        return "", []
    index = last if last in found else found[0]
    channel = _CHANNEL_BY_WORD[words[index]]
    neighbour = index - 1 if index - 1 in found else index + 1 if index + 1 in found else None
    if neighbour is not None and {channel, _CHANNEL_BY_WORD[words[neighbour]]} == {"T2", "FLAIR"}:
        return "FLAIR", sorted([index, neighbour])
    if channel == "T1" and index < last and words[index + 1] in _CONTRAST_WORDS:
        return "T1c", [index, index + 1]
    return channel, [index]
