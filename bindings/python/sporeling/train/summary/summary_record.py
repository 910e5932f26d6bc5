"""`SummaryRecord`, which writes values as TensorBoard events."""

import os
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling._extras import require
from sporeling.common.tensor import Tensor
from sporeling.ops import _summaries

__all__ = ["SummaryRecord"]

_DT_DOUBLE = 2
_HISTOGRAM_BINS = 30


def _library(module: str) -> Any:
    return require(f"tensorboardX.{module}", "summary")


def _scalar(array: np.ndarray) -> dict[str, Any]:
    return {"simple_value": array.item()}


def _histogram(array: np.ndarray) -> dict[str, Any]:
    finite = array[np.isfinite(array)]
    if not finite.size:
        return {"histo": {}}
    return {"histo": _library("summary").make_histogram(finite, _HISTOGRAM_BINS)}


def _image(array: np.ndarray) -> dict[str, Any]:
    require("PIL.Image", "vision")
    array = np.nan_to_num(array, posinf=0, neginf=0)
    low, high = min(array.min(), 0), max(array.max(), 1)
    scaled = (array - low) / (high - low)
    return {"image": _library("summary").image("image", scaled, dataformats="NCHW").value[0].image}


def _tensor(array: np.ndarray) -> dict[str, Any]:
    shape = {"dim": [{"size": size} for size in array.shape]}
    return {
        "tensor": {"dtype": _DT_DOUBLE, "tensor_shape": shape, "tensor_content": array.tobytes()}
    }


_ENCODERS = {"scalar": _scalar, "histogram": _histogram, "image": _image, "tensor": _tensor}


class SummaryRecord:
    """Writes an event file in `log_dir`. Use it in a `with` block, or call `close`.

    `record` writes what `add_value` and the summary primitives were given since the last one.
    """

    def __init__(
        self,
        log_dir: str,
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: Any = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        check.unset(self, export_options=any((export_options or {}).values()))
        if not check.typed(self, "log_dir", log_dir, str, os.PathLike):
            raise ValueError(check.rule(self, "'log_dir' must not be empty"))
        for name, part in ("file_prefix", file_prefix), ("file_suffix", file_suffix):
            if "/" in check.typed(self, name, part, str):
                raise ValueError(check.rule(self, f"'{name}' must not hold '/', but got {part!r}"))
        os.makedirs(log_dir, exist_ok=True)
        self._folder, self._prefix, self._suffix = (
            os.path.abspath(log_dir),
            file_prefix,
            file_suffix,
        )
        self._limit = (
            np.inf if max_file_size is None else check.integer(self, "max_file_size", max_file_size)
        )
        self._values: _summaries.Pending = {}
        self._closed = False
        self._open()

    def _open(self) -> None:
        # TensorBoard reads the files that have "tfevents" in their names.
        name = f"{self._prefix}.out.tfevents.summary.{time.time_ns()}.{os.getpid()}{self._suffix}"
        self._path = os.path.join(self._folder, name)
        self._writer = _library("record_writer").RecordWriter(self._path)
        self._size = 0
        self._write(file_version="brain.Event:2")

    def _write(self, **fields: Any) -> None:
        event = _library("proto.event_pb2").Event(wall_time=time.time(), **fields)
        encoded = event.SerializeToString()
        framed = len(encoded) + 16
        if self._size + framed > self._limit:
            warnings.warn(
                f"'{self._path}' is at 'max_file_size'; events are dropped.", stacklevel=3
            )
            return
        self._size += framed
        self._writer.write(encoded)
        self._writer.flush()

    def __enter__(self) -> "SummaryRecord":
        if self._closed:
            raise ValueError(check.rule(self, "the record has been closed"))
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

    @property
    def log_dir(self) -> str:
        """The path of the event file."""
        return self._path

    def set_mode(self, mode: str) -> None:
        """Accept "train" or "eval". Both are recorded alike."""
        check.one_of(self, "mode", mode, ["train", "eval"])

    def add_value(self, plugin: str, name: str, value: Tensor) -> None:
        """Keep a "scalar", "histogram", "image" (N, C, H, W) or "tensor" for the next `record`."""
        check.one_of(self, "plugin", plugin, _ENCODERS)
        _summaries.keep(self._values, self, plugin, name, value)

    def record(
        self,
        step: int,
        train_network: Any = None,
        plugin_filter: Callable[[str], bool] | None = None,
    ) -> bool:
        """Write the waiting values whose kind `plugin_filter` accepts. False if already closed."""
        check.integer(self, "step", step)
        if self._closed:
            return False
        waiting = _summaries.take(_summaries.pending) | _summaries.take(self._values)
        values = [
            {"tag": tag, **_ENCODERS[plugin](tensor.asnumpy().astype(np.float64))}
            for (plugin, tag), tensor in waiting.items()
            if plugin_filter is None or plugin_filter(plugin)
        ]
        if values:
            if self._writer is None:
                self._open()
            self._write(step=step, summary={"value": values})
        return True

    def flush(self) -> None:
        """Do nothing: `record` leaves nothing in a buffer."""

    def _release(self) -> None:
        """Close the file. A later `record` begins another."""
        if self._writer is not None:
            self._writer.close()
            self._writer = None

    def close(self) -> None:
        """Close the file."""
        self._release()
        self._closed = True
