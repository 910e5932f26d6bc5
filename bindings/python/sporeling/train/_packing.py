"""Nested Python values as checkpoint entries: an outline in JSON, and the tensors that it names."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sporeling import _core
from sporeling.common.tensor import Tensor

OUTLINE = ":outline"


def owner_of(key: str) -> str:
    """Return the name that `pack` was given, if it made this entry, or else `key`."""
    return re.sub(rf"({OUTLINE}|:part\d+)$", "", key)


def pack(name: str, value: object) -> dict[str, Tensor]:
    """Return the entries for numbers, strings, None, tensors and arrays in lists, tuples, dicts."""
    parts: dict[str, Tensor] = {}

    def outline(x: Any) -> object:
        x = x.item() if isinstance(x, np.generic) else x
        if x is None or type(x) in (bool, int, float, str):
            return x
        if type(x) in (list, tuple):
            return {"list" if isinstance(x, list) else "tuple": [outline(item) for item in x]}
        if isinstance(x, dict):
            return {"dict": [[outline(key), outline(item)] for key, item in x.items()]}
        tensor = Tensor(x, device="CPU") if isinstance(x, np.ndarray) else x
        if not isinstance(tensor, Tensor):
            raise TypeError(f"a checkpoint cannot hold a {type(x).__name__}.")
        in_pairs = tensor.dtype.is_complex
        parts[f"{name}:part{len(parts)}"] = _core.view_as_real(tensor) if in_pairs else tensor
        return {"tensor" if tensor is x else "array": [len(parts) - 1, in_pairs]}

    # As bytes, since safetensors has no strings
    text = np.frombuffer(json.dumps(outline(value)).encode(), np.uint8)
    return {name + OUTLINE: Tensor(text, device="CPU"), **parts}


def unpack(name: str, entries: Mapping[str, Any]) -> Any:
    """Return the value that was packed under `name`."""

    def build(node: dict[str, Any]) -> object:
        ((kind, content),) = node.items()
        if kind in ("tensor", "array"):
            number, in_pairs = content
            tensor = Tensor(entries[f"{name}:part{number}"])
            tensor = _core.make_complex(tensor[..., 0], tensor[..., 1]) if in_pairs else tensor
            return tensor if kind == "tensor" else tensor.asnumpy()
        return {"list": list, "tuple": tuple, "dict": dict}[kind](content)

    try:
        return json.loads(entries[name + OUTLINE].asnumpy().tobytes(), object_hook=build)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"The entries of '{name}' are damaged or incomplete: {error}.") from error
