"""`SummaryRecord`, which writes values as TensorBoard events."""

import collections
import contextlib
import errno
import os
import struct
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor
from sporeling.ops.control import _summaries
from sporeling.train.summary._values import ENCODERS, Fields, library, text

__all__ = ["SummaryRecord"]

# The kind that each tag has in each folder. TensorBoard drops a tag that has several.
_kinds: dict[str, dict[str, str]] = collections.defaultdict(dict)


def _framed(**fields: object) -> bytes:
    """Return an event as it stands in a file: its length and its bytes, each with a checksum."""
    event = library("proto.event_pb2").Event(wall_time=time.time(), **fields).SerializeToString()
    checksum = library("record_writer").masked_crc32c
    parts = struct.pack("<Q", len(event)), event
    return b"".join(part + struct.pack("<I", checksum(part)) for part in parts)


class SummaryRecord:
    """Writes an event file in `log_dir`. Use it in a `with` block, or call `close`.

    `record` writes what `add_value` and the summary primitives were given since the last one.
    A name that a value of another kind already has gets the kind appended, as in "x/histogram".
    What cannot be written is dropped with a warning, unless `raise_exception` is set.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: object = None,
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
        self._folder = os.path.realpath(log_dir)
        # TensorBoard reads the files that have "tfevents" in their names.
        name = f"{file_prefix}.out.tfevents.summary.{time.time_ns()}.{os.getpid()}{file_suffix}"
        self._path = os.path.join(os.path.abspath(log_dir), name)
        size = max_file_size
        self._limit = np.inf if size is None else check.integer(self, "max_file_size", size)
        self._raises = raise_exception
        self._values: _summaries.Pending = {}
        self._closed = False
        self._size = 0
        try:
            self._append(b"")
        except OSError as error:
            # A disk may have room again later, but a wrong path stays wrong.
            if raise_exception or error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise

    def _append(self, event: bytes) -> None:
        if not self._size:
            os.makedirs(self._folder, exist_ok=True)
            event = _framed(file_version="brain.Event:2") + event
        if self._size + len(event) > self._limit:
            message = f"'{self._path}' is at 'max_file_size'; events are dropped."
            warnings.warn(message, stacklevel=3)
            return
        try:
            with open(self._path, "ab") as file:
                file.write(event)
        except BaseException:
            # A reader would stop at a torn event, and miss all that follow it.
            with contextlib.suppress(OSError):
                os.truncate(self._path, self._size)
            raise
        self._size += len(event)

    @contextlib.contextmanager
    def _dropping(self, what: str) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except Exception as error:
            if self._raises:
                raise
            warnings.warn(f"{what} could not be written to '{self._path}': {error!r}", stacklevel=4)

    def _tag(self, name: str, kind: str) -> str:
        while _kinds[self._folder].setdefault(name, kind) != kind:
            name += f"/{kind}"
        return name

    def __enter__(self) -> "SummaryRecord":
        if self._closed:
            raise ValueError(check.rule(self, "the record has been closed"))
        return self

    def __exit__(self, *error: object) -> None:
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
        check.one_of(self, "plugin", plugin, ENCODERS)
        _summaries.keep(self._values, self, plugin, name, value)

    def record(
        self,
        step: int,
        train_network: object = None,
        plugin_filter: Callable[[str], bool] | None = None,
    ) -> bool:
        """Write the waiting values whose kind `plugin_filter` accepts. False if that fails."""
        check.integer(self, "step", step)
        if self._closed:
            return False
        waiting = _summaries.take(_summaries.pending) | _summaries.take(self._values)
        values: list[Fields] = []
        for kind, encode in ENCODERS.items():
            if plugin_filter is not None and not plugin_filter(kind):
                continue
            for name in (name for plugin, name in waiting if plugin == kind):
                with self._dropping(f"The {kind} {name!r}"):
                    array = waiting[kind, name].asnumpy()
                    values.append({"tag": self._tag(name, kind), **encode(array)})
                    if kind == "tensor":
                        values.append({"tag": self._tag(name, "text"), **text(array)})
        with self._dropping("A step"):
            if values:
                self._append(_framed(step=step, summary={"value": values}))
            return True
        return False

    def flush(self) -> None:
        """Do nothing: `record` leaves nothing in a buffer."""

    def close(self) -> None:
        """Write nothing more."""
        self._closed = True
