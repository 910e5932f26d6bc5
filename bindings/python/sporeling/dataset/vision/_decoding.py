"""Reading the pixels of an image file: JPEG through libjpeg-turbo, the others through Pillow."""

import contextlib
import functools
import io
from collections.abc import Iterator

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.dataset.transforms._values import PilImage, Value, as_array
from sporeling.dataset.vision._image import pillow, window

# Pillow gives PostScript to Ghostscript, and what an IPTC file wraps to any of its readers. The
# others it only recognises.
_NOT_READ = {"EPS", "IPTC", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}
_PNG = b"\x89PNG\r\n\x1a\n"


@functools.cache
def _formats(known: int) -> list[str]:
    """List the formats to try. `known` changes when the program registers another, such as HEIF."""
    pillow().preinit()  # puts the common ones first
    pillow().init()
    return [name for name in pillow().ID if name not in _NOT_READ]


def _bare_png(data: bytes) -> bytes:
    """Leave out the chunks that PNG calls ancillary: those whose names begin in lower case."""
    kept, start = [_PNG], len(_PNG)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4], "big")
        if data[start + 4 : start + 5].isupper():
            kept.append(data[start:end])
        start = end
    return b"".join(kept)


def _loaded(data: bytes) -> PilImage:
    try:
        image = pillow().open(io.BytesIO(data), formats=_formats(len(pillow().ID)))
    except pillow().UnidentifiedImageError:
        raise ValueError("its format is not recognised") from None
    image.load()
    return image


def picture_in(data: bytes) -> PilImage:
    """Return a file's pixels in their own mode. Damage to a PNG's metadata is passed over."""
    try:
        return _loaded(data)
    except Exception:  # Pillow's decoders raise errors of many types
        if data.startswith(_PNG):
            return _loaded(_bare_png(data))
        raise


def in_mode(image: PilImage, mode: str) -> np.ndarray:
    """Return the pixels in one of Pillow's modes of 8 bits."""
    if image.mode == "F" or (image.mode, image.format) == ("I", "TIFF"):
        raise ValueError("its pixels are floats or signed, and so have no known white")
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip and not scale
        image = pillow().fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image if image.mode == mode else image.convert(mode))


@contextlib.contextmanager
def decoding(owner: object, what: str = "the data") -> Iterator[None]:
    """Report a decoder's error, of whatever type, as the RuntimeError of `owner`."""
    try:
        yield
    except ImportError:
        raise
    except Exception as error:
        raise RuntimeError(
            check.rule(owner, f"{what} cannot be read as an RGB image: {error}")
        ) from error


class ImageFile:
    """A file's `size` (height, width), and its RGB pixels. A JPEG is decoded only as it is read."""

    def __init__(self, owner: object, data: Value) -> None:
        array = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else as_array(data)
        if array.dtype.kind != "S" and (array.ndim != 1 or array.itemsize != 1):
            rule = f"the input must be a file's bytes, not {array.dtype} {array.shape}"
            raise RuntimeError(check.rule(owner, rule))
        self._owner, self._bytes = owner, array.ravel().view(np.uint8)
        self._pixels: np.ndarray | None = None
        with decoding(owner):
            if not (size := _core.jpeg_size(self._bytes)):
                self._pixels = in_mode(picture_in(self._bytes.tobytes()), "RGB")
                size = self._pixels.shape[:2]
        self.size: tuple[int, int] = size

    def read(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        """Return the pixels of a box."""
        if self._pixels is not None:
            return np.asarray(window(self._pixels, top, left, height, width))
        with decoding(self._owner):
            return _core.decode_jpeg(self._bytes, top, left, height, width)
