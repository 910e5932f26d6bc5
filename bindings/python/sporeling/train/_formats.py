"""The two checkpoint formats, as dicts of tensors and strings. docs/training.md states them.

The .ckpt format is in `programs/ckpt.cpp`. For safetensors too, elements pass straight between the
file and a tensor's memory: its library copies them several times on the way, and ends the process
when one of those copies does not fit.
"""

import itertools
import json
import math
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import numpy as np

from sporeling import _core
from sporeling._extras import require
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor

Entries = dict[str, Tensor | str]
Chooser = Callable[[str], bool]

# Protobuf cannot hold 2 GiB in a message, so a tensor is cut into records of at most this size.
_RECORD_BYTES = 1 << 29
_MAX_RANK = 32
_CRC_POLYNOMIAL = 0xEDB88320

_SAFETENSORS_TYPES = {
    "BOOL": mstype.bool_,
    "BF16": mstype.bfloat16,
    "C64": mstype.complex64,
    **{f"F{bits}": getattr(mstype, f"float{bits}") for bits in (16, 32, 64)},
    **{f"I{bits}": getattr(mstype, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": getattr(mstype, f"uint{bits}") for bits in (8, 16, 32, 64)},
}


def _raw(x: Tensor) -> np.ndarray:
    """Return the bytes in row-major order. Those of a contiguous tensor on the CPU are shared."""
    return x.asnumpy().reshape(-1).view(np.uint8)


def _tensor(file: BinaryIO, name: str, kind: str, dims: list[int], span: range) -> Tensor:
    if kind not in _SAFETENSORS_TYPES:
        raise ValueError(f"'{name}' has the unsupported type {kind[:80]!r}")
    dtype = _SAFETENSORS_TYPES[kind]
    possible = len(dims) <= _MAX_RANK and all(0 <= dim < 2**63 for dim in dims)
    if not possible or math.prod(dims) * dtype.itemsize != len(span):
        raise ValueError(f"'{name}' is {kind} {dims[:_MAX_RANK]}, but has {len(span)} bytes")
    x = _core.empty(dims, dtype, "CPU")
    file.seek(span.start)
    if file.readinto(raw := _raw(x)) != len(span):  # type: ignore[attr-defined]
        raise ValueError(f"it is cut short within '{name}'")
    if x.dtype is mstype.bool_:
        # Kernels rely on a boolean being 0 or 1.
        np.minimum(raw, 1, out=raw)
    return x


def _warn_of_no_crc() -> None:
    warnings.warn("The checkpoint was saved without a CRC, so none was checked.", stacklevel=2)


def write_ckpt(file: BinaryIO, entries: Entries, crc_check: bool) -> None:
    """Write MindSpore's format."""
    _core.write_ckpt(file.write, entries, crc_check, _RECORD_BYTES)


def read_ckpt(path: str, wanted: Chooser, crc_check: bool) -> Iterator[tuple[str, Tensor | str]]:
    """Read MindSpore's format, one entry at a time."""
    with open(path, "rb", buffering=0) as file:
        reader = _core.CkptReader(file.fileno())
        if crc_check and not reader.check_crc():
            _warn_of_no_crc()
        for entry in range(len(reader)):
            if wanted(name := reader.name(entry)):
                yield name, reader.read(entry)


def _crc_after_zeros(crc: int, count: int) -> int:
    """Return `zlib.crc32(bytes(count), crc)`, in a time that follows the digits of `count`."""

    def product(a: int, b: int) -> int:
        total = 0
        for bit in reversed(range(32)):
            total ^= b if a >> bit & 1 else 0
            b = b >> 1 ^ (_CRC_POLYNOMIAL if b & 1 else 0)
        return total

    # A zero byte multiplies the register by x**8. The highest bit stands for x**0.
    register, power = crc ^ 0xFFFFFFFF, 1 << 23
    for bit in range(count.bit_length()):
        register = product(register, power) if count >> bit & 1 else register
        power = product(power, power)
    return register ^ 0xFFFFFFFF


def _safetensors_crcs(tensors: Iterable[tuple[str, Tensor]]) -> tuple[int, int]:
    """Return the CRC of the names and values as MindSpore computes it, and that of their bytes.

    They differ in an integer n without axes, for which MindSpore takes n zero bytes.
    """
    theirs = plain = 0
    for name, x in tensors:
        agreed, label, raw = theirs == plain, name.encode(), _raw(x).data
        plain = zlib.crc32(raw, zlib.crc32(label, plain))
        if not x.ndim and isinstance(x.dtype, mstype.Int | mstype.UInt) and x.item() >= 0:
            theirs = _crc_after_zeros(zlib.crc32(label, theirs), x.item())
        else:
            theirs = plain if agreed else zlib.crc32(raw, zlib.crc32(label, theirs))
    return theirs, plain


def write_safetensors(file: BinaryIO, entries: Entries, crc_check: bool) -> None:
    """Write safetensors with MindSpore's metadata. Entries of one width keep their order."""
    kinds = {dtype: kind for kind, dtype in _SAFETENSORS_TYPES.items()}
    tensors: dict[str, Tensor] = {}
    for name, value in entries.items():
        if isinstance(value, str) or value.dtype not in kinds or name == "__metadata__":
            found = "a string" if isinstance(value, str) else value.dtype
            raise TypeError(f"A safetensors file cannot hold '{name}', which is {found}.")
        tensors[name] = value
    metadata = {"format": "ms"}
    if crc_check:
        metadata["crc_num"] = str(_safetensors_crcs((n, tensors[n]) for n in sorted(tensors))[0])
    # The widest first, which keeps each one aligned for readers that map the file.
    tensors = dict(sorted(tensors.items(), key=lambda item: -item[1].dtype.itemsize))
    # MindSpore needs the header in the order of the offsets.
    bounds = itertools.accumulate((x.nbytes for x in tensors.values()), initial=0)
    fields = {
        name: {"dtype": kinds[x.dtype], "shape": x.shape, "data_offsets": offsets}
        for (name, x), offsets in zip(tensors.items(), itertools.pairwise(bounds), strict=True)
    }
    header = json.dumps({"__metadata__": metadata, **fields}, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    file.write(len(header).to_bytes(8, "little") + header)
    for x in tensors.values():
        file.write(_raw(x).data)


def read_safetensors(path: str, wanted: Chooser, crc_check: bool) -> Iterator[tuple[str, Tensor]]:
    """Read safetensors, one entry at a time."""
    library = require("safetensors", "checkpoint")

    def read(name: str) -> tuple[str, Tensor]:
        fields = header[name]
        # MindSpore notes there the types that the format lacks.
        noted = metadata.get(name) if metadata.get("format") == "ms" else None
        kind = fields["dtype"] if noted is None or name in ("format", "crc_num") else noted
        span = range(*(start + offset for offset in fields["data_offsets"]))
        return name, _tensor(file, name, kind, fields["shape"], span)

    with open(path, "rb") as file:
        try:
            # Opening checks the header against the size of the file.
            with library.safe_open(path, "np"):
                pass
        except library.SafetensorError as error:
            raise ValueError(str(error)) from error
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start, metadata = file.tell(), header.pop("__metadata__", None) or {}
        if crc_check and (stated := metadata.get("crc_num")) is None:
            _warn_of_no_crc()
        elif crc_check and stated not in [*map(str, _safetensors_crcs(map(read, sorted(header))))]:
            raise ValueError("its CRC does not match its content")
        yield from map(read, filter(wanted, header))


FORMATS = {"ckpt": (read_ckpt, write_ckpt), "safetensors": (read_safetensors, write_safetensors)}
