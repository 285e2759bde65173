"""A foreign, broken or hostile model is refused in words, and writes no mask."""

import json

import nibabel as nib
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from engine.storage.checksums import CHECKSUM_PLACEHOLDER, with_checksum
from tests.cohorts import blob_case
from tests.releases.stored import unpack


@pytest.fixture
def model(tmp_path):
    """With its checksum blank, for `refusal` to renew, as someone who changes a model on purpose can."""
    loaded = onnx.load(unpack(tmp_path).parent / "model.onnx")
    loaded.metadata_props[1].value = json.dumps(CHECKSUM_PLACEHOLDER)
    return loaded


@pytest.fixture
def refusal(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("T1", "T2"):
        nib.save(nib.Nifti1Image(blob_case(0)[0], np.diag([1, 1, 1.5, 1])), f"new_{name}.nii.gz")

    def segment(content):
        (tmp_path / "theirs.onnx").write_bytes(
            content if isinstance(content, bytes) else with_checksum(content.SerializeToString())
        )
        outcome = cli("segment", "theirs.onnx", "new_T1.nii.gz", "new_T2.nii.gz", "--out", "out")
        assert outcome.code == 2
        assert "theirs.onnx" in outcome.err
        assert not list(tmp_path.glob("out/*.nii.gz"))
        return outcome.err

    return segment


def end_with(model, operator, *constants, **attributes):
    model.graph.node[-1].output[0] = "before"
    names = [f"constant{index}" for index in range(len(constants))]
    model.graph.initializer.extend(map(numpy_helper.from_array, constants, names))
    model.graph.node.append(helper.make_node(operator, ["before", *names], ["probabilities"], **attributes))
    return model


def test_files_that_are_no_model(refusal, model):
    whole = model.SerializeToString()
    for content in (b"", b"PK\x03\x04 a checkpoint", b"\x80\x04location body", whole[: len(whole) // 2]):
        assert "damaged or not an ONNX model" in refusal(content)


def test_a_foreign_model(refusal, model):
    del model.metadata_props[:]
    assert "not one of segladder's" in refusal(model.SerializeToString())


def test_a_model_whose_checksum_was_removed(refusal, model):
    del model.metadata_props[1]
    assert "has changed since it was exported" in refusal(model.SerializeToString())


def test_one_changed_bit_in_the_weights(refusal, model, tmp_path):
    content = bytearray((tmp_path / "model.onnx").read_bytes())
    content[content.index(model.graph.initializer[0].raw_data) + 1] ^= 1
    assert "has changed since it was exported" in refusal(bytes(content))


def test_weights_in_another_file(refusal, model, tmp_path):
    onnx.save(
        model,
        tmp_path / "split.onnx",
        save_as_external_data=True,
        location="weights.bin",
        size_threshold=1000,
    )
    assert "refers to other files" in refusal((tmp_path / "split.onnx").read_bytes())


def test_a_loop(refusal, model):
    flag = helper.make_tensor_value_info("go", TensorProto.BOOL, [])
    assert "holds loops" in refusal(
        end_with(model, "Loop", body=helper.make_graph([], "forever", [flag], [flag]))
    )


def test_a_network_that_fails_when_run(refusal, model):
    assert "failed when run" in refusal(end_with(model, "Gather", np.array([10**6]), axis=2))


@pytest.mark.parametrize(
    ("operator", "constant", "attributes"),
    [("Mul", np.float32("nan"), {}), ("Mul", np.float32(-3), {}), ("Gather", np.array([0]), {"axis": 2})],
)
def test_a_network_that_gives_something_else(refusal, model, operator, constant, attributes):
    assert "does not give probabilities" in refusal(
        end_with(model, operator, np.asarray(constant), **attributes)
    )


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("tiling", "patch_zyx", [8000] * 3),
        ("tiling", "multiple_zyx", [10**9, 1, 1]),
        ("tiling", "context_slices", -5),
        ("preprocessing", "spacing_zyx_mm", [1e-300] * 3),
        ("preprocessing", "slice_shape_yx", [10**6] * 2),
        ("preprocessing", "windows_hu", [[5, 5], None]),
    ],
)
def test_an_absurd_card(refusal, model, part, field, value):
    card = json.loads(model.metadata_props[0].value)
    card[part][field] = value
    model.metadata_props[0].value = json.dumps(card)
    assert f"is damaged ({part}" in refusal(model)


def test_a_newer_card(refusal, model):
    model.metadata_props[0].value = json.dumps({"format": 99})
    assert "newer segladder" in refusal(model)
