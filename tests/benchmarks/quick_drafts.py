"""Drafts by the quick model, from the first few masks of a public cohort, scored on its fixed test cases.

python -m tests.benchmarks.quick_drafts FOLDER COHORT [MASK_COUNT...]
"""

import argparse
import os
import random
import tempfile
from pathlib import Path

import numpy as np

from engine.assist.model_choice import drafting_model
from engine.project.project import Project
from tests.benchmarks.cohorts import imported
from tests.benchmarks.prompts import dice

TEST_CASES = 8


def cpu_seconds():
    return sum(os.times()[:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cohort")
    parser.add_argument("counts", type=int, nargs="*", default=[1, 2, 8])
    options = parser.parse_args()
    root, test_list, _ = imported(options.folder, options.cohort)
    source, test_ids = Project.open(root), test_list.read_text().split()
    pool = [case for case in source.cases() if case.id not in test_ids]
    random.Random(0).shuffle(pool)
    print("| Cohort | Masks | Dice | CPU seconds to learn | to draft a case |\n" + "|---" * 5 + "|")
    for count in options.counts:
        with tempfile.TemporaryDirectory() as folder:
            project, tests = Project.open_or_create(Path(folder)), test_ids[:TEST_CASES]
            project.put_labels(source.info.labels)
            for case in (*pool[:count], *map(source.case, tests)):
                channels = [
                    (each, source.load_channel(case, at).voxels) for at, each in enumerate(case.channels)
                ]
                mask = None if case.id in tests else source.load_mask(case).voxels
                project.add_case(case.id, case.id, channels, mask)
            started_s = cpu_seconds()
            predictor = drafting_model(project)
            learned_s = cpu_seconds()
            drafts = [predictor.predict(project.case(case), "draft").labels for case in tests]
            drafting_s = (cpu_seconds() - learned_s) / len(tests)
        truths = [source.load_mask(source.case(case)).to_ras().voxels for case in tests]
        scores = [
            dice(draft == value, truth == value)
            for draft, truth in zip(drafts, truths, strict=True)
            for value in np.unique(truth[truth > 0])
        ]
        print(
            f"| {options.cohort} | {count} | {np.mean(scores):.2f} | {learned_s - started_s:.0f} | "
            f"{drafting_s:.1f} |"
        )


if __name__ == "__main__":
    main()
