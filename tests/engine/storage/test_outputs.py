import pytest

from engine.core.errors import UserError
from engine.storage.outputs import OutputWriter


@pytest.fixture
def theirs(tmp_path):
    (tmp_path / "theirs.csv").write_text("theirs")
    return tmp_path / "theirs.csv"


def test_a_file_is_replaced_only_if_the_job_says_that_it_may_be(theirs):
    with pytest.raises(UserError, match="would be overwritten"):
        OutputWriter([theirs.with_name("new.csv"), theirs])
    OutputWriter([theirs], replaceable=[theirs]).write_bytes(theirs, b"ours")
    assert theirs.read_text() == "ours"


def test_an_input_is_never_replaced(theirs):
    with pytest.raises(UserError, match="inputs are never changed"):
        OutputWriter([theirs], replaceable=[theirs], inputs=[theirs.parent / "x" / ".." / theirs.name])


def test_nor_is_a_file_that_appears_while_the_job_works(tmp_path):
    writer = OutputWriter([path := tmp_path / "out.csv"])
    path.write_text("theirs")
    with pytest.raises(UserError, match="would be overwritten"):
        writer.write_bytes(path, b"ours")
    assert path.read_text() == "theirs"


def test_a_file_in_a_folders_place_is_named(theirs):
    with pytest.raises(UserError, match=r"theirs\.csv: is a file"):
        OutputWriter([theirs / "a" / "b.nii"])
