"""Trains and validates folds with nnU-Net's own 2d trainer, for one short epoch. Runs in its environment.

python nnunet_fold.py UPDATES FOLD...
"""

import sys

import torch
from nnunetv2.run.run_training import get_trainer_from_args


def main(updates, *folds):
    for fold in folds:
        trainer = get_trainer_from_args("501", "2d", fold, device=torch.device("cpu"))
        trainer.num_epochs, trainer.num_iterations_per_epoch = 1, updates
        trainer.num_val_iterations_per_epoch = 1
        trainer.initial_lr = 0.05
        trainer.initialize()
        trainer.optimizer.param_groups[0]["momentum"] = 0.9  # at its own 0.99, so few updates learn nothing
        trainer.run_training()
        trainer.perform_actual_validation()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
