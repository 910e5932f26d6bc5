"""Turning samples into tensors, inside the dicts, tuples and lists that hold them."""

import copy
from collections.abc import Iterable, Mapping, MutableMapping, Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common.tensor import Tensor


def _like(original: object, parts: Iterable[object]) -> object:
    """Hold `parts` as `original` holds its own. A plain tuple becomes a list."""
    if isinstance(original, Mapping):
        result = copy.copy(original) if isinstance(original, MutableMapping) else {}
        result.update(zip(original, parts, strict=True))
        return result
    return original._make(parts) if hasattr(original, "_make") else list(parts)


def _holds_others(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def default_convert(data: object) -> object:
    """Turn the NumPy numbers and arrays in one sample into Tensors.

    >>> dataset.dataloader.default_convert({"x": np.zeros(2), "name": "a"})["x"].dtype == ms.float64
    True
    """
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind not in "OSU":
        return Tensor(data)
    if isinstance(data, Mapping):
        return _like(data, map(default_convert, data.values()))
    if isinstance(data, Sequence) and _holds_others(data):
        return _like(data, map(default_convert, data))
    return data


def default_collate(batch: Sequence[object]) -> object:
    """Stack like samples into one, in which each number or array is a Tensor with a new first axis.

    Strings stay as they are.

    >>> values, names = dataset.dataloader.default_collate([(1, "a"), (2, "b")])
    >>> values.tolist(), names
    ([1, 2], ('a', 'b'))
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor):
        return ops.stack([check.typed("default_collate", "batch", x, Tensor) for x in batch])  # type: ignore[misc]
    if isinstance(first, np.ndarray | np.generic | int | float):
        arrays = list(map(np.asarray, batch))
        if len(shapes := {array.shape for array in arrays}) > 1:
            rule = f"the samples must have one shape, but have {sorted(shapes)[:2]}"
            raise ValueError(check.rule("default_collate", rule))
        if (stack := np.stack(arrays)).dtype.kind not in "OSU":
            return Tensor.from_numpy(stack)
    elif isinstance(first, Mapping):
        return _like(first, (default_collate([x[key] for x in batch]) for key in first))  # type: ignore[index]
    elif _holds_others(first):
        if len(lengths := set(map(len, batch))) > 1:  # type: ignore[arg-type]
            rule = f"the samples must be of equal size, but have the sizes {sorted(lengths)}"
            raise RuntimeError(check.rule("default_collate", rule))
        return _like(first, map(default_collate, zip(*batch, strict=True)))
    found = f"an array of {first.dtype}" if isinstance(first, np.ndarray) else type(first).__name__
    raise TypeError(check.rule("default_collate", f"it cannot stack {found}; pass a 'collate_fn'"))
