import numpy as np
import pytest
import torch

from engine.inference.card import INPUT_NAME
from engine.inference.model import open_session
from engine.inference.tiling import Tiling
from engine.studies.training_settings import NetworkShape
from engine.training.networks.ms_brain import MsBrainUNet


@pytest.mark.filterwarnings("ignore")
def test_decoding_only_the_brains_box_changes_nothing_inside_it_even_once_exported(tmp_path):
    torch.manual_seed(0)
    shape = NetworkShape(widths=(4, 6, 8, 8), strides_zyx=((1, 2, 2),) * 3, decodes_brain_only=True)
    network = MsBrainUNet(2, 3, shape, Tiling(patch_zyx=(1, 16, 16), multiple_zyx=(1, 8, 8))).eval()
    path = tmp_path / "model.onnx"
    torch.onnx.export(
        network,
        (torch.zeros(1, 2, 1, 16, 16),),
        path,
        dynamo=False,
        opset_version=17,
        input_names=[INPUT_NAME],
        dynamic_axes={INPUT_NAME: {2: "z", 3: "y", 4: "x"}},
    )
    session = open_session(path.read_bytes(), path)
    for top, bottom, left, right in [(31, 50, 42, 71), (0, 9, 90, 112), (60, 61, 5, 6), (0, 96, 0, 112)]:
        image = torch.zeros(1, 2, 1, 96, 112)  # padding
        image[..., 2:-2, 3:-3] = -4  # stripped
        image[..., top:bottom, left:right] = torch.rand(2, 1, bottom - top, right - left) + 0.1
        box = (..., slice(max(0, top - 4), bottom + 4), slice(max(0, left - 4), right + 4))
        expected = torch.zeros(1, 3, 1, 96, 112)
        expected[:, 0] = 1
        with torch.no_grad():
            expected[box] = network.logits(image).softmax(dim=1)[box]
            np.testing.assert_allclose(network(image), expected, atol=1e-6)
        np.testing.assert_allclose(session.run(None, {INPUT_NAME: image.numpy()})[0], expected, atol=1e-6)
