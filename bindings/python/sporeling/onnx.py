"""Writing ONNX, with names for the inputs, the outputs and their open axes."""

import os
from collections.abc import Callable, Mapping, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.programs._exporting import described_inputs, write_model
from sporeling.programs._onnx import OnnxWriter

__all__ = ["export"]

_OP = "onnx.export"


def _names(name: str, given: Sequence[str] | None) -> list[str]:
    listed = check.typed(_OP, name, [] if given is None else given, list, tuple)
    return [check.typed(_OP, name, each, str) for each in listed]


def export(
    net: Callable[..., object],
    *inputs: object,
    file_name: str | os.PathLike[str],
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool = False,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
) -> None:
    """Write a Cell or a function as an ONNX file, as `sporeling.export` does.

    Inputs are named as the arguments of `construct`, and outputs "output_0" and so on, unless names
    are given. `dynamic_axes` has the open axes of each by name, and axes with one label have one
    size. Without `export_params`, the weights are further inputs.

    >>> import os, tempfile
    >>> path = os.path.join(tempfile.mkdtemp(), "dense.onnx")
    >>> axes = {"x": {0: "batch"}}
    >>> ms.onnx.export(nn.Dense(4, 2), ops.ones((1, 4)), file_name=path, dynamic_axes=axes)
    >>> os.path.exists(path)
    True
    """
    described = described_inputs(net, inputs)
    names, outputs = _names("input_names", input_names), _names("output_names", output_names)
    if len(names) > len(described):
        raise ValueError(check.rule(_OP, f"{len(described)} inputs cannot have the names {names}"))
    names += [given.name for given in described[len(names) :]]
    if len({*names, *outputs}) < len(names) + len(outputs):
        raise ValueError(check.rule(_OP, f"the names must differ, but got {names + outputs}"))

    axes = {}
    for name, listed in check.typed(_OP, "dynamic_axes", dynamic_axes or {}, Mapping).items():
        listed = check.typed(_OP, "dynamic_axes", listed, Mapping, list, tuple)
        axes[name] = dict(listed) if isinstance(listed, Mapping) else dict.fromkeys(listed, "")
    for position, (name, given) in enumerate(zip(names, described, strict=True)):
        rank = given.example.ndim
        opened = {_core.wrap_axis(_OP, a, rank): str(n) for a, n in axes.get(name, {}).items()}
        described[position] = given._replace(name=name, open_axes={**given.open_axes, **opened})
    options = {
        "output_names": outputs,
        "output_axes": axes,
        "export_params": check.typed(_OP, "export_params", export_params, bool),
        "lists_weights": keep_initializers_as_inputs,
    }
    write_model(net, inputs, described, file_name, OnnxWriter, options)
