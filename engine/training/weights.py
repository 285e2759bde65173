"""Named tensors on disk."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from engine.errors import UserError
from engine.storage.atomic import write_bytes
from engine.studies.plan import Plan
from engine.training.networks.base import Segmenter
from engine.training.networks.building import build_network


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    write_bytes(path, save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))


def load_tensors_into(tensors: Mapping[str, Tensor], path: Path) -> None:
    try:
        stored = load(path.read_bytes())
        for name, tensor in tensors.items():
            tensor.copy_(stored[name])
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise UserError(f"{path}: is damaged or missing. Delete its folder and resume the study.") from error


def load_network(plan: Plan, label_count: int, path: Path) -> Segmenter:
    network = build_network(plan, label_count)
    load_tensors_into(network.state_dict(), path)
    return network.eval()
