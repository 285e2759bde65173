"""Writes SAM 2.1's image encoder and prompt decoder as ONNX, so that prompts need no torch."""

import json
import logging
import os
import uuid
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from engine.storage import CHECKSUM_PLACEHOLDER, scratch_as_temp, with_checksum, write_bytes

_OPSET = 17
_IMAGENET_MEAN, _IMAGENET_SD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_FEATURES = ["fine", "middle", "coarse"]


class _ImageEncoder(nn.Module):
    """From 8-bit pixels [row, column, colour] to features at a quarter, an eighth and a sixteenth."""

    def __init__(self, sam: Any, side_px: int) -> None:
        super().__init__()
        self.sam = sam
        # Worked out once, not for each picture.
        positions = sam.vision_encoder.backbone._get_pos_embed((side_px // 4, side_px // 4)).detach()
        sam.vision_encoder.backbone._get_pos_embed = lambda _: positions

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scaled = (picture.float() - torch.tensor(_IMAGENET_MEAN)) / torch.tensor(_IMAGENET_SD)
        fine, middle, coarse = self.sam.vision_encoder(scaled.permute(2, 0, 1)[None]).fpn_hidden_states
        decoder = self.sam.mask_decoder
        coarse = coarse + self.sam.no_memory_embedding.view(1, -1, 1, 1)
        return decoder.conv_s0(fine), decoder.conv_s1(middle), coarse


class _PromptDecoder(nn.Module):
    """From features, points and an earlier answer to all four candidate masks, with their expected IoU."""

    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam = sam
        self.positions = sam.get_image_wide_positional_embeddings()
        sam.mask_decoder._dynamic_multimask_via_stability = lambda masks, qualities: (masks, qualities)

    def forward(
        self,
        fine: Tensor,
        middle: Tensor,
        coarse: Tensor,
        points: Tensor,
        kinds: Tensor,
        earlier: Tensor,
        has_earlier: Tensor,
    ) -> tuple[Tensor, Tensor]:
        prompts = self.sam.prompt_encoder
        sparse = prompts._embed_points(points[None, None], kinds[None, None], pad=True)
        dense = has_earlier * prompts.mask_embed(earlier[None, None])
        dense = dense + (1 - has_earlier) * prompts.no_mask_embed.weight.view(1, -1, 1, 1)
        masks, qualities, *_ = self.sam.mask_decoder(
            coarse, self.positions, sparse, dense, False, [fine, middle]
        )
        return masks[0, 0], qualities[0, 0]


def write_prompt_network(weights: Path, side_px: int, encoder_path: Path, decoder_path: Path) -> None:
    """Exports both halves for pictures of this size. The encoder's matrices become 8-bit, for speed."""
    os.environ |= {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}
    logging.disable(logging.WARNING)  # the quantiser gives advice
    # It also names a scratch file by uuid1, which opens a socket to read the network card's address.
    uuid.uuid1 = uuid.uuid4  # type: ignore[assignment]
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from transformers import Sam2Config, Sam2Model

    stored = json.loads(weights.with_name("config.json").read_text())
    stored["prompt_encoder_config"]["image_size"] = side_px
    parts = {name: stored[name] for name in ("vision_config", "prompt_encoder_config", "mask_decoder_config")}
    sam = (
        Sam2Model(Sam2Config.from_dict(parts | {"attn_implementation": "eager"})).eval().requires_grad_(False)
    )
    tensors = load_file(weights)  # those for video are left out
    sam.load_state_dict({name: tensors[name] for name in sam.state_dict()})
    encoder, picture = _ImageEncoder(sam, side_px), torch.zeros(side_px, side_px, 3, dtype=torch.uint8)
    prompt = {
        "points": torch.zeros(2, 2),
        "kinds": torch.ones(2, dtype=torch.int64),
        "earlier": torch.zeros(side_px // 4, side_px // 4),
        "has_earlier": torch.zeros(1),
    }
    with scratch_as_temp() as name, warnings.catch_warnings(action="ignore"):
        exact, quick = Path(name, "exact.onnx"), Path(name, "quick.onnx")
        features = dict(zip(_FEATURES, encoder(picture), strict=True))
        _export(_PromptDecoder(sam), features | prompt, ["masks", "qualities"], exact)
        _write_with_checksum(onnx.load(exact), decoder_path)
        _export(encoder, {"picture": picture}, _FEATURES, exact)
        # Seven bits of range, since processors without VNNI saturate on eight.
        quantize_dynamic(
            exact, quick, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
        )
        _write_with_checksum(onnx.load(quick), encoder_path)


def _export(network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], path: Path) -> None:
    torch.onnx.export(
        network.eval(),
        tuple(inputs.values()),
        path,
        dynamo=False,
        opset_version=_OPSET,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={name: {0: "count"} for name in inputs if name in ("points", "kinds")},
    )


def _write_with_checksum(model: onnx.ModelProto, path: Path) -> None:
    onnx.helper.set_model_props(model, {"seal": json.dumps(CHECKSUM_PLACEHOLDER)})
    write_bytes(path, with_checksum(model.SerializeToString()))
