"""The frozen, pretrained encoder: DINOv2 (Oquab et al. 2024), applied to whole axial slices."""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.core import UserError
from engine.studies import Encoder
from engine.weights import installed_weights

TOKEN_WIDTH = 384
_TOKEN_PX = 14
_COLOURS = 3


def feature_count(channels: int, encoder: Encoder) -> int:
    """The length of one token's features: the layers' outputs, for each three channels of the scan."""
    return TOKEN_WIDTH * len(encoder.layers) * math.ceil(channels / _COLOURS)


class SliceEncoder(nn.Module):
    """Slices [slice, channel, y, x] to features [slice, row, column, feature]. A blank slice gives zeros."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self._encoder = encoder
        self.transformer = _transformer(encoder.name)

    def forward(self, slices: Tensor, quarter_turns: int = 0) -> Tensor:
        """`quarter_turns` says how the slices have been turned, which may swap their height and width."""
        rows, columns = self._encoder.tokens_yx[:: -1 if quarter_turns % 2 else 1]
        resized = _resized(slices, rows * _TOKEN_PX, columns * _TOKEN_PX)
        features = []
        for first in range(0, int(slices.shape[1]), _COLOURS):
            channels = [*range(first, int(slices.shape[1]))] * _COLOURS
            tokens = self.transformer.embeddings(resized[:, channels[:_COLOURS]])
            for number, layer in enumerate(self.transformer.encoder.layer[: max(self._encoder.layers)], 1):
                tokens = layer(tokens)
                if number in self._encoder.layers:
                    features.append(functional.layer_norm(tokens[:, 1:].float(), [TOKEN_WIDTH]))
        has_content = (slices.abs().amax(dim=(1, 2, 3)) > 0).float()
        joined = torch.cat(features, dim=2) * has_content[:, None, None]
        return joined.reshape(-1, rows, columns, int(joined.shape[2]))


def encoded_slices(window: Tensor, step: int) -> Tensor:
    """The slices [slice, channel, y, x] that the encoder reads of a window [1, channel, z, y, x]."""
    return window[0, :, step // 2 :: step].transpose(0, 1)


def _resized(slices: Tensor, height: int, width: int) -> Tensor:
    """Bicubic resizing as two matrix products, since onnxruntime's own takes a tenth of a prediction."""

    def weights(old: int, new: int) -> Tensor:
        places = torch.arange(old, device=slices.device)
        identity = (places[:, None] == places).float()
        return functional.interpolate(identity[None, None], (new, identity.shape[1]), mode="bicubic")[0, 0]

    with torch.autocast(slices.device.type, enabled=False):
        return weights(slices.shape[2], height) @ slices @ weights(slices.shape[3], width).T


@cache
def _transformer(name: str) -> Any:
    if (path := installed_weights(name)) is None:
        raise UserError(
            f"This study starts from the pretrained weights {name}, which are not on the machine that trains "
            "it. Run `segladder weights fetch` or `segladder weights add FOLDER` there.",
            code="weights-missing",
        )
    from transformers import Dinov2Model, logging  # seconds to import

    logging.disable_progress_bar()
    return Dinov2Model.from_pretrained(path.parent, local_files_only=True).eval().requires_grad_(False)
