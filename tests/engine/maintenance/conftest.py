import pytest

from tests.releases.stored import unpack


@pytest.fixture
def root(tmp_path):
    """A project with a finished study."""
    return unpack(tmp_path)
