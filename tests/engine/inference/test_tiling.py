import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.inference.tiling import Tiling, predict_probabilities


@given(st.tuples(*[st.integers(1, 40)] * 3), st.sampled_from([(8, 8, 8), (1, 16, 4)]), st.integers(0, 2))
def test_windows_put_every_voxel_back_in_its_place(shape, patch, context):
    image = np.random.default_rng(0).random((1, *shape)).astype(np.float16)
    tiling = Tiling(patch_zyx=patch, multiple_zyx=(1, 4, 4), context_slices=context)

    def echo(window):
        assert window.shape[3] % 4 == window.shape[4] % 4 == 0
        labelled = window[:, :, context : window.shape[2] - context]
        return np.concatenate([1 - labelled, labelled], axis=1)

    np.testing.assert_allclose(
        predict_probabilities(echo, image, tiling)[1], 255 * image[0].astype(float), atol=0.51
    )
