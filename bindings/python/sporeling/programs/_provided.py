"""The operators of a loaded model that C++ lacks: our primitives, found by name."""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from sporeling import ops
from sporeling.common import dtype as mstype
from sporeling.ops.primitive import _Described
from sporeling.programs._mindir_messages import TYPE_IDS

_DTYPES = {number: dtype for dtype, number in TYPE_IDS.items()}
_FORMATS = {0: "NCHW", 1: "NHWC"}
# A file gives these settings as numbers.
_CHOICES: dict[str, Mapping[Any, object]] = {
    **dict.fromkeys(("dtype", "output_type", "out_type", "mstype"), _DTYPES),
    "argmax_type": {3: mstype.int32, 4: mstype.int64, "int32": mstype.int32, "int64": mstype.int64},
    **dict.fromkeys(("format", "data_format"), _FORMATS),
    "pad_mode": dict(enumerate(("pad", "same", "valid"))),
    "reduction": dict(enumerate(("sum", "mean", "none"))),
    "interpolation_mode": dict(enumerate(("bilinear", "nearest"))),
    "padding_mode": dict(enumerate(("zeros", "border", "reflection"))),
    "approximate": dict(enumerate(("none", "tanh"))),
    "norm": dict(enumerate(("backward", "forward", "ortho"))),
    "reduce": dict(enumerate(("none", "add", "multiply"))),
    "rounding_mode": {1: "trunc", 2: "floor"},
    "indexing": dict(enumerate(("ij", "xy"))),
    "coordinate_transformation_mode": dict(
        enumerate(("asymmetric", "align_corners", "half_pixel"))
    ),
}
# The constructor's keyword, and the attribute that files keep it in
_STORED_AS = {"data_format": "format"}
# Files give these attributes of pooling a 1 for the batch and the channels.
_WINDOWS = "kernel_size", "strides", "dilation", "pads"


def _decoded(name: str, value: object) -> object:
    return _CHOICES.get(name, {}).get(value, value) if type(value) in (int, str) else value


def _setting(op: str, name: str, value: object) -> object:
    if isinstance(value, str) and name == "pad_mode":
        return {"calculated": "pad"}.get(value.lower(), value.lower())
    if isinstance(value, tuple) and "Pool" in op and name in _WINDOWS and len(value) in (4, 5):
        return value[2:] if value[:2] == (1, 1) else value[1:-1]
    if name == "padding" and type(value) is int:
        return _decoded("pad_mode", value)
    return bool(value) if name == "ceil_mode" and value in (0, 1) else _decoded(name, value)


def _run(
    op: str, kind: type[_Described[object]], attributes: Mapping[str, object], *inputs: object
) -> object:
    """The constructor's arguments are the attributes or, in newer files, the last inputs."""
    names = kind._attribute_names
    parameters = inspect.signature(kind._function).parameters
    stored = {name: _STORED_AS.get(name, name) for name in names}
    settings = {name: attributes[key] for name, key in stored.items() if key in attributes}
    if names and not settings:
        count = max(len(parameters), len(inputs)) - len(names)
        inputs, settings = inputs[:count], dict(zip(names, inputs[count:], strict=False))
    settings = {name: _setting(op, name, value) for name, value in settings.items()}
    if settings.get("pad_mode") == "same":
        # It holds the padding that was worked out for the example.
        settings.pop("pad_list", None)
    labels = itertools.chain(
        getattr(kind._function, "input_names", parameters), itertools.repeat("")
    )
    return kind(**settings)(*map(_decoded, labels, inputs))


def provide(name: str, attributes: Mapping[str, object]) -> Callable[..., object] | None:
    """Return a function of an operator's inputs, or None if there is no such operator."""
    if name == "Cond":
        return lambda condition, *_: bool(condition)
    homes = ops, ops.operations._sequence_ops, ops.operations._scalar_ops  # type: ignore[attr-defined]
    for kind in (getattr(home, name, None) for home in homes):
        if isinstance(kind, type) and issubclass(kind, _Described) and hasattr(kind, "_function"):
            return functools.partial(_run, name, kind, attributes)
    return None
