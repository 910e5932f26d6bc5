"""`export`, from its arguments to its files."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

from sporeling import _arguments as check
from sporeling import _core
from sporeling._atomic import replacing
from sporeling._autograd.trees import tensors_in
from sporeling.common._modes import autocast
from sporeling.common.tensor import Tensor, _Placeholder
from sporeling.nn.cell import Cell
from sporeling.programs._expansions import EXPANSIONS
from sporeling.programs._mindir import MindirWriter
from sporeling.programs._onnx import OnnxWriter
from sporeling.programs._open_sizes import Input, general_paths
from sporeling.programs._refusals import Unsupported
from sporeling.programs._running import Vocabulary
from sporeling.programs._subject import Subject
from sporeling.programs._writer import Writer

_OP = "export"
_WRITERS: dict[str, type[Writer]] = {"MINDIR": MindirWriter, "ONNX": OnnxWriter}
# What MindSpore's other options ask for. None of them is done.
_REFUSED_OPTIONS = {
    "enc_key": "encryption", "enc_mode": "encryption", "obf_config": "obfuscation",
    "dataset": "storing a dataset's transforms", "custom_func": "a custom function",
    "quant_mode": "quantisation", "mean": "quantisation", "std_dev": "quantisation",
}  # fmt: skip


def _argument_names(net: Callable[..., object], count: int) -> list[str]:
    names: list[str] = []
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(net.construct if isinstance(net, Cell) else net).parameters
        names = [p.name for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [*names, *(f"input_{n}" for n in range(len(names), count))][:count]


def _open_axes(name: str, example: Tensor, declared: Tensor) -> dict[int, str]:
    if declared.shape == (-2,):
        raise ValueError(check.rule(_OP, f"'{name}' needs a number of axes, but has no shape"))
    sizes = zip(declared.shape, example.shape, strict=False)
    if declared.ndim != example.ndim or any(0 <= n != given for n, given in sizes):
        found = f"{example.shape} for {declared.shape}"
        raise ValueError(check.rule(_OP, f"'{name}' must fit `set_inputs`, but got {found}"))
    return {axis: "" for axis, n in enumerate(declared.shape) if n < 0}


def described_inputs(net: Callable[..., object], arguments: Sequence[object]) -> list[Input]:
    """Return the tensors among the arguments, with their names and open axes."""
    declared = (net.get_inputs() if isinstance(net, Cell) else None) or ()
    inputs = []
    names = _argument_names(check.function(_OP, "net", net), len(arguments))
    for position, (name, argument) in enumerate(zip(names, arguments, strict=True)):
        is_plain = isinstance(argument, Tensor | int | float | str | tuple | list | dict | None)
        if not is_plain:
            found = type(argument).__name__
            raise TypeError(check.rule(_OP, f"an input must be a Tensor, but got {found}"))
        tensors = tensors_in(argument)
        patterns = tensors_in(declared[position : position + 1])
        for number, x in enumerate(tensors):
            own = name if isinstance(argument, Tensor) else f"{name}_{number}"
            is_declared = len(patterns) == len(tensors) and not isinstance(x, _Placeholder)
            inputs.append(Input(own, x, _open_axes(own, x, patterns[number] if is_declared else x)))
    return inputs


def write_model(
    net: Callable[..., object],
    arguments: tuple[object, ...],
    inputs: Sequence[Input],
    file_name: str | os.PathLike[str],
    kind: type[Writer],
    options: Mapping[str, object],
) -> None:
    """Trace a network, and write it with `kind(inputs, states, **options)`."""
    path = os.path.abspath(check.typed(_OP, "file_name", file_name, str, os.PathLike))
    path = path.removesuffix(kind.suffix) + kind.suffix
    if _core.is_interpreted():
        raise RuntimeError(check.rule(_OP, "a network that is being traced cannot export"))
    subject = Subject(net, arguments)
    is_open = any(given.open_axes for given in inputs)
    refused: set[str] = set()
    while True:
        writer = kind(inputs, subject.states, **options)
        expand = functools.partial(kind.expand, refused)
        try:
            with autocast(None):
                vocabulary = Vocabulary(set(kind.whole) - refused, expand, is_open)
                writer.write(general_paths(subject, inputs, vocabulary))
            break
        except Unsupported as error:
            # A fused operator may not serve every use. Its parts do.
            if error.op in refused or error.op not in (*kind.whole, *EXPANSIONS):
                raise
            refused.add(error.op)

    with contextlib.ExitStack() as files:

        def opened(path: str) -> BinaryIO:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            return files.enter_context(replacing(path))

        writer.save(path, opened)


def export(
    net: Callable[..., object],
    *inputs: object,
    file_name: str | os.PathLike[str],
    file_format: str = "MINDIR",
    **kwargs: object,
) -> None:
    """Write a Cell or a function, with its weights, as a "MINDIR" or an "ONNX" file.

    It runs `net` on the example `inputs`, in its present training mode, and changes nothing in it.
    The file's suffix is added. An axis is open if it is None in a `Tensor(shape=..., dtype=...)`,
    given here or to `net.set_inputs`. What the file could not do for other inputs raises, with the
    line that does it.

    >>> import os, tempfile
    >>> path = os.path.join(tempfile.mkdtemp(), "dense")
    >>> ms.export(nn.Dense(4, 2), Tensor(shape=[None, 4], dtype=ms.float32), file_name=path)
    >>> nn.GraphCell(ms.load(path + ".mindir"))(ops.ones((5, 4))).shape
    (5, 2)
    """
    if file_format in ("AIR", "GEIR"):
        raise NotImplementedError("'AIR' is not provided: export ONNX, which Ascend's tools read.")
    kind = _WRITERS[check.one_of(_OP, "file_format", file_format, _WRITERS)]
    for name, value in kwargs.items():
        if name not in (*_REFUSED_OPTIONS, "incremental"):
            raise TypeError(check.rule(_OP, f"there is no option '{name}'"))
        if name in _REFUSED_OPTIONS and value is not None:
            raise NotImplementedError(f"For 'export', {_REFUSED_OPTIONS[name]} is not provided.")
    write_model(net, inputs, described_inputs(net, inputs), file_name, kind, {})
