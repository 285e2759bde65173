"""The table of networks. A released entry and its class stay, so that stored weights can be exported."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from engine.studies.network_layouts import (
    CohortGeometry,
    NetworkLayout,
    plan_slice_network,
    plan_volume_network,
)


@dataclass(frozen=True, slots=True)
class Architecture:
    """One kind of network: how it is planned, built, trained and described."""

    methods_text: str  # how the report names it
    planner: Callable[[CohortGeometry], NetworkLayout]
    builder: str  # its `Segmenter` as "module:class", since only training workers import torch
    recipe: str  # whose training settings `--network` gives it
    # The modules that form a parameter group of their own: Muon leaves them to Adam.
    output_layers: tuple[str, ...] = ("head",)
    # Whether small islands are removed from an organ that is one connected component in every mask.
    removes_islands: bool = False
    takes_features: bool = False  # whether it can start from a pretrained encoder's


ARCHITECTURES = {
    "fast": Architecture(
        "a residual U-Net with planar convolutions",
        plan_volume_network,
        "engine.training.networks.fast:FastUNet",
        recipe="fast",
        removes_islands=True,
        takes_features=True,
    ),
    "ms-brain": Architecture(
        "a 2D U-Net on axial slices, after Narayana et al. (2020)",
        partial(plan_slice_network, widths=(64, 128, 256, 512, 1024), halvings=4, batch_norm=True),
        "engine.training.networks.ms_brain:MsBrainUNet",
        recipe="ms-brain",
    ),
    "prostate": Architecture(
        "a hybrid 3D/2D U-Net on slabs of axial slices, after Bardis et al. (2020)",
        # Its bottleneck spans exactly one patch.
        partial(plan_slice_network, widths=(4, 8, 16, 32, 32), halvings=5, context_slices=2, fixed_size=True),
        "engine.training.networks.prostate:ProstateUNet",
        recipe="prostate",
    ),
}
