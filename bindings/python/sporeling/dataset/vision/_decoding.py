"""Reading the pixels of an image file through Pillow."""

import functools
import io
import re

import numpy as np

from sporeling.dataset.transforms._values import PilImage
from sporeling.dataset.vision._image import pillow

# Pillow gives PostScript to Ghostscript, and what an IPTC file wraps to any of its readers. The
# others it only recognises.
_NOT_READ = {"EPS", "IPTC", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}
_PNG, _JPEG_START, _JPEG_END = b"\x89PNG\r\n\x1a\n", b"\xff\xd8", b"\xff\xd9"
_JPEG_SEGMENT = re.compile(rb"\xff+([^\xda\xff])(..)", re.DOTALL)
# Comments and application data
_JPEG_METADATA = {*range(0xE0, 0xF0), 0xFE}
# Those of JFIF and Adobe name the colour space, if they are whole.
_JPEG_COLORS = re.compile(rb"JFIF\0.{9}|Adobe.{7}", re.DOTALL)


@functools.cache
def _formats(known: int) -> list[str]:
    """List the formats to try. `known` changes when the program registers another, such as HEIF."""
    pillow().preinit()  # puts the common ones first
    pillow().init()
    return [name for name in pillow().ID if name not in _NOT_READ]


def _rgb(data: bytes) -> PilImage:
    image = pillow().open(io.BytesIO(data), formats=_formats(len(pillow().ID)))
    if image.mode == "F" or (image.mode, image.format) == ("I", "TIFF"):
        raise ValueError("its pixels are floats or signed, and so have no known white")
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip and not scale
        image = pillow().fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def _bare_png(data: bytes) -> bytes:
    """Leave out the chunks that PNG calls ancillary: those whose names begin in lower case."""
    kept, start = [_PNG], len(_PNG)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4], "big")
        if data[start + 4 : start + 5].isupper():
            kept.append(data[start:end])
        start = end
    return b"".join(kept)


def _bare_jpeg(data: bytes) -> bytes:
    kept, start = [_JPEG_START], len(_JPEG_START)
    while segment := _JPEG_SEGMENT.match(data, start):
        end = segment.start(2) + int.from_bytes(segment[2], "big")
        if segment[1][0] not in _JPEG_METADATA or _JPEG_COLORS.match(data, segment.end(), end):
            kept.append(data[start:end])
        start = end
    return b"".join([*kept, data[start:]])


def _unended_jpeg(data: bytes) -> PilImage:
    """Supply the end marker, unless the pixels depend on what else might have come before it."""
    body = data.removesuffix(b"\xff")
    image, padded = (_rgb(body + filler + _JPEG_END) for filler in (b"", b"\xa5\x3c" * 32))
    if image.tobytes() != padded.tobytes():
        raise ValueError("the file is cut short")
    return image


def decode(data: bytes) -> PilImage:
    """Return a file's pixels as a Pillow image in RGB, whatever state its metadata is in."""
    try:
        return _rgb(data)
    except Exception:  # Pillow's decoders raise errors of many types
        if data.startswith(_PNG):
            return _rgb(_bare_png(data))
        if data.startswith(_JPEG_START):
            return _unended_jpeg(_bare_jpeg(data))
        raise
