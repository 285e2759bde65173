"""Which builds of torch and onnxruntime suit an NVIDIA card and its driver.

uv's own `--torch-backend auto` looks only at the driver, so it gives an old card a build without code for it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from engine.core import GraphicsCard


@dataclass(frozen=True, slots=True)
class CudaBuild:
    """A CUDA build of torch, and the onnxruntime that uses the same CUDA libraries."""

    name: str  # torch's own
    onnxruntime: str
    oldest_driver: int
    capabilities: tuple[float, float]  # from the first, and below the second

    def has_code_for(self, card: GraphicsCard) -> bool:
        return card.capability is None or self.capabilities[0] <= card.capability < self.capabilities[1]

    def runs_on_driver_of(self, card: GraphicsCard) -> bool:
        return int(card.driver.partition(".")[0]) >= self.oldest_driver


# The newest first. When torch's version changes, see `torch.cuda.PYTORCH_RELEASES_CODE_CC`.
CUDA_BUILDS = {
    build.name: build
    for build in (
        CudaBuild("cu130", "onnxruntime-gpu==1.32.0", 580, (7.5, math.inf)),
        CudaBuild("cu126", "onnxruntime-gpu==1.26.0", 528, (5.0, 10.0)),
    )
}


def suitable_build(cards: Sequence[GraphicsCard]) -> CudaBuild | None:
    """The build for the first card, or None if there is no card that any build can drive.

    If the driver is too old for them all, it is the one that will work once the driver is updated.
    """
    if not cards:
        return None
    for_card = [build for build in CUDA_BUILDS.values() if build.has_code_for(cards[0])]
    for_driver = [build for build in for_card if build.runs_on_driver_of(cards[0])]
    return next(iter(for_driver or for_card[::-1]), None)
