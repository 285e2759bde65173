import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.imaging.io.label_files import parse_caret_labels, read_bids_labels, read_label_file

ITK_SNAP = """\
# IDX   -R-  -G-  -B-  -A--  VIS MSH  LABEL
    0     0    0    0  0.00  0   0    "Clear Label"
    1   255    0    0  1.00  1   1    "Left ventricle"
   12     0   30  255  1.00  1   1    "Läsion #2"
"""
TABLE = ({1: "Left ventricle", 12: "Läsion #2"}, {1: "#ff0000", 12: "#001eff"})


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels.txt"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_label_file(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        ITK_SNAP,
        "\ufeff" + ITK_SNAP.replace("\n", "\r\n\r\n"),
        "Heart study\n" + ITK_SNAP.replace("   ", "\t").replace("1.00", "1,00"),
    ],
)
def test_itk_snap_file_as_people_save_it(read, text):
    assert read(text) == TABLE


def test_slicer_colour_table(read):
    text = "# Color table file\n0 Background 0 0 0 0\n1 left_lung 128 174 128 255\n"
    assert read(text) == ({1: "left_lung"}, {1: "#80ae80"})


def test_slicer_colour_table_as_csv(tmp_path):
    path = tmp_path / "colours.csv"
    path.write_text('LabelValue,Name,Color_R,Color_G,Color_B,Color_A\n3,"lung, left",128,174,128,255\n')
    assert read_label_file(path) == ({3: "lung, left"}, {3: "#80ae80"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Read me first", "holds no labels"),
        (ITK_SNAP + "13 255 0", "line 5 does not describe a label"),
        (ITK_SNAP + '1 0 0 0 1 1 1 "Other"', "named both"),
        (ITK_SNAP.encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_are_named(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


@given(
    st.integers(0, len(ITK_SNAP)),
    st.integers(0, 30),
    st.binary(max_size=9) | st.text('0 9"#,\n٣²').map(str.encode),
)
def test_damaged_file_gives_labels_or_a_message(read, start, length, inserted):
    whole = ITK_SNAP.encode()
    with contextlib.suppress(UserError):
        names, colours = read(whole[:start] + inserted + whole[start + length :])
        assert all(0 < value < 65536 and name and len(colours[value]) == 7 for value, name in names.items())


@given(
    st.lists(
        st.sampled_from(['<Label Key="', "7", "9" * 30, '" Red="', '">', "<![CDATA[", "]]>", "&", "</Label>"])
    )
)
def test_damaged_header_extension_gives_only_usable_labels(parts):
    assert all(0 < value < 65536 and name for value, name in parse_caret_labels("".join(parts)).names.items())


def test_a_bids_label_table(tmp_path):
    path = tmp_path / "dseg.tsv"
    path.write_text("index\tname\tcolor\n0\tBackground\tn/a\n2\tPutamen, left\t#FF0000\n5\tn/a\tn/a\n")
    assert read_bids_labels(path) == ({2: "Putamen, left"}, {2: "#ff0000"})
    path.write_text("index\tname\n1\tCaudate\n1\tPutamen\n")
    with pytest.raises(UserError, match="line 3"):
        read_bids_labels(path)
