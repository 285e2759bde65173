"""The one training loop. What differs between recipes is data in the plan."""

import itertools
import math
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor, nn

from engine.storage import remove_file, replacing
from engine.studies import Job, PreparedCase, epoch_steps
from engine.training import schedule
from engine.training.feature_sampling import FeatureSampler
from engine.training.features import FeatureStore, scored_views
from engine.training.hardware import mixed_precision
from engine.training.losses import Loss
from engine.training.networks.segmenter import build_network, place
from engine.training.optimisers import Optimiser
from engine.training.sampling import Sampler
from engine.training.steps import make_training_step
from engine.training.weights import load_tensors_into, save_tensors

CHECKPOINT_INTERVAL_S = 20.0
_TRAINING_S_PER_SAVING_S = 50
_SAVING_ALLOWANCE_S = 20.0
_REPORT_INTERVAL_S = 0.5
_VALIDATION_BATCHES = 8
# A shortened run is still validated this many times.
_MIN_VALIDATIONS = 5


class Diverged(Exception):
    """The loss stopped being a number."""


class Trainer:
    """Trains one job's network, with checkpoints that it can resume from."""

    def __init__(self, job: Job, device: torch.device) -> None:
        self._job, self._device, self._training = job, device, job.plan.training
        run = job.run
        torch.manual_seed(run.seed)
        self.network = place(build_network(job.plan, job.label_count), device)
        self._optimiser = Optimiser(self.network, self._training)
        self._loss = Loss(self._training.loss, job.label_classes, device)
        self._training_step = make_training_step(self.network, self._optimiser, self._loss, device)
        self._sampler = self._sampler_of(job.train, fits_projection=True)
        self._history = torch.zeros((run.steps, 2), device=device)
        self._epoch_steps = epoch_steps(job.plan, run.size)
        self._augmentation_need = schedule.augmentation_need(job.plan, len(job.train), run.steps)
        self._rate_factor = 1.0
        self._validation = None
        self._best: dict[str, Tensor] = {}
        self._best_loss = torch.tensor(math.inf)
        self._earlier_s = torch.zeros(())
        if self._training.keep_best and job.validation:
            self._validation = self._sampler_of(job.validation)
            self._best = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    @property
    def earlier_s(self) -> float:
        """Time spent before the checkpoint that this run resumed from."""
        return float(self._earlier_s)

    def train(self) -> None:
        """Trains to the end and stores the weights, resuming from the checkpoint if there is one."""
        run = self._job.run
        run.folder.mkdir(parents=True, exist_ok=True)
        if self._job.plan.network.encoder:
            # Here and not while scoring, where workers would all come to the same case at once.
            wanted = itertools.product(self._job.test, scored_views(self._job))
            FeatureStore(self._job.plan, self._device).encode_missing(wanted)
        if run.checkpoint_path.exists():
            load_tensors_into(self._state(), run.checkpoint_path)
        first = int(self._optimiser.state["count"])
        self._follow_plateau(first)
        started_s = saved_s = reported_s = time.monotonic()
        validation_steps = min(self._epoch_steps, math.ceil(run.steps / _MIN_VALIDATIONS))
        for done in range(first + 1, run.steps + 1):
            self.step(done - 1)
            if done % self._epoch_steps == 0:
                self._follow_plateau(done)
            if done % validation_steps == 0 or done == run.steps:
                self._keep_if_best()
            now_s = time.monotonic()
            if now_s - reported_s > _REPORT_INTERVAL_S or done == run.steps:
                reported_s = now_s
                self._report(done)
                if now_s - saved_s > CHECKPOINT_INTERVAL_S:
                    spent = {"seconds": self._earlier_s + now_s - started_s}
                    save_tensors(self._state() | spent, run.checkpoint_path)
                    # The MS network's state is 375 MB, so a slow save puts the next one off.
                    took_s = time.monotonic() - now_s
                    saved_s = now_s + max(0, _TRAINING_S_PER_SAVING_S * took_s - _SAVING_ALLOWANCE_S)
        self._finish()

    def step(self, index: int) -> None:
        """Takes the step of this index, counted from 0."""
        steps = self._job.run.steps
        self._optimiser.rate.fill_(self._rate_factor * schedule.learning_rate(self._training, index, steps))
        strength = schedule.augmentation_strength(self._training, index, steps)
        self._history[index] = self._training_step(
            self._sampler.batch(index, strength, self._augmentation_need)
        )

    def wait(self) -> None:
        """Returns once the device has caught up."""
        self._history[0].cpu()

    def _sampler_of(self, cases: Sequence[PreparedCase], fits_projection: bool = False) -> Sampler:
        job, features = self._job, None
        if job.plan.network.encoder:
            features = FeatureSampler(cases, job.plan, self.network.feature_branch, self._device)
            if fits_projection:
                features.fit_projection(job.run.seed)
        return Sampler(cases, job.plan, job.label_classes, job.run.seed, self._device, features)

    def _state(self) -> dict[str, Tensor]:
        parts = {"network": self.network.state_dict(), "optimiser": self._optimiser.state, "best": self._best}
        state = {
            f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()
        }
        return state | {"history": self._history, "best_loss": self._best_loss, "seconds": self._earlier_s}

    def _report(self, done: int) -> None:
        broken = self._history[:done, 0].isfinite().logical_not().nonzero()
        if len(broken):
            raise Diverged(f"training diverged at step {int(broken[0]) + 1}.")
        with suppress(OSError):  # only a progress bar depends on it
            self._job.run.progress_path.write_text(str(done))

    def _follow_plateau(self, done: int) -> None:
        if self._training.schedule == "plateau":
            losses = self._history[:done, 0].cpu().numpy()
            self._rate_factor = schedule.plateau_reduction(self._training, losses, self._epoch_steps)

    @torch.no_grad()
    def _keep_if_best(self) -> None:
        if self._validation is None:
            return
        self.network.eval()
        count = min(_VALIDATION_BATCHES, math.ceil(self._job.run.steps / 50))
        batches = (self._validation.batch(index, 0) for index in range(count))
        loss = torch.stack([self._loss.of_batch(self.network, batch)[0] for batch in batches]).mean()
        self.network.train()
        if loss.item() < self._best_loss:
            self._best_loss.copy_(loss)
            for name, tensor in self.network.state_dict().items():
                self._best[name].copy_(tensor)

    @torch.no_grad()
    def _settle_batch_norm(self) -> None:
        """Measures the batch statistics afresh: running ones lag the weights, and saw augmented patches."""
        layers = [
            layer for layer in self.network.modules() if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d)
        ]
        for layer in layers:
            layer.reset_running_stats()
            layer.momentum = None
        steps = self._job.run.steps
        for index in range(int(np.clip(steps // 20, 4, 50)) if layers else 0):
            # Drawn outside mixed precision, which refuses the cases' float16.
            inputs = self._sampler.batch(steps + index, 0).inputs
            with mixed_precision(self._device):
                self.network.logits(*inputs)

    def _finish(self) -> None:
        run = self._job.run
        if self._best:
            self.network.load_state_dict(self._best)
        self._settle_batch_norm()
        with replacing(run.history_path) as temporary:
            np.save(temporary, self._history.cpu().numpy())
        save_tensors(self.network.state_dict(), run.weights_path)
        remove_file(run.checkpoint_path)
