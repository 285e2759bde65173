"""Reads an ONNX file, and refuses what is not a sound segladder model before anything in it is run."""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from engine.core import UserError
from engine.inference.card import METADATA_KEY, ModelCard
from engine.storage import checksum_matches

MAX_MODEL_BYTES = 1 << 30


def read_model_file(path: Path) -> tuple[ModelCard, bytes]:
    """The model's card, and the file's content."""

    def refusal(cause: str) -> UserError:
        return ModelCard.unreadable(cause, path)

    if not path.is_file():
        raise refusal("no such model file")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise refusal("is over 1 GB, larger than any segladder model")
    content = path.read_bytes()
    try:
        model = _onnx_schema().ModelProto.FromString(content)
    except DecodeError:
        model = None
    if model is None or not model.HasField("graph"):
        raise refusal("is damaged or not an ONNX model")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if METADATA_KEY not in metadata:
        raise refusal("is an ONNX model, but not one of segladder's")
    card = ModelCard.parse(metadata[METADATA_KEY], path)
    if _has_external_data_or_loop(model):
        raise refusal("refers to other files or holds loops, as no segladder model does")
    if not checksum_matches(content):
        raise UserError(
            "is damaged: it has changed since it was exported. Copy or export it again.", path=path
        )
    return card, content


@cache
def _onnx_schema() -> Any:
    """The onnx library's message classes alone: importing the whole package adds 0.4 s to `segment`."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    assert spec and spec.loader
    spec.loader.exec_module(schema := module_from_spec(spec))
    return schema


def _has_external_data_or_loop(message: Any) -> bool:
    """Whether any part keeps its data in another file, or is a loop, which might never end."""
    for field, value in message.ListFields():
        if field.name == "external_data" or (field.name == "g" and message.name == "body"):
            return True
        if field.message_type and any(
            map(_has_external_data_or_loop, [value] if hasattr(value, "ListFields") else value)
        ):
            return True
    return False
