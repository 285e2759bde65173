"""Prompts on nine public cohorts, by a simulated reader whose boxes are off by up to 10% a side.

    python -m tests.benchmarks.prompts FOLDER [slices] [whole] [drafts] [--no-weights] [--pool]

The reader clicks the middle of the largest error. FOLDER keeps the projects, as for `cohorts`, whose studies
give the drafts. The cases are the fixed test cases; the weights in the code were fitted on `--pool` cases.
"""

import argparse
import random
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from engine.assist.model_choice import drafting_model
from engine.assist.prompt_network import open_prompt_network
from engine.assist.typed_prompts import scan_for_prompt
from engine.editing.editor import MaskEditor
from engine.editing.edits import bounds, slice_box, whole
from engine.editing.prompts.correction import Correction
from engine.editing.prompts.inputs import BoxPrompt, ShownScan, Stroke
from engine.editing.prompts.outline import LabelOutline
from engine.project.project import Project
from tests.benchmarks.cohorts import GOALS, imported

AXIAL = 2
SLOPPINESS = 0.1
# A ring's label, and the label in its middle, which a reader outlines first.
RINGS = {("infarct", 2): 1, ("blood-cells", 128): 255}
COMPACT = {"prostate": [1], "glioma": [1], "hippocampus": [1, 2], "infarct": [1], "head-neck-ct": [1, 3, 4]}


@dataclass
class Structure:
    project: Project
    case: object
    label: int
    labels: np.ndarray
    scan: ShownScan

    @property
    def truth(self):
        return self.labels == self.label


def structures(options, cohort, count, values=()):
    """One structure from each of some cases, taking the labels in turn."""
    root, test_list, _ = imported(options.folder, cohort)
    project, test_cases = Project.open(root), set(test_list.read_text().split())
    cases = [case for case in project.cases() if case.mask and (case.id in test_cases) != options.pool]
    random.Random(0).shuffle(cases)
    values, found = values or [label.value for label in project.info.labels], 0
    for case in cases:
        labels, label = project.load_mask(case).to_ras().voxels, values[found % len(values)]
        if found < count and (box := bounds(labels == label)):
            found += 1
            yield Structure(
                project, case, label, labels, scan_for_prompt(project, case, BoxPrompt(box, None))
            )


def dice(region, truth):
    return 2 * (region & truth).sum() / (region.sum() + truth.sum())


def sloppy_box(truth, axis, chance):
    sides = []
    for side, length in zip(bounds(truth), truth.shape, strict=True):
        errors = chance.uniform(-SLOPPINESS, SLOPPINESS, 2) * (side.stop - side.start)
        sides.append(
            slice(*np.rint(np.add([side.start, side.stop], errors)).clip(0, length).astype(int).tolist())
        )
    return BoxPrompt(tuple(sides), axis)


def on_slice(truth, number):
    kept, box = np.zeros_like(truth), slice_box(truth.shape, AXIAL, number)
    kept[box] = truth[box]
    return kept


def largest_piece(region):
    pieces, _ = ndimage.label(region)
    return (pieces == np.bincount(pieces[region], minlength=1).argmax()) & region


def click_on_largest_error(region, truth, spacing_mm):
    """The deepest voxel of the largest connected piece that is missed, or marked wrongly."""
    missed, extra = largest_piece(truth & ~region), largest_piece(region & ~truth)
    inside = bool(missed.sum() >= extra.sum())
    box = bounds(piece := missed if inside else extra)
    is_flat = len({*np.nonzero(region | truth)[AXIAL].tolist()}) == 1
    rim = (1, 1, 0 if is_flat else 1)
    depth = ndimage.distance_transform_edt(np.pad(piece[box], [(each, each) for each in rim]), spacing_mm)
    # Of equally deep voxels, the most central.
    depth += 1e-3 * ndimage.gaussian_filter(depth, 2, mode="constant")
    voxel = np.add(np.unravel_index(depth.argmax(), depth.shape), [side.start for side in box]) - rim
    return Stroke(voxel[None], inside)


class Reader:
    """Prompts for one structure, and notes the Dice and the CPU seconds after each."""

    def __init__(self, structure, network, truth, mask=None, opinion=None, slice_only=False):
        mask = np.zeros(truth.shape, np.uint8) if mask is None else mask
        editor = MaskEditor(mask, dict(enumerate(np.bincount(mask.ravel()).tolist())))
        outline = LabelOutline(editor, structure.label)
        self.correction = Correction(outline, structure.scan, opinion, network, slice_only)
        self.truth, self.seconds = truth, []
        self.scores = [dice(self.region, truth)]

    @property
    def region(self):
        return self.correction.outline.region_in(whole(self.truth.shape))

    def give(self, *prompts):
        for prompt in prompts:
            started_s = time.process_time()
            self.correction.add(prompt)
            self.seconds.append(time.process_time() - started_s)
            self.scores.append(dice(self.region, self.truth))
        return self

    def click(self, count):
        for _ in range(count):
            if self.scores[-1] == 1:
                self.scores.append(1)
            else:
                self.give(click_on_largest_error(self.region, self.truth, self.correction.scan.spacing_mm))
        return self


def slices(options, network):
    """The largest piece of a label on its largest slice, after that slice has been encoded."""
    rows, seconds, chance = {}, [], np.random.default_rng(0)
    for cohort in GOALS:
        scores = []
        for structure in structures(options, cohort, options.count):
            number = int(structure.truth.sum(axis=(0, 1)).argmax())
            truth = largest_piece(on_slice(structure.truth, number))
            if network:
                network.prepare(structure.scan, AXIAL, slice_box(truth.shape, AXIAL, number))
            box = sloppy_box(truth, AXIAL, chance)
            clicking = Reader(structure, network, truth, slice_only=True).click(3)
            alone = ordered = Reader(structure, network, truth).give(box).click(3)
            inner = RINGS.get((cohort, structure.label))
            if inner and (middle := on_slice(structure.labels == inner, number)).any():
                first = Reader(structure, network, middle).give(sloppy_box(middle, AXIAL, chance))
                ordered = Reader(structure, network, truth, first.region * np.uint8(inner)).give(box).click(3)
            scores.append([each.scores[at] for each in (clicking, alone, ordered) for at in (1, -1)])
            seconds += clicking.seconds + alone.seconds
        rows[cohort] = np.mean(scores, axis=0)
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    print_table("1 click | 3 clicks | Box | Box, 3 clicks | Box, ring's middle first | and 3 clicks", rows)
    print_seconds("a prompt", seconds)


def whole_structures(options, network):
    rows, seconds, chance = {}, defaultdict(list), np.random.default_rng(0)
    for cohort, values in COMPACT.items():
        scores = []
        for structure in structures(
            options, cohort, options.count if values == [1] else options.count // 2, values
        ):
            truth = structure.truth
            drawn = np.flatnonzero(truth.any(axis=(0, 1)))
            keys = np.unique(drawn[np.linspace(0, len(drawn) - 1, 5).round().astype(int)]).tolist()
            solid = Reader(structure, network, truth).give(sloppy_box(truth, None, chance)).click(4)
            if network:
                network.forget()
            stack = Reader(structure, network, truth)
            stack.give(*(sloppy_box(on_slice(truth, number), AXIAL, chance) for number in keys))
            if network:
                network.forget()
            clicking = Reader(structure, network, truth).click(5)
            scores.append(
                [solid.scores[1], solid.scores[-1], stack.scores[-1], clicking.scores[1], clicking.scores[-1]]
            )
            for name, reader in (
                ("a 3D box and 4 clicks", solid),
                ("5 boxes", stack),
                ("5 clicks", clicking),
            ):
                seconds[name].append(sum(reader.seconds))
        rows[f"{cohort} ({len(scores)})"] = np.mean(scores, axis=0)
    print_table("3D box | 3D box, 4 clicks | Boxes on 5 slices | 1 click | 5 clicks", rows)
    for name, taken in seconds.items():
        print_seconds(name, taken)


def drafts(options, network):
    rows, seconds = {}, []
    for cohort in ("prostate", "glioma"):
        scores, predictor = [], None
        for structure in structures(options, cohort, 2 * options.count):
            predictor = predictor or drafting_model(
                structure.project, options.models and options.models / f"{cohort}.onnx"
            )
            draft = predictor.predict(structure.case, "draft")
            reader = Reader(
                structure, network, structure.truth, draft.labels, draft.opinion_of(structure.label)
            )
            scores.append(reader.click(5).scores)
            seconds += reader.seconds
        means = np.mean(scores, axis=0)
        rows[f"{cohort} ({len(scores)})"] = [*means[[0, 1, 3, 5]], 1 - (1 - means[-1]) / (1 - means[0])]
    print_table("Draft | 1 click | 3 clicks | 5 clicks | Share of the error removed", rows)
    print_seconds("a click, with encoding its slice", seconds)


def print_table(header, rows):
    print(f"\n| Cohort | {header} |\n" + "|---" * (header.count("|") + 2) + "|")
    for name, values in rows.items():
        print(f"| {name} |", " | ".join(f"{value:.3f}" for value in values), "|", flush=True)


def print_seconds(what, seconds):
    median, high, longest = np.quantile(seconds, (0.5, 0.95, 1))
    print(f"CPU seconds for {what}: median {median:.3f}, 95th percentile {high:.3f}, longest {longest:.3f}")


PARTS = {"slices": slices, "whole": whole_structures, "drafts": drafts}


def parser():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--count", type=int, default=10, help="structures a cohort")
    parser.add_argument("--models", type=Path, help="a folder of COHORT.onnx, to draft with instead")
    parser.add_argument("--no-weights", action="store_true")
    parser.add_argument("--pool", action="store_true")
    return parser


def main():
    options = parser().parse_args()
    network = None if options.no_weights else open_prompt_network()
    if not (network or options.no_weights):
        raise SystemExit("Run `segladder weights fetch` first, or give --no-weights.")
    for part in options.parts:
        PARTS[part](options, network)


if __name__ == "__main__":
    main()
