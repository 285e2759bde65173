"""CPU time of all the measures on masks of 512 x 512 x 300 voxels: python tests/benchmarks/metrics.py"""

import time

import numpy as np
import scipy.ndimage
import scipy.spatial  # noqa: F401  (imported before the clock starts)

from engine.metrics.table import compare_masks

SHAPE, SPACING_MM = (512, 512, 300), (0.8, 0.8, 1.5)


def balls(centres, radii):
    mask = np.zeros(SHAPE, np.uint8, order="F")
    for centre, radius in zip(centres, radii, strict=True):
        offsets = np.ogrid[(slice(-radius, radius + 1),) * 3]
        mask[tuple(slice(at - radius, at + radius + 1) for at in centre)] |= (
            sum(x**2 for x in offsets) <= radius**2
        )
    return mask


def main():
    random = np.random.default_rng(0)
    spots, radii = random.integers(20, np.subtract(SHAPE, 20), (60, 3)), random.integers(1, 8, 60)
    organ = balls([(200, 250, 150)], [75])
    for name, predicted, truth, lesions in (
        ("an organ of 1.7 l", balls([(202, 251, 149)], [73]), organ, ()),
        ("the same with a far island", balls([(202, 251, 149), (480, 30, 20)], [73, 9]), organ, ()),
        ("60 lesions all over the scan", balls(spots[5:] + 1, radii[5:]), balls(spots, radii), (1,)),
    ):
        started_s = time.process_time()
        compare_masks(predicted, truth, SPACING_MM, [1], lesions)
        print(f"{name}: {time.process_time() - started_s:.2f} s")


if __name__ == "__main__":
    main()
