"""A project whose study has a model without training: two thresholds that find the blobs."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from engine.assist.leakage_guard import reserved_for_testing
from engine.inference.card import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, ModelCard
from engine.storage.atomic import write_bytes
from engine.storage.checksums import CHECKSUM_PLACEHOLDER, with_checksum
from tests.cohorts import add_blob, blob_case
from tests.engine.report.made_studies import made_project, made_study

UNLABELLED = [f"case{number}" for number in range(40, 52)]


def threshold_model(record):
    """Gland above 0.65 standard deviations and Core above 2.7: halfway between the blobs' three levels."""
    ends = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, count, "z", "y", "x"])
        for name, count in ((INPUT_NAME, 1), (OUTPUT_NAME, 3))
    ]
    graph = helper.make_graph(
        [
            helper.make_node("Conv", [INPUT_NAME, "weights", "biases"], ["scores"]),
            helper.make_node("Softmax", ["scores"], [OUTPUT_NAME], axis=1),
        ],
        "thresholds",
        ends[:1],
        ends[1:],
        [
            numpy_helper.from_array(np.float32([0, 6, 12]).reshape(3, 1, 1, 1, 1), "weights"),
            numpy_helper.from_array(np.float32([0, -6 * 0.65, -6 * (0.65 + 2.7)]), "biases"),
        ],
    )
    card = ModelCard(
        segladder_version="0",
        recipe="fast",
        channels=record.channels,
        labels=[label.model_dump() | {"dice": 0.9} for label in record.labels],
        dice=0.9,
        training_case_count=32,
        test_case_count=4,
        preprocessing=record.plan.preprocessing,
        tiling=record.plan.tiling,
        training_range=record.plan.training_range,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    seal = json.dumps(CHECKSUM_PLACEHOLDER)
    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json(), "seal": seal})
    return with_checksum(model.SerializeToString())


def put_model(study, run):
    write_bytes(run.folder / f"model-{run.scoring_key}.onnx", threshold_model(study.record))


def modelled_project(folder):
    """36 labelled cases, of which the study tests on the last four, and 12 without a mask."""
    project = made_project(folder)
    for case in UNLABELLED:
        add_blob(project, int(case[4:]), labelled=False)
    study = made_study(project, repeats=1, target=0.89)
    for run in study.runs:
        put_model(study, run)
    return project


def free_and_reserved(project):
    """The cases without a mask that may have a draft, and those that may not."""
    reserved = reserved_for_testing(project, project.snapshot())
    return [case for case in UNLABELLED if case not in reserved], sorted(reserved & set(UNLABELLED))


def truth(case_id):
    return blob_case(int(case_id[4:]))[1]


def stored(project, case_id):
    return project.load_mask(project.case(case_id)).voxels


def put_mask(project, case_id, voxels, origin="edited"):
    return project.save_mask(case_id, voxels, origin, len(project.case(case_id).versions) or None)


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())
