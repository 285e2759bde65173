import pytest

from engine.core.errors import UserError
from engine.storage.ledger import LEDGER_FILE
from engine.storage.names import distinct_stems, file_stem
from engine.storage.outputs import OutputExists, OutputWriter


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Mustermann.csv"


def write(path, content=b"ours", origin="/scans/Mustermann", **options):
    OutputWriter(path.parent, [path], origin, **options).write_bytes(path, content)


def test_an_unchanged_output_of_the_same_input_is_replaced(path):
    write(path)
    write(path, b"again")
    assert path.read_bytes() == b"again"
    assert b"Mustermann" not in path.with_name(LEDGER_FILE).read_bytes()


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([lambda path: path.write_text("theirs")], "no record"),
        ([write, lambda path: path.write_text("theirs")], "has been changed"),
        ([lambda path: write(path, origin="another")], "another input"),
        ([write, lambda path: write(path, b"other", "another", overwrite=True)], "another input"),
    ],
)
def test_any_other_file_needs_overwrite(path, steps, cause):
    for step in steps:
        step(path)
    before = path.read_bytes()
    with pytest.raises(OutputExists, match=f"{cause}.*--overwrite"):
        write(path, b"new")
    assert path.read_bytes() == before
    write(path, b"new", overwrite=True)
    assert path.read_bytes() == b"new"


def test_an_input_is_never_replaced(path):
    path.write_text("theirs")
    (link := path.with_name("link")).symlink_to(path)
    with pytest.raises(UserError, match="inputs are never changed"):
        write(path, inputs=[link], overwrite=True)


def test_nor_is_a_file_that_appears_while_the_job_works(path):
    writer = OutputWriter(path.parent, [path], "input")
    path.write_text("theirs")
    with pytest.raises(OutputExists):
        writer.write_bytes(path, b"ours")
    assert [(each.name, each.read_text()) for each in path.parent.iterdir()] == [(path.name, "theirs")]


def test_a_ledger_that_a_crash_cut_short_still_serves(path):
    path.with_name(LEDGER_FILE).write_bytes(b'\xff\n{"name": "12')
    write(path)
    write(path, b"again")
    assert path.read_bytes() == b"again"


def test_a_file_in_a_folders_place_is_named(path):
    path.touch()
    with pytest.raises(UserError, match=r"Mustermann\.csv: is a file"):
        write(path / "a" / "b.nii")


def test_names_are_distinct_and_allowed_on_every_disk():
    stems = distinct_stems(["P01", "p01", "p02", "caf\u00e9", "cafe\u0301"])
    assert len({stem.lower() for stem in stems.values() if stem.isascii()}) == 5
    assert stems["p02"] == "p02"
    assert [file_stem(name) == name for name in ("NUL", "con.1", "control")] == [False, False, True]
