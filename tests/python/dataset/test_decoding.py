"""Image files with odd metadata, without an end, or that are programs."""

import io
import struct
import subprocess
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sporeling.dataset import vision

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8))


def saved(kind, **options):
    PICTURE.save(file := io.BytesIO(), kind, **options)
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
