import multiprocessing
import subprocess
import sys
import threading

import numpy as np
import pytest

from engine.core.errors import Cancelled, UserError
from engine.core.parallel import parallel_map
from engine.imaging.resampling import resample_scan
from engine.imaging.volume import Volume
from engine.preprocessing.brain.anatomy import stripped_brain
from engine.preprocessing.brain.geometry import moved, positions_mm, region_on
from engine.preprocessing.brain.head import Head
from engine.preprocessing.brain.registration import Registration, register
from engine.preprocessing.brain.settings import STEPS, BrainSettings, PreprocessingFailed, parse_steps
from engine.preprocessing.brain.stripping import find_brain
from tests.engine.preprocessing.brain import heads
from tests.engine.preprocessing.brain.heads import GRID, T2_GRID, TURNED, scan

pytestmark = pytest.mark.slow

BRAIN = heads.depth_mm(GRID) > 0


def only(steps, **channels):
    return Head(list(channels.values()), BrainSettings(channels=tuple(channels), steps=steps))


def error_mm(found, true):
    points = positions_mm(BRAIN, GRID)
    return np.linalg.norm(found @ points - true @ points, axis=0).mean()


@pytest.mark.parametrize("header_shift_mm", [0, 300])
def test_registration_finds_a_known_move_between_contrasts_and_grids(header_shift_mm):
    header = heads.pose(shift_mm=(header_shift_mm, 0, 0))
    found = register(moved(scan("T1", skull=True), header), scan("T2", T2_GRID, TURNED, skull=True))
    assert found.succeeded
    assert error_mm(found.reference_from_scan @ header, TURNED) < 0.6


def test_an_aligned_channel_keeps_its_voxels():
    t1 = scan("T1")
    result = only(("registration",), T1=t1, T2=scan("T2")).finished(1)
    np.testing.assert_array_equal(result[0].voxels, t1.voxels)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: scan("T1", patient=1),
        lambda: Volume(np.zeros(GRID.shape_ijk), GRID),
        lambda: Volume(np.random.default_rng(0).random(GRID.shape_ijk), GRID),
        lambda: scan("T1", heads.grid((40, 46, 1))),
    ],
    ids=["another patient", "blank", "noise", "one slice"],
)
def test_a_channel_that_cannot_be_aligned_is_refused(wrong):
    with pytest.raises(PreprocessingFailed, match="Registration of T1 to T2 failed"):
        only(STEPS, T1=wrong(), T2=scan("T2")).finished(0)


@pytest.mark.parametrize("name", heads.SIGNALS)
def test_a_stripped_scan_is_told_from_a_head_on_a_blank_background(name):
    np.testing.assert_array_equal(stripped_brain(scan(name)).voxels, BRAIN)
    assert stripped_brain(scan(name, skull=True)) is None


def test_one_stripped_channel_strips_the_others_without_deepbet(monkeypatch):
    heads.hide_deepbet(monkeypatch)
    t1, _ = only(("skull-stripping",), T1=scan("T1", skull=True), T2=scan("T2")).finished(0)
    np.testing.assert_array_equal(t1.voxels, scan("T1").voxels)


def test_a_skull_without_deepbet_says_how_to_install_it(monkeypatch):
    heads.hide_deepbet(monkeypatch)
    with pytest.raises(UserError, match=r"deepbet is not installed.*segladder doctor"):
        only(STEPS, T1=scan("T1", skull=True)).finished(0)
    assert only(STEPS[2:], T1=scan("T1", skull=True)).finished(0)[0].voxels[~BRAIN].any()


def test_deepbet_finds_the_brain_in_any_axis_order():
    head = scan("T1", skull=True)
    affine = GRID.affine[:, [2, 0, 1, 3]]
    turned = Volume(head.voxels.transpose(2, 0, 1), type(GRID).from_affine((36, 40, 46), affine))
    mask = only(("skull-stripping",), T1=turned).brain_mask(0)
    assert heads.dice(mask.voxels.transpose(1, 2, 0), BRAIN) > 0.8


def test_stopping_ends_the_child_process():
    def stop():
        raise Cancelled

    before = multiprocessing.active_children()
    with pytest.raises(Cancelled):
        find_brain(scan("T1", skull=True), stop)
    assert set(multiprocessing.active_children()) <= set(before)


def test_finding_no_brain_is_a_failure(monkeypatch):
    monkeypatch.setattr("engine.preprocessing.brain.head.has_deepbet", lambda: True)
    monkeypatch.setattr("engine.preprocessing.brain.head.find_brain", lambda *_: Volume(BRAIN & False, GRID))
    with pytest.raises(PreprocessingFailed, match="found 0 ml of brain"):
        only(STEPS, T1=scan("T1", skull=True)).finished(0)


def test_most_of_a_known_bias_field_is_removed():
    true = scan("T1").voxels
    x, y, _ = np.moveaxis(heads.head_mm(GRID) / heads.RADII_MM, -1, 0)
    field = np.exp(0.2 * x - 0.15 * y**2)
    (corrected,) = only(("bias-correction",), T1=Volume(true * field, GRID)).finished(0)
    assert np.log(corrected.voxels[BRAIN] / true[BRAIN]).std() < 0.4 * np.log(field[BRAIN]).std()


def test_scans_centred_on_zero_pass_bias_correction_unchanged():
    centred = Volume((scan("T1").voxels - 72) * BRAIN, GRID)
    (result,) = only(("skull-stripping", "bias-correction"), T1=centred).finished(0)
    np.testing.assert_array_equal(result.voxels, centred.voxels)


def test_the_scanner_scale_does_not_matter():
    dim, bright = (
        only(STEPS[:4], T1=Volume(scan("T1").voxels * scale, GRID)).finished(0)[0].voxels
        for scale in (1e-3, 1e4)
    )
    assert np.median(dim[BRAIN]) == pytest.approx(1)
    np.testing.assert_allclose(dim, bright, atol=0.01)


def test_diffusion_lowers_noise_and_keeps_an_edge():
    step = np.where(np.indices(GRID.shape_ijk)[0] < 20, 100.0, 200.0)
    noisy = step + np.random.default_rng(0).normal(0, 5, step.shape)
    (smooth,) = only(("diffusion",), T1=Volume(noisy, GRID)).finished(0)
    assert (smooth.voxels - step).std() < 3
    assert smooth.voxels[20].mean() - smooth.voxels[19].mean() > 97


def test_results_repeat_exactly():
    first, second = (only(STEPS, T1=scan("T1"), T2=scan("T2", T2_GRID, TURNED)).finished(0) for _ in range(2))
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one.voxels, other.voxels)


def test_step_names_as_people_type_them():
    assert parse_steps(" Diffusion; N4,skull stripping,") == (
        "skull-stripping",
        "bias-correction",
        "diffusion",
    )
    with pytest.raises(UserError, match=r"no preprocessing step 'blur'.*registration"):
        parse_steps("blur")


def test_plans_and_models_load_without_simpleitk():
    code = "import sys, engine.inference.model, engine.studies.study; sys.exit('SimpleITK' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("steps", [STEPS, STEPS[1:], STEPS[2:]])
def test_working_in_the_brains_box_gives_what_the_whole_grid_gives(steps):
    head = only(steps, T1=scan("T1"), T2=scan("T2", T2_GRID, TURNED))
    *_, last = head.stages(1)
    for boxed, whole in zip(head.finished(1), last.channels, strict=True):
        assert boxed.grid == T2_GRID
        np.testing.assert_allclose(boxed.voxels, whole.voxels, atol=1e-5)


@pytest.mark.parametrize("shift_mm", [0, 50, -70, 400])
def test_a_region_is_resampled_wherever_it_lies(shift_mm):
    region = moved(Volume(BRAIN, GRID), heads.pose((10, 20, -15), (shift_mm, 0, 3)))
    share = resample_scan(Volume(BRAIN.astype(np.float32), region.grid), T2_GRID).voxels
    np.testing.assert_array_equal(region_on(region, T2_GRID).voxels, share > 0.5)


def test_two_cases_strip_and_register_at_the_same_time(monkeypatch):
    everyone = threading.Barrier(4, timeout=20)

    def once_all_have_begun(result):
        def wait(*_):
            everyone.wait()
            return result

        return wait

    module = "engine.preprocessing.brain.head"
    monkeypatch.setattr("engine.core.parallel.usable_processors", lambda: 2)
    monkeypatch.setattr(f"{module}.has_deepbet", lambda: True)
    monkeypatch.setattr(f"{module}.find_brain", once_all_have_begun(Volume(BRAIN, GRID)))
    monkeypatch.setattr(f"{module}.register", once_all_have_begun(Registration(np.eye(4), 0, 1)))
    cases = [only(STEPS[:2], T1=scan("T1", skull=True), T2=scan("T2", skull=True)) for _ in range(2)]
    for t1, _ in parallel_map(lambda head: head.finished(0), cases):
        np.testing.assert_array_equal(t1.voxels, scan("T1").voxels)
