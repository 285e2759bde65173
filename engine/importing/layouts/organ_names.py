"""Asks what it means that cases are named for different organs, while their masks name no structure."""

from collections import defaultdict
from collections.abc import Collection

from engine.core import listed
from engine.imaging import label_values
from engine.importing.case_masks import sampled_masks
from engine.importing.file_names import key_of
from engine.importing.proposal import Entry, ImportProposal, Interpretation

_ORGAN_WORDS = (
    "adrenal aorta atrium bladder bone bowel brain brainstem breast cervix colon duodenum esophagus femur "
    "gallbladder heart hippocampus kidney liver lung mandible oesophagus ovary pancreas parotid prostate "
    "rectum spine spleen stomach thyroid tibia trachea uterus vertebra"
)
_ORGANS = frozenset(_ORGAN_WORDS.split())


def ask_of_organs_in_ids(proposal: ImportProposal, in_manifests: Collection[Entry]) -> None:
    """Asks whether the masks of `s1_liver` and `s3_spleen` hold one structure or two."""
    by_organ: dict[str, list[Entry]] = defaultdict(list)
    stated = set(in_manifests)
    for case in proposal.cases()[0]:
        organs = _ORGANS.intersection(
            word.removesuffix("s") if word[:-1] in _ORGANS else word for word in key_of(case.id)
        )
        if (
            len(organs) == len(case.masks) == 1
            and not case.masks[0].name
            and case.masks[0] not in stated
            and case.scans
        ):
            by_organ[min(organs)].append(case.masks[0])
    if len(by_organ) < 2 or proposal.label_names:
        return
    # A label map's values tell its structures apart already.
    held = [label_values(mask.volume.voxels) for own in by_organ.values() for mask in sampled_masks(own[:3])]
    if all(len(values) <= 1 for values in held) and len({value for values in held for value in values}) == 1:
        named = {entry: organ for organ, own in by_organ.items() for entry in own}
        proposal.ask(
            "organs-in-names",
            f"Cases are named for the {listed(by_organ)}, but their masks all hold the same value.",
            "structure",
            Interpretation(
                "Each mask outlines the organ in its name.",
                {e: {"name": organ} for e, organ in named.items()},
            ),
            Interpretation(
                "They all outline one structure, such as a tumour.", {e: {"name": ""} for e in named}
            ),
        )
