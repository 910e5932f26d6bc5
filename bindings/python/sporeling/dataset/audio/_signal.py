"""What the audio transforms share. They take and give arrays, and compute with ops on the CPU."""

from typing import Any

import numpy as np

from sporeling.common._modes import autocast
from sporeling.common.tensor import Tensor
from sporeling.dataset.transforms._base import Transform, built_in
from sporeling.dataset.transforms._values import Value, as_array


def on_cpu(array: np.ndarray, like: Tensor | None = None) -> Tensor:
    """Copy an array into a Tensor, with the dtype of `like`."""
    return Tensor(array, None if like is None else like.dtype, device="CPU")


class AudioTransform(Transform):
    """Computes in float64 for float64, and in float32 for all other numbers."""

    # The names of the input's last axes. A digit stands for that size.
    _axes: tuple[str, ...] = ("time",)

    def _apply(self, x: np.ndarray) -> Tensor | tuple[Tensor, ...]:
        raise NotImplementedError

    def _floats(self, inputs: tuple[Value, ...]) -> np.ndarray:
        if len(inputs) != 1:
            raise self._error(f"the input must be one column, but got {len(inputs)}")
        x = as_array(inputs[0])
        sizes = zip(reversed(self._axes), reversed(x.shape), strict=False)
        fits = all(int(name) == size for name, size in sizes if name.isdigit())
        if x.dtype.kind not in "biuf" or x.ndim < len(self._axes) or not x.size or not fits:
            wanted = ", ".join(["...", *self._axes])
            raise self._error(f"the input must be real numbers ({wanted}), not {x.dtype} {x.shape}")
        return x if x.dtype == np.float64 else x.astype(np.float32, copy=False)

    @built_in
    def __call__(self, *inputs: Value) -> Any:
        with autocast(None):
            result = self._apply(self._floats(inputs))
        if isinstance(result, tuple):
            return tuple(part.asnumpy() for part in result)
        return result.asnumpy()
