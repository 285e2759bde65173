"""Builds the network that a plan names."""

import torch
from torch import nn

from engine.studies import Plan
from engine.training.networks.base import Segmenter
from engine.training.networks.fast import FastUNet
from engine.training.networks.ms_brain import MsBrainUNet
from engine.training.networks.prostate import ProstateUNet


def build_network(plan: Plan, label_count: int) -> Segmenter:
    channels, classes = len(plan.preprocessing.windows_hu), label_count + 1
    match plan.training.network:
        case "fast":
            return FastUNet(channels, classes, plan.network)
        case "ms-brain":
            return MsBrainUNet(channels, classes, plan.network)
        case "prostate":
            return ProstateUNet(channels, classes, plan.network, plan.tiling)


def place(network: Segmenter, device: torch.device) -> Segmenter:
    """Moves it to the device, channels last, which is what fast convolutions want."""
    network.to(device)
    if device.type != "mps":
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d | nn.ConvTranspose3d):
                layout = torch.channels_last if layer.weight.ndim == 4 else torch.channels_last_3d
                layer.weight.data = layer.weight.data.contiguous(memory_format=layout)
    return network
