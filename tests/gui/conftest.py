import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def garbage_goes_on_the_gui_thread():
    """As in the window: see gui/garbage.py."""
    gc.disable()
    yield
    gc.collect()
    gc.enable()
