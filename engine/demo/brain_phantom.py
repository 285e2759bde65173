"""A small brain with multiple sclerosis, in the MS paper's four channels and voxels.

Contrast and noise follow three patients of Lesjak et al. 2017. Those have no PD, whose values are guessed.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.demo.phantom import PhantomCohort, ellipsoid_radius, positions_mm, smooth_noise
from engine.imaging import Grid, Volume, resample_scan
from engine.studies import StudyRequest

_Texture = NDArray[np.float32]

_SPACING_MM = (0.94, 0.94, 3.0)
_BRAIN_GRID = Grid.from_spacing((96, 112, 24), _SPACING_MM)
_HEAD_GRID = Grid.from_spacing((120, 136, 32), _SPACING_MM)
_CHANNELS = ("FLAIR", "T2", "PD", "T1")
_CSF, _GM, _WM, _LESION = 1, 2, 3, 4

# For each channel, with white matter at 1.
_CSF_SIGNAL = np.array([0.4, 2.9, 1.3, 0.15])
_GM_SIGNAL = np.array([1.19, 1.3, 1.22, 0.75])
_LESION_CORE_SIGNAL = np.array([1.5, 1.82, 1.27, 0.73])
_BONE_SIGNAL = np.array([0.15, 0.15, 0.15, 0.15])
_SCALP_SIGNAL = np.array([1.3, 1.5, 1.5, 1.6])
_NOISE = np.array([0.075, 0.11, 0.06, 0.045])
_TEXTURE = np.array([0.07, 0.09, 0.04, 0.025])

# One lesion from each of the paper's seven volume bins, and then more, which are mostly small.
_LESION_RANGES_UL = ((9, 19), (21, 33), (38, 66), (76, 130), (150, 260), (300, 470), (560, 1500))
_FURTHER_LESION_SHARES = (0.25, 0.22, 0.22, 0.14, 0.09, 0.05, 0.03)
_LESION_SITE_TRIES = 200


def _make_case(random: np.random.Generator, with_head: bool) -> tuple[list[Volume], NDArray[np.uint8]]:
    grid = _HEAD_GRID if with_head else _BRAIN_GRID
    shape = grid.shape_ijk
    bent = positions_mm(grid) + np.array([1.3 * smooth_noise(random, shape, (4, 4, 3)) for _ in range(3)])
    radii_mm = random.uniform(0.92, 1, 3) * (42, 50, 34)
    depth_mm = 42 * (1 - ellipsoid_radius(bent, (0, 0, 0), radii_mm))
    brain = _share(depth_mm)
    solid, white = _tissue_shares(random, bent, depth_mm)
    mask = ((depth_mm > 0) * np.select([white > 0.5, solid > 0.5], [_WM, _GM], _CSF)).astype(np.uint8)
    lesions = _add_lesions(random, mask, grid)

    # Scanners and patients differ in how far each tissue stands out from white matter.
    csf, grey, core = (
        1 + (signal - 1) * random.uniform(1 - spread, 1 + spread, 4)
        for signal, spread in ((_CSF_SIGNAL, 0.15), (_GM_SIGNAL, 0.25), (_LESION_CORE_SIGNAL, 0.2))
    )
    bone, scalp = _share(depth_mm + 5) - brain, _share(depth_mm + 10) - _share(depth_mm + 5)
    # The two echoes of one sequence move together.
    poses = [np.eye(4), *[_head_movement(random)] * 2, _head_movement(random)]
    volumes = []
    for channel, pose in enumerate(poses):
        image = (brain - solid) * csf[channel] + (solid - white) * grey[channel] + white
        image += solid * 1.7 * _TEXTURE[channel] * smooth_noise(random, shape, (14, 16, 10))
        image += lesions * (core[channel] - 1)
        if with_head:
            image += bone * _BONE_SIGNAL[channel] + scalp * _SCALP_SIGNAL[channel]
            image = resample_scan(Volume(image, _moved(grid, pose)), grid).voxels
            image *= np.exp(0.25 * smooth_noise(random, shape, (3, 3, 2)))
        noise = _NOISE[channel] * random.uniform(0.8, 1.2) * random.standard_normal(shape, np.float32)
        scan = (abs(image + noise) * random.uniform(200, 600)).clip(1).astype(np.int16)
        volumes.append(Volume(scan if with_head else scan * (mask > 0), grid))
    return volumes, mask


def _share(inside_mm: _Texture) -> _Texture:
    """How much of each voxel lies inside a surface, from how far inside its centre is."""
    return np.clip(0.5 + inside_mm / 1.6, 0, 1)


def _tissue_shares(
    random: np.random.Generator, bent: _Texture, depth_mm: _Texture
) -> tuple[_Texture, _Texture]:
    """The share of each voxel that is not CSF, and the share that is white matter."""

    def inside_pair_mm(centre_mm: tuple[float, float, float], radii_mm: NDArray[np.float64]) -> _Texture:
        mirrored = np.array([abs(bent[0]), bent[1], bent[2]])
        return float(radii_mm.min()) * (1 - ellipsoid_radius(mirrored, centre_mm, radii_mm))

    atrophy = random.uniform(0, 1)
    # Sulci run along the zero crossings of a smooth field, and between the hemispheres.
    to_fold_mm = np.minimum(13 * abs(smooth_noise(random, depth_mm.shape, (9, 10, 5))), abs(bent[0]))
    to_sulcus_mm = np.hypot(to_fold_mm, np.maximum(0, depth_mm - random.uniform(6, 9)))
    below_cortex_mm = np.minimum(depth_mm - 1.5 - atrophy, to_sulcus_mm - 0.4 - 0.5 * atrophy)
    ventricles = inside_pair_mm(
        (6, 0, 4), np.array([3 + 3 * atrophy, random.uniform(16, 23), 6 + 3 * atrophy])
    )
    nuclei = inside_pair_mm((13, random.uniform(-3, 5), -8), random.uniform(0.85, 1.15, 3) * (6, 10, 7))
    solid_mm = np.minimum(below_cortex_mm, -ventricles)
    white_mm = np.minimum(solid_mm, np.minimum(below_cortex_mm - random.uniform(2.2, 3), -nuclei))
    return _share(solid_mm), _share(white_mm)


def _add_lesions(random: np.random.Generator, mask: NDArray[np.uint8], grid: Grid) -> _Texture:
    """Marks lesions in white matter, apart from each other. Gives their strength: 1 in a typical core."""
    further = random.choice(len(_LESION_RANGES_UL), random.integers(2, 14), p=_FURTHER_LESION_SHARES)
    strength = np.zeros(mask.shape, np.float32)
    white = np.argwhere(mask == _WM)
    for index in sorted([*range(len(_LESION_RANGES_UL)), *further], reverse=True):
        voxel_count = round(random.uniform(*_LESION_RANGES_UL[index]) / (1000 * grid.volume_ml(1)))
        inside_mm = _lesion_shape(random, voxel_count)
        for centre in white[random.integers(len(white), size=_LESION_SITE_TRIES)]:
            corner = centre - np.array(inside_mm.shape) // 2
            box = tuple(map(slice, corner, corner + inside_mm.shape))
            around = mask[box]
            if around.shape != inside_mm.shape or (around == _LESION).any():
                continue
            if (around[inside_mm > 0] == _WM).all():
                around[inside_mm > 0] = _LESION
                # Small lesions are fainter, beyond what partial volume explains.
                strength[box] += _share(inside_mm) * random.uniform(0.8, 1.2) * (0.82 + 0.05 * index)
                break
    return strength


def _lesion_shape(random: np.random.Generator, voxel_count: int) -> _Texture:
    """How far inside an uneven blob of this many voxels each voxel of a small box lies, in mm."""
    radius_mm = (voxel_count * np.prod(_SPACING_MM) * 3 / (4 * np.pi)) ** (1 / 3)
    shape = tuple(2 * int(1.6 * radius_mm / mm + 1.5) + 1 for mm in _SPACING_MM)
    box = Grid.from_spacing(shape, _SPACING_MM)
    centre_mm = random.uniform(-0.4, 0.4, 3) * _SPACING_MM
    distance_mm = ellipsoid_radius(positions_mm(box), centre_mm, np.exp(random.uniform(-0.25, 0.25, 3)))
    distance_mm *= np.exp(0.12 * smooth_noise(random, box.shape_ijk, (4, 4, 3)))
    return np.sort(distance_mm, axis=None)[voxel_count] - distance_mm


def _head_movement(random: np.random.Generator) -> NDArray[np.float64]:
    """A random rigid transform of a few degrees and millimetres, about the origin."""
    from scipy.spatial.transform import Rotation

    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(random.uniform(-3, 3, 3), degrees=True).as_matrix()
    pose[:3, 3] = random.uniform(-2.5, 2.5, 3)
    return pose


def _moved(grid: Grid, pose: NDArray[np.float64]) -> Grid:
    from_middle = np.eye(4)
    from_middle[:3, 3] = (np.array(grid.shape_ijk) - 1) / 2 * _SPACING_MM
    return Grid.from_affine(grid.shape_ijk, from_middle @ pose @ np.linalg.inv(from_middle) @ grid.affine)


BRAIN = PhantomCohort(
    channel_names=_CHANNELS,
    label_names=("CSF", "GM", "WM", "Lesion"),
    make_case=partial(_make_case, with_head=False),
    case_count=44,
    study=StudyRequest(sizes=(1, 2, 4, 8, 16, 32), steps=600, test_share=12 / 44, target=0.9),
)
# As they leave the scanner: with skull and scalp, a bias field, and a head that moved between sequences.
RAW_BRAIN = PhantomCohort(
    channel_names=_CHANNELS,
    label_names=BRAIN.label_names,
    make_case=partial(_make_case, with_head=True),
    case_count=24,
    study=StudyRequest(
        sizes=(2, 4, 8, 16), steps=600, test_share=8 / 24, target=0.9, preprocessing="ms-brain"
    ),
)
