"""Named tensors on disk."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from engine.core import damaged
from engine.storage import CHECKSUM_PLACEHOLDER, checksum_matches, with_checksum, write_bytes
from engine.studies import Plan
from engine.training.networks.segmenter import Segmenter, build_network


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, with_checksum(save(plain, CHECKSUM_PLACEHOLDER)))


def load_tensors(path: Path) -> dict[str, Tensor]:
    """Raises if the file is missing or damaged."""
    with suppress(OSError, SafetensorError):
        if checksum_matches(content := path.read_bytes()):
            return load(content)
    raise damaged("is damaged or missing", path=path)


def load_tensors_into(tensors: Mapping[str, Tensor], path: Path) -> None:
    """Copies stored tensors into these, by name."""
    stored = load_tensors(path)
    try:
        for name, tensor in tensors.items():
            tensor.copy_(stored[name])
    except (KeyError, RuntimeError) as error:
        raise damaged("is damaged or missing", path=path) from error


def load_network(plan: Plan, label_count: int, path: Path) -> Segmenter:
    network = build_network(plan, label_count)
    load_tensors_into(network.state_dict(), path)
    return network.eval()
