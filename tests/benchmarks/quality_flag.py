"""Measures `segment`'s quality flag on real scans: the failures that it catches, and its false alarms.

python -m tests.benchmarks.quality_flag [--cohorts glioma,prostate] [--scans test|pool] [--keep FOLDER]

Each cohort gets a few weak and middling models, trained and measured on pool cases alone. `--scans pool`
segments further pool cases, on which thresholds may be set; the test cases are only for reporting.
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

from tests.benchmarks.commands import DATA, segladder

TRAINING_CASES, MEASURING_CASES, MOST_SCANS = 18, 5, 22
# The training sizes, by the number of steps. Barely trained models take minutes on a neck.
RUNS = {
    "hippocampus": {50: [TRAINING_CASES], 300: [1, TRAINING_CASES]},
    "prostate": {300: [2, TRAINING_CASES]},
    "glioma": {300: [2, TRAINING_CASES]},
    "infarct": {300: [2, TRAINING_CASES]},
    "head-neck-ct": {300: [TRAINING_CASES]},
}
FAILED_BELOW, GOOD_ABOVE = 0.5, 0.8


def linked(cohort, case_ids, folder):
    """A folder of `images` and `labels` that holds these cases alone."""
    for kind in ("images", "labels"):
        (source,) = (DATA / cohort).glob(f"{kind}*")
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for name in (f"{case}.nii.gz" for case in case_ids):
            if not (folder / kind / name).exists():
                (folder / kind / name).symlink_to(source / name)
    return folder


def divided(cohort):
    """The cases to train on, to measure the models on, and to segment."""
    test = (DATA / "splits" / f"{cohort}-test.txt").read_text().split()
    every = sorted(path.name.removesuffix(".nii.gz") for path in (DATA / cohort).glob("images*/*"))
    pool = [case for case in every if case not in test]
    random.Random(0).shuffle(pool)
    used = TRAINING_CASES + MEASURING_CASES
    scans = {"test": test[:MOST_SCANS], "pool": pool[used : used + MOST_SCANS]}
    return pool[:TRAINING_CASES], pool[TRAINING_CASES:used], scans


def models(cohort, folder):
    """Trains and exports each of the cohort's models, unless it is there already."""
    training, measuring, _ = divided(cohort)
    project, listed = folder / "project", folder / "measuring.txt"
    if not project.exists():
        segladder("import", project, linked(cohort, training + measuring, folder / "cohort"))
        listed.write_text("\n".join(measuring))
    for steps, sizes in RUNS[cohort].items():
        paths = {size: folder / f"{size}-cases-{steps}-steps.onnx" for size in sizes}
        if not all(path.exists() for path in paths.values()):
            design = ["--sizes", ",".join(map(str, sizes)), "--steps", steps, "--test-cases", listed]
            segladder("study", project, "--name", steps, *design, "--workers", 1)
            for size, path in paths.items():
                segladder("export", project, path, "--name", steps, "--size", size)
        yield from paths.values()


def results(model, scans):
    """Each scan's Dice, as the mean over labels, and the codes of its flags."""
    out = model.with_name(f"{model.stem}-{scans.name}")
    cases = segladder("segment", model, scans / "images", "--out", out, "--overwrite", "--json").json["cases"]
    scored = segladder("evaluate", out, scans / "labels", "--json").json["cases"]
    dice = {
        case["id"]: fmean(each["dice"] for each in case["labels"].values() if each["dice"] is not None)
        for case in scored
    }
    return [(dice[case["id"]], set(case["flag_codes"])) for case in cases]


def report(title, found):
    groups = (
        [codes for dice, codes in found if dice < FAILED_BELOW],
        [codes for dice, codes in found if FAILED_BELOW <= dice <= GOOD_ABOVE],
        [codes for dice, codes in found if dice > GOOD_ABOVE],
    )
    cells = [f"{sum(map(bool, group))} of {len(group)}" for group in groups]
    print(f"| {title} | {fmean(dice for dice, _ in found):.2f} | {' | '.join(cells)} |", flush=True)
    return groups


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", default=",".join(RUNS))
    parser.add_argument("--scans", choices=["test", "pool"], default="test")
    parser.add_argument("--keep", type=Path, help="keep the models here, and use those that are here")
    arguments = parser.parse_args()
    print(f"| Model | Mean Dice | Flagged, under {FAILED_BELOW} | Between | Over {GOOD_ABOVE} |")
    everything = []
    with tempfile.TemporaryDirectory() as temporary:
        for cohort_name in arguments.cohorts.split(","):
            own = (arguments.keep or Path(temporary)) / cohort_name
            chosen = linked(cohort_name, divided(cohort_name)[2][arguments.scans], own / arguments.scans)
            for model_path in models(cohort_name, own):
                report(f"{cohort_name}, {model_path.stem}", scores := results(model_path, chosen))
                everything += scores
    for name, flags in zip(("Failed", "Between", "Good"), report("All", everything), strict=True):
        print(f"{name}: {dict(Counter(code for codes in flags for code in codes))}")
