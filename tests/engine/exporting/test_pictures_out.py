"""Pictures on their way out: PNG masks, and sizes in pixels."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from tests.engine.importing.cohorts import write_model

BOX = np.s_[4:9, 10:16]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def mask(value, box=BOX):
    pixels = np.zeros((20, 30), np.uint8)
    pixels[box] = value
    return pixels


def picture(seed, is_colour):
    noise = np.random.default_rng(seed).integers(20, 60, (20, 30, 3), np.uint8) + mask(180)[..., None]
    return noise if is_colour else noise[..., 0]


def pixels_of(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.mark.parametrize("channels", [("image",), ("Red", "Green", "Blue")])
def test_grey_and_colour_pictures_get_png_masks_from_either_kind_of_model(tmp_path, cli, channels):
    model, folder = write_model(tmp_path / "model.onnx", channels), tmp_path / "in"
    save(folder / "case1.bmp", picture(1, is_colour=False))
    save(folder / "case2.bmp", picture(2, is_colour=True))
    for _ in range(2):  # the results beside the pictures are then told from them
        assert len(cli("segment", model, folder, "--out", folder, "--json").json["cases"]) == 2
    assert all(np.array_equal(pixels_of(folder / f"case{number}.png"), mask(3)) for number in (1, 2))
    rows = csv.DictReader((folder / "volumes.csv").read_text("utf-8-sig").splitlines())
    assert [(row["voxels"], row["volume_ml"], row["area_mm2"]) for row in rows] == [("30", "", "")] * 2


def test_evaluate_measures_in_pixels(tmp_path, cli):
    files = save(tmp_path / "a.png", mask(1, np.s_[4:9, 13:19])), save(tmp_path / "b.png", mask(255))
    scores = cli("evaluate", *files, "--json").json["mean"]["1"]
    assert [scores[key] for key in ("dice", "hd95_px", "truth_pixels", "hd95_mm", "truth_ml")] == [
        0.5,
        3,
        30,
        None,
        None,
    ]
    table = cli("evaluate", *files).out
    assert "(pixels)" in table and "mm" not in table and "ml" not in table


def test_a_project_of_pictures_is_exported_as_png(tmp_path, cli):
    for number in range(3):
        save(tmp_path / f"in/images/case{number}.png", picture(number, is_colour=True))
        save(tmp_path / f"in/masks/case{number}.png", mask(2))
    cli("import", project := tmp_path / "project", tmp_path / "in")
    cli("export-masks", project, tmp_path / "masks")
    assert np.array_equal(pixels_of(tmp_path / "masks/case1.png"), mask(2))
    cli("export-nnunet", project, out := tmp_path / "dataset")
    dataset = json.loads((out / "dataset.json").read_text())
    assert (dataset["file_ending"], len(dataset["channel_names"])) == (".png", 3)
    assert np.array_equal(pixels_of(out / "labelsTr/case1.png"), mask(1))
    assert np.array_equal(pixels_of(out / "imagesTr/case1_0002.png"), picture(1, is_colour=True)[..., 2])


def test_convert_keeps_a_pictures_pixels_and_invents_no_size(tmp_path, cli):
    source = save(tmp_path / "a.bmp", picture(0, is_colour=True))
    assert cli("convert", source, tmp_path / "a.png", "--json").json["spacing_mm"] is None
    assert np.array_equal(pixels_of(tmp_path / "a.png"), picture(0, is_colour=True))
    cli("convert", save(tmp_path / "m.png", mask(2)), tmp_path / "m.nii.gz")
    assert (
        "30 × 20 pixels, with no pixel size"
        in cli("convert", tmp_path / "m.nii.gz", tmp_path / "back.png").out
    )
    assert np.array_equal(pixels_of(tmp_path / "back.png"), mask(2))
