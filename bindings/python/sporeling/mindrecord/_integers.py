"""MindRecord's compressed integer arrays.

One is a big-endian count of 4 bytes, then two bits for each value that say whether it takes 1, 2, 4
or 8 bytes, and then the values, signed and little-endian.
"""

from collections.abc import Sequence

import numpy as np

_SHIFTS = np.array([6, 4, 2, 0], np.uint8)
# The widths of the four values that a byte of codes stands for, as one word to look up
_WIDTHS = (1 << (np.arange(256, dtype=np.uint8)[:, None] >> _SHIFTS & 3)).view(np.uint32).ravel()
_LIMITS = np.array([2**7, 2**15, 2**31])
# For each code, which of a value's eight bytes are stored, likewise
_KEPT = (np.arange(8) < np.array([[1], [2], [4], [8]])).view(np.uint64).ravel()
_PLACES = (1 << _SHIFTS).astype(np.int64)


def compress(array: np.ndarray) -> bytes:
    """Store each value in the fewest bytes."""
    values = array.astype("<i8", order="C").ravel()
    codes = np.zeros(len(values) + -len(values) % 4, np.int64)
    codes[: len(values)] = _LIMITS.searchsorted(values ^ values >> 63, "right")
    stored = values.view(np.uint8)[_KEPT[codes[: len(values)]].view(bool)]
    packed = (codes.reshape(-1, 4) @ _PLACES).astype(np.uint8)
    return len(values).to_bytes(4, "big") + packed.tobytes() + stored.tobytes()


def expand(arrays: Sequence[memoryview]) -> tuple[np.ndarray, list[int]]:
    """Return the values of several arrays in one vector of int64, and how many each has."""
    counts = [int.from_bytes(array[:4], "big") for array in arrays]
    codes, bodies = [], []
    for array, count in zip(arrays, counts, strict=True):
        start = 4 + (count + 3) // 4
        if start + count > len(array):
            raise ValueError(f"an array claims {count} integers in {len(array)} bytes")
        codes.append(array[4:start])
        bodies.append(array[start:])
    widths = _WIDTHS.take(np.frombuffer(b"".join(codes), np.uint8)).view(np.uint8)
    sizes = np.array(counts)
    if (spare := -sizes % 4).any():
        is_used = np.repeat(np.tile([True, False], len(sizes)), np.c_[sizes, spare].ravel())
        widths = widths[is_used]
    ends = np.zeros(len(widths) + 1, np.int64)
    np.cumsum(widths, out=ends[1:])
    if ends[sizes.cumsum()].tolist() != np.cumsum([*map(len, bodies)]).tolist():
        raise ValueError("an array of integers has more or fewer bytes than its values take")
    # The word that ends where a value ends has that value in its top bytes.
    content = b"".join([bytes(8), *bodies])
    values = np.ndarray(len(content) - 7, "<i8", content, strides=1)[ends[1:]]
    values >>= 64 - 8 * widths
    return values, counts
