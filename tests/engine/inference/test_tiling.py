import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.inference import tiling as tiling_module
from engine.inference.tiling import Tiling, predict_probabilities


def two_classes(foreground):
    return np.concatenate([1 - foreground, foreground], axis=1)


@given(
    st.tuples(*[st.integers(1, 40)] * 3),
    st.sampled_from([(8, 8, 8), (1, 16, 4)]),
    st.integers(0, 2),
    st.none()
    | st.builds(tiling_module.TestTimeAugmentation, shift_zyx=st.just((0, 3, 1)), mirrored=st.booleans()),
    st.booleans(),
)
def test_windows_put_every_voxel_back_in_its_place(shape, patch, context, look, searches):
    image = np.random.default_rng(0).uniform(0.1, 1, (1, *shape)).astype(np.float16)
    tiling = Tiling(
        patch_zyx=patch,
        multiple_zyx=(1, 4, 4),
        context_slices=context,
        test_time_augmentation=look,
        coarse_to_fine=searches,
    )

    def echo(window):
        assert window.shape[3] % 4 == window.shape[4] % 4 == 0
        return two_classes(window[:, :, context : window.shape[2] - context])

    np.testing.assert_allclose(
        predict_probabilities(echo, image, tiling)[1], 255 * image[0].astype(float), atol=0.51
    )


def test_a_second_look_evens_out_what_depends_on_a_voxels_place_in_its_window():
    look = tiling_module.TestTimeAugmentation(shift_zyx=(0, 1, 0), mirrored=False)
    tiling = Tiling(patch_zyx=(4, 8, 8), multiple_zyx=(1, 1, 1), test_time_augmentation=look)

    def striped(window):
        return two_classes(np.indices(window.shape, np.float32)[3] % 2 * 0.8)

    foreground = predict_probabilities(striped, np.ones((1, 4, 8, 8), np.float16), tiling)[1]
    assert (foreground[:, 1:] == 102).all()
    assert (foreground[:, 0] == 0).all()  # the shifted copy does not reach it


@given(st.tuples(*[st.integers(0, 39)] * 3))
def test_a_search_finds_one_voxel_anywhere_and_backups_most_windows(place):
    image = np.random.default_rng(0).uniform(-2, -1, (1, 40, 40, 40)).astype(np.float16)
    image[0, *place] = 1
    windows = []

    def threshold(window):
        windows.append(window)
        return two_classes((window > 0).astype(np.float32))

    tiling = Tiling(patch_zyx=(8, 8, 8), multiple_zyx=(1, 1, 1), coarse_to_fine=True)
    probabilities = predict_probabilities(threshold, image, tiling)
    np.testing.assert_array_equal(probabilities, 255 * two_classes(1 * (image[None] > 0))[0])
    assert len(windows) <= 5**3 + 8  # without the search, 7 ** 3


def test_blank_windows_are_predicted_once_for_each_stretch_of_one_value():
    image = np.repeat(np.float16([0.25, 0.75]), 8 * 64).reshape(1, 16, 8, 8)
    windows = []

    def echo(window):
        windows.append(window)
        return two_classes(window)

    foreground = predict_probabilities(echo, image, Tiling(patch_zyx=(1, 8, 8), multiple_zyx=(1, 1, 1)))[1]
    assert foreground[:, 0, 0].tolist() == [64] * 8 + [191] * 8
    assert len(windows) == 2


def test_blank_slices_are_predicted_once_although_they_are_padded():
    windows = []

    def echo(window):
        windows.append(window)
        return two_classes(window)

    image = np.full((1, 9, 5, 6), 0.25, np.float16)
    foreground = predict_probabilities(echo, image, Tiling(patch_zyx=(1, 8, 8), multiple_zyx=(1, 1, 1)))[1]
    assert (foreground == 64).all()
    assert len(windows) == 1


@given(st.tuples(*[st.integers(1, 60)] * 3), st.sampled_from([1, 2, 4]))
def test_an_encoder_is_shown_the_same_whole_slices_by_every_window(shape, step):
    image = np.random.default_rng(0).uniform(0.1, 1, (1, *shape)).astype(np.float16)
    tiling = Tiling(patch_zyx=(8, 8, 8), multiple_zyx=(4, 4, 4), encoder_slice_step=step)
    framed = tiling_module.cut_window(image, *tiling_module.encoder_frame(shape, tiling))
    known = {each.tobytes() for each in framed[0, 0, step // 2 :: step]}

    def echo(window):
        assert all(each.tobytes() in known for each in window[0, 0, step // 2 :: step] if each.any())
        return two_classes(window)

    np.testing.assert_allclose(
        predict_probabilities(echo, image, tiling)[1], 255 * image[0].astype(float), atol=0.51
    )
