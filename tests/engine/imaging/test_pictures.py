import shutil
import struct
import zlib

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image, ImageOps

from engine.core.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.io.finding import find_sources
from engine.imaging.io.formats import default_mask_format
from engine.imaging.io.notes import read_note
from engine.imaging.io.reading import one_source, read_mask, read_scan
from engine.imaging.io.writing import write_mask
from engine.imaging.picture_pairing import turned_to_fit
from engine.imaging.volume import Mask, Volume
from tests.engine.imaging.made_files import mask_at, noise, save_nifti, scan_at

# Arrays are indexed [row, column] here, as Pillow's are.
GREY, RGB = noise((6, 9)).astype(np.uint8), noise((6, 9, 3)).astype(np.uint8)
_ROWS, _COLUMNS = np.indices((60, 80))
LABELS = np.select([np.hypot(_ROWS - 20, _COLUMNS - 27) < radius for radius in (8, 17)], [2, 1]).astype(
    np.uint8
)
COLOURS = np.array([(0, 0, 0), (0, 255, 0), (128, 0, 128)], np.uint8)


def save(path, pixels, orientation=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][274] = orientation
    image.save(path, **options)
    return path


def with_palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


def shown(*volumes):
    """The pixels as the axial view lays them out: right to the left, and anterior upwards."""
    return np.stack([volume.to_ras().voxels[::-1, ::-1, 0].T for volume in volumes], axis=-1).squeeze()


def codes(read):
    return [warning.code for warning in read.warnings]


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        *((f"a.{suffix}", pixels) for suffix in ("png", "TIF", "bmp") for pixels in (GREY, RGB)),
        *((f"a.{suffix}", GREY * np.uint16(250)) for suffix in ("png", "tiff")),
        ("a.tif", GREY / np.float32(7)),
    ],
)
def test_picture_shows_upright_with_its_own_values_and_no_millimetres(tmp_path, name, pixels):
    source = one_source(save(tmp_path / name, pixels, dpi=(300, 300)))
    scan = read_scan(source)
    assert np.array_equal(shown(*scan.volumes), pixels)
    assert (source.name, source.is_picture, scan.is_colour, scan.warnings) == (
        "a",
        True,
        pixels.ndim == 3,
        (),
    )
    assert scan.volumes[0].grid.size_text(5) == "5 pixels"


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_colour_of_16_bits_keeps_them(tmp_path, name):
    pixels = noise((6, 9, 3), np.uint16)
    sitk.WriteImage(sitk.GetImageFromArray(pixels, isVector=True), tmp_path / name)
    assert np.array_equal(shown(*scan_at(tmp_path).volumes), pixels)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P"])
def test_grey_saved_as_colour_is_one_channel(tmp_path, mode):
    assert np.array_equal(
        shown(*scan_at(save(tmp_path / "a.png", Image.fromarray(GREY).convert(mode))).volumes), GREY
    )


def test_alpha_leaves_no_trace_in_a_scan(tmp_path):
    scan = scan_at(save(tmp_path / "a.png", np.dstack([RGB, 255 * (GREY % 2)])))
    assert np.array_equal(shown(*scan.volumes), RGB)


def test_palette_gives_colours_and_either_kind_joins_the_other(tmp_path):
    scan = scan_at(save(tmp_path / "a.gif", with_palette(LABELS, COLOURS)))
    assert np.array_equal(shown(*scan.volumes), COLOURS[LABELS])
    grey = np.array(Image.fromarray(COLOURS[LABELS]).convert("L"))
    assert np.array_equal(shown(*scan.as_grey().as_colour().volumes), np.dstack([grey] * 3))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, name, orientation):
    path = save(tmp_path / name, GREY, orientation)
    with path.open("rb") as stream:
        expected = ImageOps.exif_transpose(Image.open(stream))
    assert np.array_equal(shown(*scan_at(path).volumes), expected)


@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
@pytest.mark.parametrize("columns", [60, 80])
@pytest.mark.parametrize("drawn_upright", [True, False])
def test_mask_without_exif_lands_on_its_turned_picture(tmp_path, orientation, columns, drawn_upright):
    stored = LABELS[:, :columns]
    (picture,) = scan_at(save(tmp_path / "a.jpg", 90 * stored + 20, orientation)).volumes
    expected = np.array(ImageOps.exif_transpose(Image.open(save(tmp_path / "b.png", stored, orientation))))
    mask = mask_at(save(tmp_path / "c.png", expected if drawn_upright else stored), picture.grid)
    assert codes(mask) == (["turn-uncertain"] if expected.shape == stored.shape else [])
    mask = turned_to_fit(mask, picture)
    assert (shown(mask.volume).tolist(), mask.warnings) == (expected.tolist(), ())
    write_mask(mask, tmp_path / "d.png", "png")
    assert np.array_equal(Image.open(tmp_path / "d.png"), expected)
    assert mask_at(tmp_path / "d.png", picture.grid).warnings == ()


def test_pages_are_slices_of_unknown_size_and_a_thumbnail_is_none(tmp_path):
    pages = noise((4, 6, 9), np.uint16)
    others = [Image.fromarray(page) for page in (*pages[1:], pages[0, :2, :3])]
    source = one_source(
        save(tmp_path / "a.tif", pages[0], save_all=True, append_images=others, compression="tiff_lzw")
    )
    (volume,) = read_scan(source).volumes
    assert np.array_equal(volume.voxels.T, pages)
    assert (source.is_picture, volume.grid.size_unit) == (False, "voxels")


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (2, 4), "metadata": {"axes": "ZCYX", "unit": "um", "spacing": 3}},
        {
            "ome": True,
            "metadata": {
                "axes": "ZCYX",
                "PhysicalSizeX": 0.5,
                "PhysicalSizeXUnit": "µm",
                "PhysicalSizeY": 0.25,
                "PhysicalSizeZ": 3,
            },
        },
    ],
)
def test_microscope_stack_gives_channels_and_its_scale(tmp_path, options):
    pages = noise((5, 2, 6, 9), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pages, **options)
    volumes = scan_at(tmp_path).volumes
    assert np.array_equal(np.stack([volume.voxels.T for volume in volumes], axis=1), pages)
    assert volumes[0].grid.spacing_ijk_mm == pytest.approx((0.0005, 0.00025, 0.003))


@pytest.mark.parametrize("levels", [(0, 1, 2), (0, 128, 255), (0, 255, 255), (0, 300, 7)])
def test_grey_levels_are_the_labels(tmp_path, levels):
    pixels = np.array(levels, np.min_scalar_type(max(levels)))[LABELS]
    mask = mask_at(save(tmp_path / "a.png", pixels))
    assert (shown(mask.volume).tolist(), mask.names, mask.warnings) == (pixels.tolist(), {}, ())


@pytest.mark.parametrize(
    ("stored", "top"), [(LABELS > 0, 255), (LABELS, 255), (LABELS.astype(np.uint16), 65535)]
)
def test_tiff_whose_zero_is_white_is_inverted_as_a_scan_but_not_as_a_mask(tmp_path, stored, top):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    values = 255 * stored if stored.dtype == bool else stored
    assert np.array_equal(shown(mask_at(tmp_path).volume), values)
    assert np.array_equal(shown(*scan_at(tmp_path).volumes), top - values)


@pytest.mark.parametrize("quality", [60, 90])
@pytest.mark.parametrize("levels", [(0, 255, 255), (0, 128, 255), (0, 200, 100)])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_mask_gives_back_its_levels(tmp_path, levels, quality, mode):
    pixels = np.array(levels, np.uint8)[LABELS]
    mask = mask_at(save(tmp_path / "a.jpg", Image.fromarray(pixels).convert(mode), quality=quality))
    assert (np.unique(mask.volume.voxels).tolist(), mask.warnings) == (sorted(set(levels)), ())
    assert (shown(mask.volume) != pixels).sum() <= 5


def test_thin_lines_survive_jpeg_even_under_another_name(tmp_path):
    lines = np.uint8(255) * ((_ROWS + _COLUMNS // 3) % 6 == 0)
    assert np.array_equal(shown(mask_at(save(tmp_path / "a.png", lines, format="JPEG")).volume), lines)


def test_anti_aliased_edge_makes_no_labels_of_its_own(tmp_path):
    large = Image.fromarray(np.array([0, 255, 128], np.uint8)[LABELS]).resize((240, 180), Image.BILINEAR)
    mask = mask_at(save(tmp_path / "a.png", large))
    assert np.array_equal(shown(mask.volume)[1::3, 1::3], np.array([0, 255, 128])[LABELS])
    assert (np.unique(mask.volume.voxels).tolist(), codes(mask)) == ([0, 128, 255], ["fractional-mask"])


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.png", COLOURS[LABELS]),
        ("a.jpg", COLOURS[LABELS]),
        (
            "a.png",
            np.dstack([np.where(LABELS[..., None], COLOURS[LABELS], 255), 90 * (LABELS > 0)]).astype(
                np.uint8
            ),
        ),
        ("a.png", with_palette(LABELS, COLOURS)),
        ("a.png", with_palette(2 - LABELS, COLOURS[::-1])),
    ],
)
def test_each_colour_is_a_named_label(tmp_path, name, image):
    mask = mask_at(save(tmp_path / name, image))
    assert {mask.names[value]: colour for value, colour in mask.colours.items()} == {
        "Green": "#00ff00",
        "#800080": "#800080",
    }
    value_of = {name: value for value, name in mask.names.items()}
    expected = np.array([0, value_of["Green"], value_of["#800080"]])[LABELS]
    assert (shown(mask.volume) != expected).sum() <= (15 if name == "a.jpg" else 0)


def test_a_colours_value_does_not_depend_on_the_others_and_an_index_is_kept(tmp_path):
    both, one = (mask_at(save(tmp_path / "a.png", COLOURS[each])) for each in (LABELS, LABELS & 2))
    assert one.colours.items() < both.colours.items()
    assert np.array_equal(
        shown(mask_at(save(tmp_path / "b.png", with_palette(LABELS, COLOURS))).volume), LABELS
    )


@pytest.mark.parametrize(
    "image", [Image.fromarray(LABELS > 0), np.dstack([COLOURS[0 * LABELS], np.uint8(255) * (LABELS > 0)])]
)
def test_mask_of_one_bit_or_in_the_alpha_channel(tmp_path, image):
    assert np.array_equal(shown(mask_at(save(tmp_path / "a.png", image)).volume), 255 * (LABELS > 0))


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("a.jpg", LABELS, "small label values"),
        ("a.jpg", (_ROWS + 2 * _COLUMNS).astype(np.uint8), "not a mask"),
        ("a.png", noise((60, 80, 3)).astype(np.uint8), "not a mask"),
        ("a.png", LABELS.T, "60 × 80 pixels and its picture 80 × 60"),
    ],
)
def test_what_cannot_be_this_pictures_mask_is_refused(tmp_path, name, pixels, cause):
    with pytest.raises(UserError, match=cause):
        mask_at(save(tmp_path / name, pixels), Grid.of_picture((80, 60, 1)))


def test_mask_at_half_size_is_enlarged_and_takes_the_pictures_scale(tmp_path):
    mask = mask_at(save(tmp_path / "a.png", LABELS), Grid.of_picture((160, 120, 1), (0.5, 0.5, 1)))
    assert np.array_equal(shown(mask.volume), np.kron(LABELS, np.ones((2, 2))))
    assert (codes(mask), mask.volume.grid.size_text(8)) == (["mask-resampled"], "2 mm²")


@pytest.mark.parametrize("name", ["b.nii.gz", "b.nrrd", "cropped.nrrd"])
def test_mask_drawn_on_the_picture_in_an_itk_program(tmp_path, name):
    drawn = sitk.JoinSeries([sitk.ReadImage(save(tmp_path / "a.png", LABELS))])
    sitk.WriteImage(drawn[5:50, 2:40] if "cropped" in name else drawn, tmp_path / name)
    mask = mask_at(tmp_path / name, scan_at(tmp_path / "a.png").volumes[0].grid)
    assert (shown(mask.volume).tolist(), mask.warnings) == (LABELS.tolist(), ())


@pytest.mark.parametrize("top", [2, 255, 700])
def test_written_png_holds_the_values_and_comes_back_with_its_names(tmp_path, top):
    pixels, grid = np.array([0, 1, top], np.uint16)[LABELS], Grid.of_picture((80, 60, 1))
    mask = Mask(Volume(pixels.T[..., None], grid), {1: "Läsion", top: "ignore"}, {1: "#102030"}, note="draft")
    write_mask(mask, path := tmp_path / "a.png", default_mask_format(grid))
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), pixels)
    back = mask_at(path, grid)
    assert (shown(back.volume).tolist(), back.names, back.colours) == (
        pixels.tolist(),
        mask.names,
        mask.colours,
    )
    assert read_note(path) == "draft"


def test_volume_is_not_written_as_a_png(tmp_path):
    with pytest.raises(UserError, match="holds one slice"):
        write_mask(Mask(Volume(RGB, Grid.from_spacing(RGB.shape, (1, 1, 1)))), tmp_path / "a.png", "png")


def test_preview_beside_a_volume_is_marked_and_not_taken_for_it(tmp_path):
    (tmp_path / "in").mkdir()
    save(tmp_path / "in/preview.png", RGB)
    save_nifti(tmp_path / "in/scan.nii", RGB)
    archive = tmp_path / shutil.make_archive(tmp_path / "in", "zip", tmp_path / "in")
    preview, scan = find_sources(archive)[0]
    assert (preview.is_picture, scan.is_picture, one_source(archive)) == (True, False, scan)
    assert np.array_equal(shown(*read_scan(preview).volumes), RGB)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_half_copied_picture_is_refused(tmp_path, name, kept):
    whole = save(tmp_path / name, noise((60, 80)).astype(np.uint8)).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(UserError, match=f"{name}: is (damaged|cut short)"):
        scan_at(tmp_path)


def test_huge_picture_is_refused_from_its_header(tmp_path):
    content = bytearray(save(tmp_path / "a.png", GREY).read_bytes())
    content[16:24] = struct.pack(">II", 30000, 30000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UserError, match="30,000 × 30,000 pixels"):
        scan_at(tmp_path)


@pytest.mark.parametrize(
    ("scan", "mask", "channels", "values"),
    [
        ("chest-xray/images/JPCLN001.png", "chest-xray/masks/JPCLN001.png", 1, [0, 1, 2, 3]),
        ("breast-us/benign_001.png", "breast-us/benign_001_mask.png", 1, [0, 255]),
        ("polyps/images/val_099.jpg", "polyps/masks/val_099.jpg", 3, [0, 255]),
        ("blood-cells/images/d2_100.jpg", "blood-cells/masks/d2_100.png", 3, [0, 128, 255]),
    ],
)
def test_public_cohorts_read_without_a_warning(real_data, scan, mask, channels, values):
    volumes = scan_at(real_data / scan).volumes
    found = read_mask(one_source(real_data / mask), volumes[0].grid)
    assert (len(volumes), np.unique(found.volume.voxels).tolist(), found.warnings) == (channels, values, ())


def test_a_tiff_with_too_many_pages_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.imaging.io.pictures.files.MAX_TIFF_PAGES", 3)
    page = Image.new("L", (4, 4))
    page.save(path := tmp_path / "stack.tif", save_all=True, append_images=[page] * 3)
    with pytest.raises(UserError, match="more than 3 pages"):
        scan_at(path)
