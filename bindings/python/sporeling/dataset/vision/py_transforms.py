"""The 1.x path of the image transforms that worked on Pillow images and on (C, H, W) arrays."""

from collections.abc import Sequence

from sporeling.dataset.vision import _convert, _mix
from sporeling.dataset.vision.transforms import *


class Decode(_convert.Decode):  # type: ignore[no-redef]
    """Decodes an image file's bytes into a Pillow image in RGB."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class Normalize(_convert.Normalize):  # type: ignore[no-redef]
    """Computes `(x - mean) / std` for each channel of a (C, H, W) array."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std, is_hwc=False)


class NormalizePad(_convert.NormalizePad):  # type: ignore[no-redef]
    """Normalizes a (C, H, W) array and adds a channel of zeros."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32") -> None:
        super().__init__(mean, std, dtype, is_hwc=False)


class Cutout(_mix.CutOut):
    """Zeroes random squares of a (C, H, W) array."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)
