"""Reading and writing image files, also with odd metadata, without an end, or damaged."""

import contextlib
import io
import random
import struct
import subprocess
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sporeling.dataset import vision

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8))


def saved(kind, mode="RGB", **options):
    PICTURE.convert(mode).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def assert_decodes_as(content, clean):
    assert_array_equal(vision.Decode()(content), Image.open(io.BytesIO(clean)).convert("RGB"))


@pytest.mark.parametrize("place", [33, -12])
@pytest.mark.parametrize(
    ("body", "error"),
    [
        (b"iCCPp\0\0" + zlib.compress(bytes(3 << 20)), 0),
        (b"zTXtk\0\7", 0),
        (b"pHYs\1", 0),
        (b"tIME" + bytes(7), 1),
    ],
    ids=["large profile", "unknown compression", "short", "checksum"],
)
def test_png_metadata(body, error, place):
    clean = saved("PNG")
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body) ^ error)
    assert_decodes_as(clean[:place] + chunk + clean[place:], clean)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("marker", "body"),
    [
        (0xE0, b"JFIF\0"),
        (0xE1, b"Exif\0\0II*\0\xff\xff"),
        (0xE2, b"ICC_PROFILE\0"),
        (0xE2, b"MPF\0junk"),
        (0xED, b"Photoshop 3.0\08BIM\x03\xed"),
        (0xEE, b"Adobe"),
    ],
)
def test_jpeg_metadata(marker, body):
    clean = saved("JPEG")
    segment = struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
    assert_decodes_as(clean[:2] + segment + clean[2:], clean)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["WEBP", "TIFF"])
def test_other_metadata(kind):
    options = {"icc_profile": b"junk", "xmp": b"\xff<"} | (
        {"exif": b"junk"} if kind == "WEBP" else {}
    )
    assert_decodes_as(saved(kind, **options), saved(kind))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(progressive):
    clean = saved("JPEG", progressive=progressive)
    for lost in 1, 2:
        assert_decodes_as(clean[:-lost], clean)
    for lost in 40, len(clean) // 2:
        with pytest.raises(RuntimeError, match="cut short"):
            vision.Decode()(clean[:-lost])


def test_postscript_starts_no_program(monkeypatch):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: started.append(command))
    with pytest.raises(RuntimeError, match="format is not recognised"):
        vision.Decode()(saved("EPS"))
    assert not started


JPEGS = {
    "4:2:0": saved("JPEG"),
    "4:2:2": saved("JPEG", subsampling=1),
    "4:4:4": saved("JPEG", subsampling=0),
    "progressive": saved("JPEG", progressive=True),
    "restarts": saved("JPEG", restart_marker_blocks=2),
    "no conversion": saved("JPEG", keep_rgb=True),
    "grey": saved("JPEG", "L"),
    "CMYK": saved("JPEG", "CMYK"),
    "with a trailer": saved("JPEG") + b"more",
    "PNG": saved("PNG"),
}


@pytest.mark.parametrize("kind", JPEGS)
def test_a_box_has_the_pixels_of_the_whole_image(kind):
    whole = np.array(Image.open(io.BytesIO(JPEGS[kind])).convert("RGB"))
    assert_array_equal(vision.Decode()(JPEGS[kind]), whole)
    for seed in range(150):
        arguments = (40, 56), (0.001, 1), (0.05, 20), vision.Inter.NEAREST
        random.seed(seed)
        expected = vision.RandomResizedCrop(*arguments)(whole)
        random.seed(seed)
        assert_array_equal(vision.RandomCropDecodeResize(*arguments)(JPEGS[kind]), expected)


def test_black_ink():
    inks = np.random.default_rng(0).integers(0, 256, (16, 16, 4), np.uint8)
    Image.frombytes("CMYK", (16, 16), inks.tobytes()).save(file := io.BytesIO(), "JPEG")
    assert_decodes_as(file.getvalue(), file.getvalue())


@pytest.mark.parametrize("kind", ["4:2:0", "progressive", "restarts"])
def test_a_cut_jpeg_is_refused_wherever_the_box_lies(kind):
    crop = vision.RandomCropDecodeResize(2, (0.01, 0.01))
    for length in range(len(JPEGS[kind]) - 4):
        with pytest.raises(RuntimeError, match="cut short" if length > 1 else "not recognised"):
            crop(JPEGS[kind][:length])


def test_a_huge_jpeg_is_refused_by_its_header():
    clean = saved("JPEG")
    place = clean.index(b"\xff\xc0") + 5
    with pytest.raises(RuntimeError, match="limit is 178956970"):
        vision.Decode()(clean[:place] + struct.pack(">HH", 60000, 60000) + clean[place + 4 :])


def test_damaged_jpegs_give_pixels_or_an_error():
    draw, decoded = np.random.default_rng(0), 0
    for content in [*JPEGS.values()] * 100:
        data = np.frombuffer(content, np.uint8).copy()
        data[draw.integers(2, 700, 2)] = draw.integers(0, 16, 2)
        with contextlib.suppress(RuntimeError):
            assert vision.RandomCropDecodeResize(8)(data).shape == (8, 8, 3)
            decoded += 1
    assert 100 < decoded < 900


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_only_read_image_turns_by_exif_and_only_when_it_converts(kind, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    (path := tmp_path / "turned").write_bytes(saved(kind, exif=exif))
    stored = np.array(Image.open(path))
    assert_array_equal(vision.Decode()(vision.read_file(path)), stored)
    assert_array_equal(vision.read_image(path), stored)
    assert_array_equal(vision.read_image(path, vision.ImageReadMode.COLOR), np.rot90(stored, -1))
    grey = vision.read_image(path, vision.ImageReadMode.GRAYSCALE)
    assert_allclose(grey, np.rot90(stored, -1) @ [[0.299], [0.587], [0.114]], atol=0.51)


def test_read_image_keeps_sixteen_bits_and_drops_alpha(tmp_path):
    levels = np.array(PICTURE)[..., :1].astype(np.uint16) * 257
    Image.fromarray(levels[..., 0]).save(path := tmp_path / "a.png")
    assert_array_equal(vision.read_image(path), levels, strict=True)
    assert_array_equal(vision.read_image(path, vision.ImageReadMode.GRAYSCALE), levels >> 8)
    for mode in "RGBA", "P", "LA":
        PICTURE.convert(mode).save(path)
        assert_array_equal(vision.read_image(path), PICTURE.convert(mode).convert("RGB"))


def test_writing(tmp_path):
    pixels, path = np.array(PICTURE), tmp_path / "image"
    vision.write_jpeg(path, pixels, 40)
    assert path.read_bytes() == saved("JPEG", quality=40)
    vision.write_png(str(path), pixels[..., :1], 0)
    assert_array_equal(Image.open(path), pixels[..., 0])
    for call, text in [
        (lambda: vision.write_png(path, pixels / 255), "uint8"),
        (lambda: vision.write_file(path, pixels), "vector"),
        (lambda: vision.write_png(tmp_path / "no" / "folder", pixels), "cannot be written"),
        (lambda: vision.read_file(tmp_path / "absent"), "absent"),
        (lambda: vision.read_image(__file__), "test_decoding.py.*not recognised"),
    ]:
        with pytest.raises(RuntimeError, match=text):
            call()
    assert_array_equal(Image.open(path), pixels[..., 0])
