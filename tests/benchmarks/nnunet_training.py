"""Trains nnU-Net's own 3d_fullres on a shortened schedule. Runs in nnU-Net's environment.

python nnunet_training.py DEVICE UPDATES [SECONDS]

With SECONDS, it first times a few steps, and then takes as many as fit. With no steps, it stores the
untrained network, which predicts as fast as a trained one.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import torch
from nnunetv2.run.run_training import get_trainer_from_args

WARM_UP_UPDATES = 2


def main(device, updates, seconds=None):
    trainer = get_trainer_from_args("1", "3d_fullres", "all", device=torch.device(device))
    durations_s = []
    if updates:
        trainer.on_train_start()
        trainer.network.train()
    else:
        # It looks at the preprocessed files' ending, though it will read none.
        Path(trainer.preprocessed_dataset_folder).mkdir(exist_ok=True)
        Path(trainer.preprocessed_dataset_folder, "none.b2nd").touch()
        trainer.initialize()
        trainer.inference_allowed_mirroring_axes = (0, 1, 2)
        shutil.copy(f"{trainer.preprocessed_dataset_folder_base}/dataset.json", trainer.output_folder_base)
        plans = f"{trainer.preprocessed_dataset_folder_base}/nnUNetPlans.json"
        shutil.copy(plans, f"{trainer.output_folder_base}/plans.json")
    computing_s = 0
    while len(durations_s) < updates:
        if seconds and len(durations_s) == 2 * WARM_UP_UPDATES:
            updates = round(seconds / durations_s[-1])
        for group in trainer.optimizer.param_groups:
            group["lr"] = trainer.initial_lr * (1 - len(durations_s) / updates) ** 0.9
        started_s = time.process_time()
        batch = next(trainer.dataloader_train)
        loaded_s = time.process_time()
        trainer.train_step(batch)
        computing_s += time.process_time() - loaded_s
        durations_s.append(time.process_time() - started_s)
    trainer.save_checkpoint(f"{trainer.output_folder}/checkpoint_final.pth")
    steady_s = durations_s[WARM_UP_UPDATES:] or [0]
    figures = {"steps": updates, "cpu_s": sum(durations_s), "computing_s": computing_s}
    print(json.dumps(figures | {"update_s": sum(steady_s) / len(steady_s)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), *map(float, sys.argv[3:]))
