import json
import struct
import zlib

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from densemeans.cli.main import cli
from densemeans.images.reading import read_picture
from experiments.dlfcm import disc

GREY, TRUTH = (part[:, 8:] for part in disc(sd=4))
GREY = GREY.astype("u1")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(line, status=0):
    result = CliRunner().invoke(cli, ["segment", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def pixels(name):
    with Image.open(name) as file:
        return np.asarray(file)


def png(width, height, depth, colour, lines):
    """Pillow cannot write 16-bit colour, nor a header without its pixels."""
    header = struct.pack(">2I5B", width, height, depth, colour, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(lines), b"IEND"
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.png", mode) for mode in ("L", "P", "LA", "RGB", "RGBA", "deep")]
    + [("a.TIF", mode) for mode in ("L", "F", "I", "CMYK", "deep")]
    + [("a.jpg", "L"), ("a.jpg", "RGB")],
)
def test_every_kind_of_image_gives_the_same_labels(name, form):
    deep = Image.fromarray(GREY.astype("u2") * 16)
    (deep if form == "deep" else Image.fromarray(GREY).convert(form)).save(name, quality=98)
    run(f"{name} -k 3 -o out.png")
    np.testing.assert_array_equal(pixels("out.png"), TRUTH + 1)


def test_sixteen_bit_colour_keeps_every_bit(folder):
    values = np.random.default_rng(0).integers(2**16, size=(5, 7, 3)).astype(">u2")
    (folder / "a.png").write_bytes(png(7, 5, 16, 2, b"".join(b"\0" + v.tobytes() for v in values)))
    np.testing.assert_array_equal(read_picture("a.png").values, values)


def test_sixteen_bit_grey_with_alpha_keeps_every_bit(folder):
    values = np.random.default_rng(0).integers([2**16, 3], size=(5, 7, 2)).astype(">u2")
    (folder / "a.png").write_bytes(png(7, 5, 16, 4, b"".join(b"\0" + v.tobytes() for v in values)))
    picture = read_picture("a.png")
    np.testing.assert_array_equal(picture.values, values[..., :1])
    np.testing.assert_array_equal(picture.visible, values[..., 1] > 0)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_a_photograph_is_turned_as_its_exif_says(name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(name, exif=exif, quality=98)
    run(f"{name} -k 3 -o out.png")
    np.testing.assert_array_equal(pixels("out.png"), TRUTH + 1)


def test_transparent_and_masked_pixels_are_left_out():
    layers, mask = np.dstack([GREY, np.full_like(GREY, 255)]), np.ones(GREY.shape, bool)
    layers[:10], mask[:, :5] = 0, False
    Image.fromarray(layers).save("a.png")
    Image.fromarray(mask).save("mask.png")
    facts = json.loads(run("a.png -k 3 --mask mask.png -o out.npy --json"))
    expected = (TRUTH + 1) * mask * (layers[..., 1] > 0)
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    assert facts["sizes"] == np.bincount(expected.ravel())[1:].tolist()


def test_membership_maps_and_the_preview():
    Image.fromarray(GREY).save("a.png")
    assert "u-1.png to u-3.png" in run("a.png -k 3 -o o.tif --memberships u.png --preview p.png")
    run("a.png -k 3 -o o.tif --memberships u.tif")
    maps = read_picture("u.tif").values[..., 0]
    np.testing.assert_array_equal(maps.argmax(axis=0) + 1, pixels("o.tif"))
    np.testing.assert_array_equal(pixels("u-2.png"), np.rint(maps[1] * 255))
    assert len(np.unique(pixels("p.png")[:, -500:].reshape(-1, 3), axis=0)) == 3


def test_a_scan_keeps_its_affine_and_a_misplaced_mask_is_refused():
    nibabel = pytest.importorskip("nibabel")
    affine = np.array([[0, -2, 0, 10], [1.5, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]])
    scan = nibabel.Nifti1Image(np.dstack([GREY * 0.37] * 4), affine, dtype="i2")
    scan.to_filename("a.nii.gz")
    run("a.nii.gz -k 3 -o out.nii.gz --memberships u.nii --preview p.png")
    labels, maps = nibabel.load("out.nii.gz"), nibabel.load("u.nii")
    np.testing.assert_array_equal(labels.get_fdata(), np.dstack([TRUTH + 1] * 4))
    np.testing.assert_array_equal([labels.affine, maps.affine], [affine, affine])
    np.testing.assert_allclose(maps.get_fdata().sum(axis=3), 1, atol=1e-6)
    nibabel.Nifti1Image(np.ones(scan.shape), np.eye(4)).to_filename("mask.nii")
    assert "different affines" in run("a.nii.gz -k 3 --mask mask.nii -o out.nii", 2)


def test_a_volume_goes_from_npy_to_pages_of_a_tiff():
    np.save("a.npy", np.stack([GREY] * 5))
    run("a.npy -k 3 --method kmeans -o out.tif")
    np.testing.assert_array_equal(read_picture("out.tif").values[..., 0], [TRUTH + 1] * 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.png -o out.png", "no file called absent.png"),
        ("text.png -o out.png", "cannot read text.png"),
        ("cut.png -o out.png", "cannot read cut.png"),
        ("large.png -o out.png", "over the limit"),
        ("vast.png -o out.png", "over the limit"),
        ("a.png --mask volume.npy -o out.png", "the mask volume.npy has shape"),
        ("a.png -o out.jpg", "end its name in .png"),
        ("volume.npy -o out.png", "of a volume"),
        ("a.png -o a.png", "also an input"),
        ("a.png -o out.png --preview out.png", "two outputs"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(folder, line, message):
    Image.fromarray(GREY).save("a.png")
    np.save("volume.npy", np.ones((5, 5, 5)))
    (folder / "text.png").write_text("not an image")
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:900])
    (folder / "large.png").write_bytes(png(12_000, 12_000, 8, 0, b""))
    (folder / "vast.png").write_bytes(png(90_000, 90_000, 8, 0, b""))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in run(f"{line} -k 3", 2)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
