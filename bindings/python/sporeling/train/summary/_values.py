"""Arrays as the values of TensorBoard's events."""

from collections.abc import Callable
from types import ModuleType

import numpy as np

from sporeling._extras import require

Fields = dict[str, object]

_DT_DOUBLE, _DT_STRING = 2, 7
_HISTOGRAM_BINS = 30


def library(module: str) -> ModuleType:
    return require(f"tensorboardX.{module}", "summary")


def _scalar(array: np.ndarray) -> Fields:
    return {"simple_value": float(array.item())}


def _histogram(array: np.ndarray) -> Fields:
    finite = array[np.isfinite(array)].astype(np.float64)
    if not finite.size:
        return {"histo": {}}
    low, high = finite.min(), finite.max()
    # The range may be too wide to subtract, or hold fewer numbers than there are bins.
    shares = np.linspace(0, 1, _HISTOGRAM_BINS + 1)[1:]
    limits = np.unique(np.clip(low * (1 - shares) + high * shares, low, high))
    counts = np.histogram(finite, [low, *limits])[0]
    totals = {"num": finite.size, "sum": finite.sum(), "sum_squares": np.square(finite).sum()}
    return {"histo": {"min": low, "max": high, "bucket_limit": limits, "bucket": counts, **totals}}


def _image(array: np.ndarray) -> Fields:
    require("PIL.Image", "vision")
    # Halves, since the range may be too wide to subtract.
    halves = np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0) / 2
    low, high = min(halves.min(), 0), max(halves.max(), 0.5)
    scaled = (halves - low) / (high - low)
    return {"image": library("summary").image("image", scaled, dataformats="NCHW").value[0].image}


def _for_plugin(name: str, **tensor: object) -> Fields:
    return {"metadata": {"plugin_data": {"plugin_name": name}}, "tensor": tensor}


def _tensor(array: np.ndarray) -> Fields:
    shape = {"dim": [{"size": size} for size in array.shape]}
    content = array.astype(np.float64).tobytes()
    return _for_plugin("tensors", dtype=_DT_DOUBLE, tensor_shape=shape, tensor_content=content)


def text(array: np.ndarray) -> Fields:
    """Show a tensor as NumPy prints it, since TensorBoard has no dashboard for plain tensors."""
    printed = np.array2string(array, max_line_width=120, threshold=1000)
    block = f"```\n{array.dtype} {array.shape}\n{printed}\n```"
    return _for_plugin("text", dtype=_DT_STRING, string_val=[block.encode()])


ENCODERS: dict[str, Callable[[np.ndarray], Fields]] = {
    "scalar": _scalar,
    "histogram": _histogram,
    "image": _image,
    "tensor": _tensor,
}
