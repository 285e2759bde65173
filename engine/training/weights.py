"""Named tensors on disk."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from engine.errors import CHECK_REMEDY, UserError
from engine.storage import seals
from engine.storage.atomic import write_bytes
from engine.studies.plan import Plan
from engine.training.networks.base import Segmenter
from engine.training.networks.building import build_network


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, seals.sealed(save(plain, {seals.KEY: seals.BLANK})))


def load_tensors_into(tensors: Mapping[str, Tensor], path: Path) -> None:
    try:
        content = path.read_bytes()
        stored = load(content) if seals.is_intact(content) else {}
        for name, tensor in tensors.items():
            tensor.copy_(stored[name])
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise UserError(f"{path}: is damaged or missing. {CHECK_REMEDY}") from error


def load_network(plan: Plan, label_count: int, path: Path) -> Segmenter:
    network = build_network(plan, label_count)
    load_tensors_into(network.state_dict(), path)
    return network.eval()
