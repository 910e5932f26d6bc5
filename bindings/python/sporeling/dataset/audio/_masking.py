"""Masks over a band of frequencies or a stretch of time, as in SpecAugment."""

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._random import stream
from sporeling.dataset.audio._signal import AudioTransform
from sporeling.dataset.transforms._base import built_in
from sporeling.dataset.transforms._values import Value


class MaskAlongAxis(AudioTransform):
    """Fills `mask_width` rows (`axis` 1) or columns (2) of spectrograms (..., frequency, time).

    >>> dataset.audio.MaskAlongAxis(1, 2, 0, axis=2)(np.ones((1, 4))).tolist()
    [[1.0, 0.0, 0.0, 1.0]]
    """

    _axes = ("frequency", "time")

    def __init__(self, mask_start: int, mask_width: int, mask_value: float, axis: int) -> None:
        self.mask_start = check.integer(self, "mask_start", mask_start)
        self.mask_width = check.integer(self, "mask_width", mask_width)
        self.mask_value = check.number(self, "mask_value", mask_value)
        self.axis = check.integer(self, "axis", axis, 1, 2)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        result = self._floats(inputs).copy()
        lines = result if self.axis == 2 else result.swapaxes(-1, -2)
        start, width, size = (
            0 if self._chooses else self.mask_start,
            self.mask_width,
            lines.shape[-1],
        )
        if start + width > size:
            raise self._error(f"a mask of {width} from {start} does not fit an axis of {size}")
        if self._chooses:
            width = stream().randint(0, width)
            start = stream().randint(0, size - width)
        lines[..., start : start + width] = self.mask_value
        return result


class MaskAlongAxisIID(MaskAlongAxis):
    """Does as `MaskAlongAxis`, at a random place and with a random width of up to `mask_param`.

    As in MindSpore, one mask serves all the spectrograms of a row.

    >>> int((dataset.audio.MaskAlongAxisIID(3, 0, axis=2)(np.ones((1, 9))) == 0).sum()) <= 3
    True
    """

    _chooses = "mask"

    def __init__(self, mask_param: int, mask_value: float, axis: int) -> None:
        super().__init__(0, mask_param, mask_value, axis)


class FrequencyMasking(MaskAlongAxis):
    """Masks frequencies: `freq_mask_param` from `mask_start`, or at random with `iid_masks`.

    A random mask is as for `MaskAlongAxisIID`, and `freq_mask_param` is its greatest width.

    >>> dataset.audio.FrequencyMasking(freq_mask_param=1, mask_start=1)(np.ones((3, 1))).tolist()
    [[1.0], [0.0], [1.0]]
    """

    def __init__(
        self,
        iid_masks: bool = False,
        freq_mask_param: int = 0,
        mask_start: int = 0,
        mask_value: float = 0.0,
    ) -> None:
        super().__init__(mask_start, freq_mask_param, mask_value, 1)
        self._chooses = "frequencies" if check.typed(self, "iid_masks", iid_masks, bool) else ""


class TimeMasking(MaskAlongAxis):
    """Masks frames, as `FrequencyMasking` does frequencies.

    >>> dataset.audio.TimeMasking(time_mask_param=2)(np.ones((1, 3))).tolist()
    [[0.0, 0.0, 1.0]]
    """

    def __init__(
        self,
        iid_masks: bool = False,
        time_mask_param: int = 0,
        mask_start: int = 0,
        mask_value: float = 0.0,
    ) -> None:
        super().__init__(mask_start, time_mask_param, mask_value, 2)
        self._chooses = "frames" if check.typed(self, "iid_masks", iid_masks, bool) else ""
