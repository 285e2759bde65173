"""Runs import, study and export as real processes, kills them or fills their disk, and sees what is left."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from engine.maintenance.integrity import check_integrity
from engine.project.project import Project
from tests.cohorts import write_blob_files

STAGES = ("import", "study", "export")


class Job:
    """Everything that the commands write is under `disk`/work."""

    def __init__(self, scratch, disk, cases, study_options):
        self.scratch, self.work, self.ballast = scratch, disk / "work", disk / "ballast"
        self.root = self.work / "Projekt Süd"
        source = write_blob_files(scratch / "source", cases)
        self.commands = {
            "import": ["import", self.root, source, "--labels", "1=Outer,5=Inner"],
            "study": [
                "study",
                self.root,
                "--name",
                "first",
                "--test-share",
                "0.2",
                "--workers",
                "1",
                "--devices",
                "cpu",
                *study_options,
            ],
            "export": ["export", self.root, self.work / "model.onnx"],
        }
        self.work.mkdir(parents=True)
        self.writes, self.outcomes = {}, {}

    def run_undisturbed(self):
        for stage in STAGES:
            shutil.copytree(self.work, self.scratch / f"before {stage}")
            self.writes[stage] = self.run(stage)[1]
            self.outcomes[stage] = self.outcome(stage)

    def rewind(self, stage):
        shutil.rmtree(self.work)
        shutil.copytree(self.scratch / f"before {stage}", self.work)

    def run(self, stage, harm=None, write=0, delay_s=0):
        """Returns only when every process that it started has ended, since they all hold its pipes."""
        with tempfile.NamedTemporaryFile(dir=self.scratch) as counter:
            plan = {"harm": harm, "write": write, "delay_s": delay_s, "counter": counter.name}
            plan |= {"folder": str(self.work), "ballast": str(self.ballast)}
            saboteur = str(Path(__file__).with_name("saboteur"))
            done = subprocess.run(
                [sys.executable, "-m", "main", *map(str, self.commands[stage])],
                env=os.environ | {"SABOTAGE": json.dumps(plan), "PYTHONPATH": saboteur},
                capture_output=True,
                text=True,
                start_new_session=True,
                timeout=600,
            )
            assert "Traceback" not in done.stderr, done.stderr
            assert harm or done.returncode == 0, done.stderr
            return done, Path(counter.name).stat().st_size

    def require_sound(self):
        if (self.root / "project.json").exists():
            assert check_integrity(Project.open(self.root)) == []

    def finish(self, stage):
        self.run(stage)
        self.require_sound()
        assert self.outcome(stage) == self.outcomes[stage]
        assert not list(self.work.rglob(".partial-*"))

    def outcome(self, stage):
        """Voxels; voxel counts of every Dice score, and weights to the last bit; or the model's bytes."""
        if stage == "import":
            project = Project.open(self.root)
            cases = [
                (case.id, case.scan_digest, [each.digest for each in case.versions])
                for case in project.cases()
            ]
            return cases, project.info.labels
        if stage == "study":
            results, weights = (
                sorted(self.root.glob(f"studies/*/runs/*/{name}*")) for name in ("result", "weights")
            )
            assert results
            return [json.loads(path.read_text())["overlaps"] for path in results], [
                *map(Path.read_bytes, weights)
            ]
        return (self.work / "model.onnx").read_bytes()

    def kill_repeatedly(self, stage, kills, random):
        """Each start takes over what the last kill left. Returns how many kills left a checkpoint."""
        self.rewind(stage)
        checkpoints = 0
        while kills:
            write = random.randint(1, self.writes[stage] // (1 if stage == "export" else 2))
            delay_s = random.choice([0, random.uniform(0, 0.02)])
            done, _ = self.run(stage, random.choice(["kill all", "kill command"]), write, delay_s)
            self.require_sound()
            if done.returncode == 0:
                assert self.outcome(stage) == self.outcomes[stage]
                self.rewind(stage)
            else:
                assert done.returncode == -9, done.stderr
                kills -= 1
                checkpoints += any(self.root.glob("studies/*/runs/*/checkpoint*"))
        self.finish(stage)
        return checkpoints

    def run_out_of_space(self, stage, harm, random):
        """Returns the message that the user got."""
        self.rewind(stage)
        done, _ = self.run(stage, harm, random.randint(1, self.writes[stage] // 2))
        assert done.returncode == 2 and "disk has room" in done.stderr, done.stderr
        self.require_sound()
        self.ballast.unlink(missing_ok=True)
        self.finish(stage)
        return done.stderr.splitlines()[-1]
