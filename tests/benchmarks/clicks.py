"""Simulates a reader who clicks the middle of the largest error, five times a case.

python -m tests.benchmarks.clicks DATA WORK MODEL.onnx [--cohort prostate] [--start draft|image]

It runs on the cohort's fixed test cases, so the model must not have been trained on them. With
`--start image` there is no draft and no model: the first click begins the mask.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

from engine.assist.predictions import Predictor
from engine.editing.clicks import Correction, Stroke
from engine.editing.editor import MaskEditor
from engine.editing.edits import bounds, whole
from engine.project.project import Project
from tests.benchmarks.review_queue import read_case

CLICKS = 5


def dice(region, truth):
    return 2 * (region & truth).sum() / (region.sum() + truth.sum())


def click_on_largest_error(region, truth, spacing_mm):
    """The deepest voxel of the largest connected piece that is missed, or marked wrongly."""
    candidates = []
    for inside, wrong in ((True, truth & ~region), (False, region & ~truth)):
        components, _ = ndimage.label(wrong)
        sizes = np.bincount(components[wrong], minlength=1)
        candidates.append((sizes.max(), inside, components == sizes.argmax()))
    _, inside, piece = max(candidates, key=lambda candidate: candidate[0])
    box = bounds(piece)
    depth = ndimage.distance_transform_edt(np.pad(piece[box], 1), spacing_mm)
    voxel = np.add(np.unravel_index(depth.argmax(), depth.shape), [side.start - 1 for side in box])
    return Stroke(voxel[None], inside)


def simulate(scan, spacing_mm, truth, label, prediction):
    """Dice before and after each click, and each click's CPU seconds."""
    mask = prediction.labels if prediction else np.zeros(truth.shape, np.uint8)
    opinion = prediction and prediction.opinion_of(label)
    correction = Correction(
        MaskEditor(mask, {label: (mask == label).sum()}), label, scan, spacing_mm, opinion
    )
    regions, seconds = [mask == label], []
    for _ in range(CLICKS):
        stroke = click_on_largest_error(regions[-1], truth, spacing_mm)
        started_s = time.process_time()
        correction.add(stroke)
        seconds.append(time.process_time() - started_s)
        regions.append(correction.region_in(whole(truth.shape)))
    return [dice(region, truth) for region in regions], seconds


def summarise(outcomes):
    scores, seconds = map(np.array, zip(*outcomes, strict=True))
    means = scores.mean(axis=0)
    print(f"{len(scores)} structures; mean Dice by click:", " ".join(f"{mean:.3f}" for mean in means))
    removed = 1 - (1 - scores[:, -1]) / (1 - scores[:, 0])
    print(
        f"error removed: {1 - (1 - means[-1]) / (1 - means[0]):.0%} of the mean; by structure, mean "
        f"{removed.mean():.0%}, median {np.median(removed):.0%}, {removed.min():.0%} to {removed.max():.0%}"
    )
    print(
        f"CPU for a click: median {1000 * np.median(seconds):.0f} ms, longest {1000 * seconds.max():.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser()
    for name in ("data", "work", "model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--cohort", default="prostate")
    parser.add_argument("--start", choices=("draft", "image"), default="draft")
    asked = parser.parse_args()
    project = Project.open_or_create(asked.work / f"clicks-{asked.cohort}")
    predictor, outcomes = Predictor(project, asked.model), []
    for case_id in (asked.data / "splits" / f"{asked.cohort}-test.txt").read_text().split():
        if not project.has_case(case_id):
            ((channel, voxels),), mask = read_case(asked.data, asked.cohort, case_id)
            named = channel.model_copy(update={"name": predictor.model.card.channels[0]})
            project.add_case(case_id, case_id, [(named, voxels)], mask)
        case = project.case(case_id)
        scan, truth = project.load_channel(case, 0).to_ras(), project.load_mask(case).to_ras().voxels
        prediction = predictor.predict(case, "draft") if asked.start == "draft" else None
        for label in predictor.values:
            outcomes.append(
                simulate(scan.voxels, scan.grid.spacing_ijk_mm, truth == label, label, prediction)
            )
    summarise(outcomes)


if __name__ == "__main__":
    main()
