"""A pool that writes each run's result by formula, for tests of everything around the training."""

import json
import math
import threading
from concurrent.futures import Future

from engine.metrics.overlap import Overlap
from engine.storage.atomic import write_bytes
from engine.storage.checksums import CHECKSUM_PLACEHOLDER, with_checksum
from engine.studies.runs import RunResult, Timing

STEP_S = 0.05


class InstantPool:
    has_workers, slots, description = True, 1, "1 worker on CPU"

    def __init__(self):
        self.runs, self.kind = [], "cpu"
        self.encoding_s = 0
        self.most_runs = math.inf  # later ones never end
        self.after_run = lambda run: None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def check_devices(self):
        pass

    def notices(self):
        return []

    def device_kind(self):
        return self.kind

    def open(self, *_):
        pass

    def submit(self, function, *arguments):
        future = Future()
        if len(self.runs) < self.most_runs:
            future.set_result(getattr(self, function)(*arguments))
        else:
            patience = threading.Timer(30, future.set_exception, [TimeoutError("nothing stopped the study")])
            patience.daemon = True
            patience.start()
        return future

    def list_devices(self):
        return ["cpu"]

    def time_job(self, job):
        return Timing(STEP_S, 0, 1000, "CPU")

    def time_encoding(self, job):
        return self.encoding_s, 0

    def run_job(self, job):
        run = job.run
        overlap = Overlap(1000, 1000, round(950 - 400 / run.size**0.5))
        overlaps = dict.fromkeys(run.test_cases, (overlap,) * job.label_count)
        RunResult(overlaps=overlaps, seconds=1, device="CPU", training_revision=job.training_revision).write(
            run.result_path
        )
        stand_in = json.dumps(CHECKSUM_PLACEHOLDER).encode()
        write_bytes(run.folder / f"model-{run.scoring_key}.onnx", with_checksum(stand_in))
        self.runs.append(run)
        self.after_run(run)
