"""Small cohorts on disk, and a model that thresholds."""

import json
import zlib

import nibabel as nib
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from engine.importing.discovery import propose
from engine.importing.importer import import_cohort
from engine.inference.card import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, ModelCard
from engine.project.project import Project
from engine.storage.checksums import CHECKSUM_PLACEHOLDER, with_checksum
from tests.engine.imaging.made_files import write_series

SHAPE = (12, 10, 8)
BLOCK = np.s_[2:6, 3:7, 2:5]  # 48 voxels
AFFINE = np.diag([1.0, 1.0, 2.0, 1.0])


def save(path, voxels, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(voxels, affine, dtype=voxels.dtype).to_filename(path)
    return path


def scan_voxels(seed):
    """Noise with a bright block."""
    voxels = np.random.default_rng(zlib.crc32(str(seed).encode())).integers(100, 200, SHAPE).astype(np.int16)
    voxels[BLOCK] += 1000
    return voxels


def mask_voxels(value=1, block=BLOCK):
    voxels = np.zeros(SHAPE, np.uint8)
    voxels[block] = value
    return voxels


def write_cohort(root, count=3, masks=True):
    """`images/caseN` and `labels/caseN`, each mask one voxel larger than the block, in a place of its own."""
    for number in range(count):
        save(root / "images" / f"case{number}.nii.gz", scan_voxels(number))
        if masks:
            mask = mask_voxels()
            mask[number % 12, number // 12 % 10, 7] = 1
            save(root / "labels" / f"case{number}.nii.gz", mask)
    return root


def write_dicom(folder, series=1, study="1.2.3", **values):
    """Of the patient Müller^Erika, P-4711, unless `values` say otherwise."""
    pixels = np.ascontiguousarray(scan_voxels(series).T)
    write_series(folder, pixels, series=series, StudyInstanceUID=study, **values)
    return folder


def imported(project_root, *paths, labels=None, **options):
    project = Project.open_or_create(project_root)
    proposal = propose(paths, project)
    proposal.label_names |= labels or {}
    return project, import_cohort(project, proposal, **options)


def write_model(path, channels=("image",)):
    """Labels as Block, with the value 3, whatever is over two standard deviations in the first channel."""
    weights = np.zeros((2, len(channels), 1, 1, 1), np.float32)
    weights[1, 0] = 10
    graph = helper.make_graph(
        [
            helper.make_node("Conv", [INPUT_NAME, "weights", "biases"], ["scores"]),
            helper.make_node("Softmax", ["scores"], [OUTPUT_NAME], axis=1),
        ],
        "threshold",
        [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, [1, len(channels), "z", "y", "x"])],
        [helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, [1, 2, "z", "y", "x"])],
        [
            numpy_helper.from_array(weights, "weights"),
            numpy_helper.from_array(np.float32([0, -20]), "biases"),
        ],
    )
    card = ModelCard(
        segladder_version="0",
        recipe="fast",
        channels=channels,
        labels=[{"value": 3, "name": "Block", "colour": "#ff0000", "dice": 0.875}],
        dice=0.875,
        training_case_count=20,
        test_case_count=5,
        preprocessing={"spacing_zyx_mm": (2, 1, 1), "windows_hu": [None] * len(channels)},
        tiling={"patch_zyx": (8, 16, 16), "multiple_zyx": (1, 1, 1)},
        training_range={
            "spacing_zyx_mm": [(2, 1, 1)] * 2,
            "extent_zyx_mm": [(16, 10, 12)] * 2,
            "channels": [{"modality": "MR", "is_hounsfield": False, "zero_share": (0, 0)}] * len(channels),
        },
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(
        model, {METADATA_KEY: card.model_dump_json(), "seal": json.dumps(CHECKSUM_PLACEHOLDER)}
    )
    path.write_bytes(with_checksum(model.SerializeToString()))
    return path
