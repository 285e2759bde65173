"""segladder against nnU-Net on the CPU, side by side.

python -m tests.benchmarks.against_nnunet NNUNET_VENV ROW...
"""

import argparse
import json
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np

from tests.benchmarks.commands import DATA, measure, segladder
from tests.benchmarks.large_scans import write_ct_cohort, write_prostate_cohort

SPLITS = DATA / "splits"
SHORT_SCHEDULE = 1000


class NnUNet:
    def __init__(self, venv, folder, pairs, label_count, modality="MR"):
        """`pairs` holds each training case's scan and mask."""
        self._bin, self._folder = venv / "bin", folder
        self._env = {f"nnUNet_{kind}": str(folder / kind) for kind in ("raw", "preprocessed", "results")}
        dataset = folder / "raw" / "Dataset001_Benchmark"
        for number, (scan, mask) in enumerate(pairs):
            link(scan, dataset / "imagesTr" / f"c{number}_0000.nii.gz")
            link(mask, dataset / "labelsTr" / f"c{number}.nii.gz")
        description = {
            "channel_names": {"0": modality},
            "labels": {"background": 0} | {f"l{value}": value for value in range(1, label_count + 1)},
            "numTraining": len(pairs),
            "file_ending": ".nii.gz",
        }
        (dataset / "dataset.json").write_text(json.dumps(description))

    def train(self, updates, *seconds):
        """Planning and preprocessing are not counted."""
        extent = ["-c", "3d_fullres", "-np", "1"] if updates else ["--no_pp"]
        measure(self._bin / "nnUNetv2_plan_and_preprocess", "-d", "1", "-npfp", "1", *extent, env=self._env)
        script = Path(__file__).with_name("nnunet_training.py")
        env = self._env | {"nnUNet_n_proc_DA": "0", "OMP_NUM_THREADS": "1"}
        return measure(self._bin / "python", script, "cpu", updates, *seconds, cores=1, env=env).json

    def predict(self, scans, **options):
        for scan in scans:
            link(scan, self._folder / "in" / scan.name.replace(".nii", "_0000.nii"))
        folders = ("-i", self._folder / "in", "-o", self._folder / "out")
        model = ("-d", "1", "-c", "3d_fullres", "-f", "all", "-device", "cpu", "--disable_tta")
        return measure(self._bin / "nnUNetv2_predict", *folders, *model, env=self._env, **options)

    def dice(self, masks):
        scores = []
        for mask in masks:
            truth, predicted = (
                np.asarray(nib.load(each).dataobj) for each in (mask, self._folder / "out" / mask.name)
            )
            pairs = [(truth == value, predicted == value) for value in np.unique(truth)[1:]]
            scores.append(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]))
        return np.mean(scores)


def link(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.symlink_to(source.resolve())


def files(folder, case_list):
    return [folder / f"{case}.nii.gz" for case in case_list.read_text().split()]


def import_hippocampus(project):
    segladder("import", project, DATA / "hippocampus", "--patients", SPLITS / "hippocampus-patients.csv")
    return "--test-cases", SPLITS / "hippocampus-test.txt", "--json"


def compare_segment(name, folder, nnunet, scans, patience=None):
    segladder("export", folder / "project", folder / "model.onnx")
    ours = segladder("segment", folder / "model.onnx", *scans, "--out", folder / "masks")
    theirs = nnunet.predict(scans, give_up_s=patience and patience * ours.wall_s)
    print(f"{name}: segladder {ours}; nnU-Net {theirs}; ratio {theirs.wall_s / ours.wall_s:.1f}")


def quick_study(folder, options):
    """The whole study on one core to Dice 0.855, then `segment` on the 52 test files."""
    split = import_hippocampus(folder / "project")
    pool = SPLITS / "hippocampus-train32.txt"
    steps = options.steps or 120
    ours = segladder(
        "study", folder / "project", *split, "--cases", pool, "--sizes", 32, "--steps", steps, cores=1
    )
    images, labels = DATA / "hippocampus" / "imagesTr", DATA / "hippocampus" / "labelsTr"
    nnunet = NnUNet(options.venv, folder, list(zip(files(images, pool), files(labels, pool), strict=True)), 2)
    timed = nnunet.train(options.nnunet_updates)
    theirs_s = timed["cpu_s"] + (SHORT_SCHEDULE - timed["steps"]) * timed["update_s"]
    print(f"Study, {steps} updates: {ours}, Dice {ours.json['runs'][0]['dice']:.4f}")
    print(f"nnU-Net, scaled from {timed}: {theirs_s:.0f} s; ratio {theirs_s / ours.wall_s:.0f}")
    compare_segment("Segment 52 files", folder, nnunet, files(images, split[1]))
    print(f"nnU-Net's Dice after {timed['steps']} updates: {nnunet.dice(files(labels, split[1])):.4f}")


def hippocampus(folder, options):
    split = import_hippocampus(folder / "project")
    ours = segladder(
        "study", folder / "project", *split, "--sizes", 208, "--steps", options.steps or 7000, cores=1
    )
    print(f"Hippocampus, 208 cases: {ours}, Dice {ours.json['runs'][0]['dice']:.4f}")


def prostate(folder, options):
    test = SPLITS / "prostate-test.txt"
    images, labels = DATA / "prostate" / "images", DATA / "prostate" / "labels"
    segladder("import", folder / "project", DATA / "prostate")
    request = ("--test-cases", test, "--sizes", 35, "--steps", options.steps or 5600, "--json")
    ours = segladder("study", folder / "project", *request, cores=1)
    run = ours.json["runs"][0]
    print(f"Prostate, 35 cases: {ours}, Dice {run['dice']:.4f}", flush=True)
    pairs = [(images / f"{case}.nii.gz", labels / f"{case}.nii.gz") for case in run["train_cases"]]
    nnunet = NnUNet(options.venv, folder, pairs, 1)
    timed = nnunet.train(SHORT_SCHEDULE, ours.cpu_s)
    nnunet.predict(files(images, test))
    print(f"nnU-Net in the same time ({timed}): Dice {nnunet.dice(files(labels, test)):.4f}")


def segment_large(name, write_cohort, modality, patience=None):
    def row(folder, options):
        pairs = write_cohort(folder / "cohort")
        segladder("import", folder / "project", folder / "cohort")
        segladder("study", folder / "project", "--sizes", len(pairs) - 1, "--steps", 60)
        nnunet = NnUNet(options.venv, folder, pairs, 1, modality)
        nnunet.train(0)
        compare_segment(name, folder, nnunet, [pairs[0][0]], patience)

    return row


def workers(folder, options):
    split = import_hippocampus(folder / "project")
    request = (*split, "--sizes", "8,32", "--steps", options.steps or 600)
    one, two = (segladder("study", folder / "project", *request, "--name", n, "--workers", n) for n in (1, 2))
    print(f"One worker {one}; two {two}; ratio {one.wall_s / two.wall_s:.2f}")


ROWS = {
    "quick-study": quick_study,
    "hippocampus": hippocampus,
    "prostate": prostate,
    "segment-prostate": segment_large("Segment 256x256x26", write_prostate_cohort, "MR"),
    # nnU-Net is stopped once the target ratio is well passed.
    "segment-ct": segment_large("Segment 512x512x300", write_ct_cohort, "CT", patience=15),
    "workers": workers,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venv", type=Path)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--steps", type=int)
    parser.add_argument(
        "--nnunet-updates", type=int, default=SHORT_SCHEDULE, help="fewer are timed and scaled"
    )
    arguments = parser.parse_args()
    for row_name in arguments.rows:
        with tempfile.TemporaryDirectory() as scratch:
            ROWS[row_name](Path(scratch), arguments)
