"""A short real ladder out to nnU-Net and back: 12 hippocampus cases, three sizes, 2d.

python -m tests.benchmarks.nnunet_ladder NNUNET_VENV FOLDER [--updates N]
"""

import argparse
import json
from pathlib import Path

from tests.benchmarks.against_nnunet import link
from tests.benchmarks.commands import DATA, measure, segladder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venv", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--updates", type=int, default=100)
    options = parser.parse_args()
    folder, tools = options.folder.absolute(), options.venv / "bin"
    for kind in ("imagesTr", "labelsTr"):
        for path in sorted((DATA / "hippocampus" / kind).glob("*.nii.gz"))[:24:2]:
            link(path, folder / "cases" / kind / path.name)
    project = folder / "project"
    segladder("import", project, folder / "cases")
    design = "--sizes", "2,4,8", "--test-share", 0.3, "--start", "scratch", "--target", 0.6
    segladder("study", project, "--name", "ours", *design, "--steps", options.updates, "--workers", 1)
    folds = segladder(
        "export-nnunet", project, folder / "raw" / "Dataset501_Ladder", "--ladder", "--json"
    ).json["folds"]

    env = {f"nnUNet_{kind}": str(folder / kind) for kind in ("raw", "preprocessed", "results")}
    env |= {"nnUNet_def_n_proc": "1", "OMP_NUM_THREADS": "1"}
    measure(tools / "nnUNetv2_plan_and_preprocess", "-d", 501, "-c", "2d", "-np", 1, "-npfp", 1, env=env)
    script = Path(__file__).with_name("nnunet_fold.py")
    measure(
        tools / "python",
        script,
        options.updates,
        *range(len(folds)),
        cores=1,
        env=env | {"nnUNet_n_proc_DA": "0"},
    )

    back = segladder("import-results", project, folder / "results", "--json").json
    for fold, run in zip(folds, back["runs"], strict=True):
        summary = next(folder.glob(f"results/*/*/fold_{fold['fold']}/validation/summary.json"))
        theirs = json.loads(summary.read_text())["foreground_mean"]["Dice"]
        print(f"{run['size']} cases: Dice {run['dice']:.6f} imported, {theirs:.6f} in nnU-Net's summary")
    print(back["headline"])
    print(segladder("compare", project, "ours", back["name"], "--json").json["sentence"])
    segladder("report", project, "--out", folder / "report.html")


if __name__ == "__main__":
    main()
