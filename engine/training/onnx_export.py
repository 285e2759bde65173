"""Writes a trained network and its card as one ONNX file."""

import io
import json
import warnings
from pathlib import Path

import onnx
import torch

from engine.inference import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, ModelCard
from engine.storage import CHECKSUM_PLACEHOLDER, with_checksum, write_bytes
from engine.studies import Plan
from engine.training.networks.encoder import SliceEncoder
from engine.training.networks.segmenter import WithEncoder
from engine.training.weights import load_network

_OPSET = 17


def write_model(plan: Plan, card: ModelCard, weights: Path, path: Path) -> None:
    segmenter = load_network(plan, len(card.labels), weights)
    encoder = plan.network.encoder
    network = WithEncoder(segmenter, SliceEncoder(encoder)).eval() if encoder else segmenter
    z, y, x = plan.tiling.patch_zyx
    example = torch.zeros(1, len(card.channels), z + 2 * plan.tiling.context_slices, y, x)
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The newer exporter takes nine times as long, and embeds local paths.
        torch.onnx.export(
            network,
            (example,),
            exported,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET,
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_axes={INPUT_NAME: {2: "z", 3: "y", 4: "x"}},
        )
    model = onnx.load_from_string(exported.getvalue())
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(card.labels) + 1
    checksum = json.dumps(CHECKSUM_PLACEHOLDER)
    onnx.helper.set_model_props(model, {METADATA_KEY: card.model_dump_json(), "seal": checksum})
    write_bytes(path, with_checksum(model.SerializeToString()))
