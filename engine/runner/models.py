"""A study's model as an ONNX file."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from engine.core import UserError, no_progress
from engine.imaging import Grid
from engine.inference import (
    LEAST_MASKS,
    MaskGeometry,
    MeanImage,
    ModelCard,
    ModelLabel,
    UsualMasks,
    thumbnail,
)
from engine.runner.worker import Worker, WorkerLost
from engine.storage import checksum_matches
from engine.studies import Results, Run, RunResult, Study, pooled_results, prepare_cases

# The ranges have settled by then, and a larger pool costs no more to export.
_MOST_SUMMARISED_CASES = 64


def model_run(study: Study, size: int | None = None) -> tuple[Run, RunResult]:
    """The run that gives a study's model, and its scores: the first of a size, by default the largest.

    Taking the best repeat would select a model on the test set.
    """
    if trainer := study.record.trained_by:
        raise UserError(
            f"Study {study.name!r} was trained by {trainer}, which holds its models. Name another study."
        )
    if not (trained := model_runs(study, study.results())):
        raise UserError(f"Study {study.name!r} has no finished run yet. Let it run, or resume it.")
    sizes = sorted({run.size for run, _ in trained})
    if size is not None and size not in sizes:
        choices = ", ".join(map(str, sizes))
        raise UserError(f"Study {study.name!r} has no finished run of size {size}. Choose from: {choices}.")
    return next((run, result) for run, result in trained if run.size == (size or sizes[-1]))


def model_runs(study: Study, results: Results) -> list[tuple[Run, RunResult]]:
    """The runs that can give a model, by size.

    The run on all cases of a cross-validation has no test cases, so the largest size's scores stand for it.
    """
    trained = [(run, result) for run, result in results if not (result.failure or study.record.trained_by)]
    scores = [each for each in pooled_results(study, trained) if each.size == study.record.sizes[-1]]
    final = study.final_run
    if final and scores and (own := study.result_of(final)) and not own.failure:
        trained.append((final, scores[0].result))
    return trained


def study_model(study: Study, size: int | None = None) -> Path:
    """The model's file inside the study. The first call takes a few seconds, in a child process."""
    return run_model(study, *model_run(study, size))


def run_model(study: Study, run: Run, result: RunResult) -> Path:
    """The ONNX file of one run, exported first if it is missing or damaged."""
    path = run.folder / f"model-{run.scoring_key}.onnx"
    if not path.exists() or not checksum_matches(path.read_bytes()):
        if run.cleared_path.exists() and not run.weights_path.exists():
            raise UserError(f"The weights of size {run.size} have been cleared. Export the largest size.")
        worker = Worker()
        try:
            worker.call(
                "export_onnx",
                "cpu",
                study.record.plan,
                model_card(study, run, result),
                run.weights_path,
                path,
            )
        except WorkerLost as error:
            raise UserError(f"The model could not be exported: {error}. Try again.") from error
        finally:
            worker.kill()
    return path


def model_card(study: Study, run: Run, result: RunResult) -> ModelCard:
    """What an exported model carries: its channels, labels, accuracy and preprocessing."""
    record = study.record
    grids = _pool_grids(study)
    with suppress(UserError):  # a damaged case only leaves the summaries with fewer
        prepare_cases(study, grids.keys() & run.train_cases, no_progress)  # the cache may have been cleared
    usual_masks, mean_image = _pool_summaries(study, grids)
    return ModelCard(
        segladder_version=version("segladder"),
        recipe=record.recipe.name,
        channels=record.channels,
        labels=tuple(
            ModelLabel(
                value=label.value,
                name=label.name,
                colour=label.colour,
                dice=result.dice(index),
                includes=tuple(value for value in label.includes if value in record.label_values),
                is_union=label.is_union,
            )
            for index, label in enumerate(record.labels)
        ),
        dice=result.dice(),
        training_case_count=run.size,
        test_case_count=len(result.overlaps),
        preprocessing=record.plan.preprocessing,
        tiling=record.plan.tiling_after(run.steps),
        training_range=record.plan.training_range,
        calibrated=all(grid.calibrated for grid in grids.values()),
        usual_masks=usual_masks,
        mean_image=mean_image,
    )


def _pool_grids(study: Study) -> dict[str, Grid]:
    """The grids of some of the pool's cases that the project still has, in the order of training."""
    cases = islice(study.held_cases(study.record.orders[0]), _MOST_SUMMARISED_CASES)
    first = study.record.channels[0]
    return {case.id: each.grid for case in cases for each in case.channels if each.name == first}


def _pool_summaries(study: Study, grids: Mapping[str, Grid]) -> tuple[UsualMasks | None, MeanImage | None]:
    """What the quality flag compares a result with, from the pool's cases that have been prepared."""
    masks, thumbnails = [], []
    for case_id, grid in grids.items():
        prepared = study.prepared(case_id)
        if not prepared.is_intact():
            continue
        thumbnails.append(thumbnail(prepared.voxels()[:-1]))
        if not (prepared.has_unknown_voxels or prepared.undrawn_classes):
            masks.append(MaskGeometry.of(prepared.truth()[0], study.record.label_classes, grid))
    return (
        UsualMasks.of(masks) if len(masks) >= LEAST_MASKS else None,
        MeanImage.of(thumbnails) if len(thumbnails) >= LEAST_MASKS else None,
    )
