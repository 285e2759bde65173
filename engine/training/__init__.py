"""Networks, losses, sampling and the training loop: the only importer of torch."""
