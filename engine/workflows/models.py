"""Exports a study's model, with what its user must know about it."""

from dataclasses import replace
from pathlib import Path

from engine.core import Notice, UserError
from engine.runner import model_run, run_model
from engine.storage import OutputWriter
from engine.studies import Study
from engine.workflows.studies import validity_warnings


def export_model(
    study: Study, destination: Path, size: int | None = None, overwrite: bool = False
) -> list[Notice]:
    """Writes the model of one size, by default the largest, and gives `model_warnings`."""
    if destination.suffix.lower() != ".onnx":
        raise UserError("a model's file name must end in .onnx.", path=destination)
    run, result = model_run(study, size)
    origin = f"{study.record.created} {run.size}"
    writer = OutputWriter(destination.parent, [destination], origin, overwrite=overwrite)
    warnings = model_warnings(study)
    writer.write_bytes(destination, run_model(study, run, result).read_bytes())
    return warnings


def model_warnings(study: Study) -> list[Notice]:
    """How the study behind a model is outdated. Older training code does not outdate a model."""
    return validity_warnings(replace(study.validity(study.project.snapshot()), has_older_training=False))
