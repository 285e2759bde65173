"""Kills import, study and export 30 times in all, and fills the disk during each.

    python -m tests.benchmarks.survival [SEED]

The disk is a 40 MB tmpfs in a mount namespace of its own, so this needs Linux and `unshare`.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.engine.runner.disturbing import STAGES, Job

KILLS_PER_STAGE = 10


def main(seed):
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        (disk := Path(folder, "disk")).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], check=True)
        try:
            job = Job(Path(folder), disk, 24, ["--sizes", "2,4,8", "--steps", "60"])
            job.run_undisturbed()
            for stage in STAGES:
                checkpoints = job.kill_repeatedly(stage, KILLS_PER_STAGE, chance)
                print(
                    f"{stage}: {KILLS_PER_STAGE} kills ({checkpoints} with a checkpoint); sound, same outcome"
                )
                message = job.run_out_of_space(stage, "fill disk", chance)
                print(f"{stage}: full disk; sound, and the same outcome. {message}", flush=True)
        finally:
            subprocess.run(["umount", disk], check=True)


if __name__ == "__main__":
    if "SURVIVAL_NAMESPACE" not in os.environ:
        command = ["unshare", "--map-root-user", "--mount", *sys.orig_argv]
        sys.exit(subprocess.call(command, env=os.environ | {"SURVIVAL_NAMESPACE": "1"}))
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
