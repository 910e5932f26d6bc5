"""Reading and writing image files. As in MindSpore, whatever fails raises RuntimeError."""

import io
import os
from pathlib import Path

import numpy as np

from sporeling import _arguments as check
from sporeling._atomic import replacing
from sporeling.dataset.transforms._values import Value, as_array
from sporeling.dataset.vision._decoding import decoding, in_mode, picture_in
from sporeling.dataset.vision._image import pillow
from sporeling.dataset.vision._kinds import ImageReadMode

FileName = str | os.PathLike[str]


def _read(owner: str, filename: FileName) -> bytes:
    try:
        return Path(check.typed(owner, "filename", filename, str, os.PathLike)).read_bytes()
    except OSError as error:
        raise RuntimeError(check.rule(owner, f"the file cannot be read: {error}")) from error


def _write(owner: str, filename: FileName, content: np.ndarray) -> None:
    try:
        with replacing(
            os.fspath(check.typed(owner, "filename", filename, str, os.PathLike))
        ) as file:
            file.write(content.tobytes())
    except OSError as error:
        raise RuntimeError(check.rule(owner, f"the file cannot be written: {error}")) from error


def _encoded(owner: str, image: Value, kind: str, **options: int) -> np.ndarray:
    pixels = as_array(image)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        found = f"{pixels.dtype} {pixels.shape}"
        rule = f"the image must be uint8 (H, W), (H, W, 1) or (H, W, 3), but got {found}"
        raise RuntimeError(check.rule(owner, rule))
    pillow().fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return np.array(file.getbuffer())


def read_file(filename: FileName) -> np.ndarray:
    """Return a file's bytes as a vector of uint8.

    >>> dataset.vision.write_file("note", np.uint8([104, 105]))
    >>> dataset.vision.read_file("note").tobytes()
    b'hi'
    """
    return np.frombuffer(bytearray(_read("read_file", filename)), np.uint8)


def write_file(filename: FileName, data: Value) -> None:
    """Write a vector of uint8. The file is replaced whole, or not at all.

    >>> dataset.vision.write_file("note", np.uint8([104, 105]))
    >>> open("note").read()
    'hi'
    """
    if (content := as_array(data)).dtype != np.uint8 or content.ndim != 1:
        rule = f"'data' must be a vector of uint8, but got {content.dtype} {content.shape}"
        raise RuntimeError(check.rule("write_file", rule))
    _write("write_file", filename, content)


def read_image(filename: FileName, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Return a file's pixels as an array (H, W, C), in grey or in RGB. Alpha is dropped.

    As in MindSpore, `GRAYSCALE` and `COLOR` give uint8 and turn the image upright by its EXIF
    orientation. `UNCHANGED` does not turn it, and keeps grey levels of 16 bits or in floats.

    >>> dataset.vision.write_png("grey.png", np.zeros((4, 6), np.uint8))
    >>> read, modes = dataset.vision.read_image, dataset.vision.ImageReadMode
    >>> read("grey.png").shape, read("grey.png", modes.COLOR).shape
    ((4, 6, 1), (4, 6, 3))
    """
    check.typed("read_image", "mode", mode, ImageReadMode)
    content = _read("read_image", filename)
    with decoding("read_image", f"'{filename}'"):
        picture = picture_in(content)
        is_grey = len(picture.getbands()) == 1 and picture.mode != "P"
        if mode != ImageReadMode.UNCHANGED:
            pillow("ImageOps").exif_transpose(picture, in_place=True)
            is_grey = mode == ImageReadMode.GRAYSCALE
        elif is_grey and picture.mode != "1":
            return np.array(picture)[..., None]
        return np.atleast_3d(in_mode(picture, "L" if is_grey else "RGB"))


def encode_jpeg(image: Value, quality: int = 75) -> np.ndarray:
    """Return the bytes of a JPEG file, for a uint8 image in grey or RGB. `quality` is 1 to 100.

    >>> data = dataset.vision.encode_jpeg(np.full((8, 8, 3), 200, np.uint8), 95)
    >>> dataset.vision.Decode()(data)[0, 0].tolist()
    [200, 200, 200]
    """
    quality = check.integer("encode_jpeg", "quality", quality, 1, 100)
    return _encoded("encode_jpeg", image, "JPEG", quality=quality)


def encode_png(image: Value, compression_level: int = 6) -> np.ndarray:
    """Return the bytes of a PNG file, for a uint8 image in grey or RGB. The level is 0 to 9.

    >>> data = dataset.vision.encode_png(np.uint8([[[1, 2, 3]]]))
    >>> dataset.vision.Decode()(data).tolist()
    [[[1, 2, 3]]]
    """
    level = check.integer("encode_png", "compression_level", compression_level, 0, 9)
    return _encoded("encode_png", image, "PNG", compress_level=level)


def write_jpeg(filename: FileName, image: Value, quality: int = 75) -> None:
    """Write what `encode_jpeg` gives.

    >>> dataset.vision.write_jpeg("black.jpg", np.zeros((4, 6, 3), np.uint8))
    >>> dataset.vision.read_image("black.jpg").shape
    (4, 6, 3)
    """
    _write("write_jpeg", filename, encode_jpeg(image, quality))


def write_png(filename: FileName, image: Value, compression_level: int = 6) -> None:
    """Write what `encode_png` gives.

    >>> dataset.vision.write_png("dot.png", np.uint8([[[1, 2, 3]]]))
    >>> dataset.vision.read_image("dot.png").tolist()
    [[[1, 2, 3]]]
    """
    _write("write_png", filename, encode_png(image, compression_level))
