"""Golden runs: record what each Cell of a model computes, and find where another first differs.

The other may be the same model on another device or framework, or its port to C++. This file uses
only MindSpore's public API, NumPy and safetensors. So it serves MindSpore's Cells too, in PyNative
mode, and a copy of it works where Sporeling is not installed. docs/golden.md states the format.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from sporeling.common.tensor import Tensor
    from sporeling.nn.cell import Cell

__all__ = ["Difference", "compare", "record"]

_Arrays = dict[str, np.ndarray]
_Caller = Callable[..., object]
_Seeder = Callable[[str, tuple[int, ...]], np.ndarray]
# bindings/cpp/testing/golden.cpp compares by the same rules.
_RTOLS = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
# A gradient that is 0 but for rounding, such as a bias's before a norm, has no scale of its own.
_SHARE_OF_LARGEST_GRADIENT = 1e-2


@dataclasses.dataclass(frozen=True)
class Difference:
    """Where a model first leaves a golden run.

    `layer` is the path of the Cell at fault, which is empty for the model itself. `tensor` says
    which value shows it, and `details` has the worst element.

    >>> print(ms.golden.Difference("fc", "output 0 of 'fc'", "the shape is (2,)"))
    The first layer that differs is 'fc', as output 0 of 'fc' shows: the shape is (2,)
    """

    layer: str
    tensor: str
    details: str

    def __str__(self) -> str:
        layer = _named(self.layer)
        return f"The first layer that differs is {layer}, as {self.tensor} shows: {self.details}"


def _named(path: str) -> str:
    return f"'{path}'" if path else "the model"


def _framework_of(op: str, net: Cell) -> ModuleType:
    for name in "sporeling", "mindspore":
        if (ms := sys.modules.get(name)) and isinstance(net, ms.nn.Cell):
            return ms
    raise TypeError(f"For '{op}', 'net' must be a Cell, but got {type(net).__name__}.")


@dataclasses.dataclass
class _Call:
    path: str
    number: int
    caller: _Call | None

    def key(self, side: str, position: int) -> str:
        return f"{side}:{self.path}:{self.number}:{position}"

    def keys(self, side: str, arrays: _Arrays) -> list[str]:
        found: list[str] = []
        while (key := self.key(side, len(found))) in arrays:
            found.append(key)
        return found

    def describe(self, side: str, position: int) -> str:
        later = f" in its call {self.number}" if self.number else ""
        return f"{side} {position} of {_named(self.path)}{later}"


class _Run:
    """One pass through a model, and perhaps back."""

    def __init__(self, ms: ModuleType, net: Cell) -> None:
        self.ms, self.net = ms, net
        self.arrays: _Arrays = {}
        self.counts: collections.Counter[str] = collections.Counter()
        # The beginning ("input") and the end ("output") of each call
        self.events: list[tuple[str, _Call]] = []
        self._running: _Call | None = None
        self._differentiates = False

    def keep(self, key: str, x: Tensor) -> None:
        """Store a copy of `x`."""
        # NumPy has no bfloat16.
        if x.dtype == self.ms.bfloat16:
            self.arrays[f"bfloat16:{key}"], x = np.ones((), bool), x.astype(self.ms.float32)
        self.arrays[key] = np.array(x.asnumpy(), order="C")

    def tensor(self, arrays: _Arrays, key: str) -> Tensor:
        """Undo `keep`."""
        x: Tensor = self.ms.Tensor(arrays[key].copy())
        return x.astype(self.ms.bfloat16) if f"bfloat16:{key}" in arrays else x

    def _tensors_in(self, value: object) -> list[Tensor]:
        if isinstance(value, tuple | list | dict):
            items = value.values() if isinstance(value, dict) else value
            return [x for item in items for x in self._tensors_in(item)]
        return [value] if isinstance(value, self.ms.Tensor) else []

    def _stand_in(self, key: str, x: Tensor) -> Tensor:
        """A view has the gradient of this use alone, and a write to it still reaches `x`."""
        view = x.unsqueeze(0).squeeze(0)
        # MindSpore refuses a hook for a constant. Sporeling would keep it, so it is asked.
        with contextlib.suppress(RuntimeError):
            if self.ms is not sys.modules.get("sporeling") or self.ms._core.is_tracked(view):
                view.register_hook(functools.partial(self.keep, f"gradient:{key}"))
                self.arrays[f"gradient:{key}"] = np.zeros_like(self.arrays[key])
                return view
        self.arrays[f"constant:{key}"] = np.ones((), bool)
        return x

    def _watched(self, value: object, keys: Iterator[str], made: dict[int, Tensor]) -> object:
        """Store the tensors in `value`, and return it with stand-ins that store their gradients."""
        if isinstance(value, tuple):
            items = [self._watched(item, keys, made) for item in value]
            is_same = all(new is old for new, old in zip(items, value, strict=True))
            return value if is_same else getattr(value, "_make", tuple)(items)
        # A list or a dict stays the same object, since it may be a cache that a Cell fills.
        for x in self._tensors_in(value):
            self.keep(key := next(keys), x)
            is_float = self.arrays[key].dtype.kind == "f" and not isinstance(x, self.ms.Parameter)
            if self._differentiates and is_float and x is value:
                # How attention shares a gradient among (x, x, x) is its own affair.
                if id(x) not in made:
                    made[id(x)] = self._stand_in(key, x)
                return made[id(x)]
        return value

    def _watch(self, side: str, call: _Call, value: object) -> object:
        self.events.append((side, call))
        return self._watched(value, (call.key(side, i) for i in itertools.count()), {})

    def _enter(self, path: str, cell: Cell, inputs: object) -> object:
        self._running = _Call(path, self.counts[path], self._running)
        self.counts[path] += 1
        return self._watch("input", self._running, inputs) or None

    def _leave(self, cell: Cell, inputs: object, outputs: object) -> object:
        call = self._running
        assert call is not None
        self._running = call.caller
        return self._watch("output", call, outputs)

    def _forward(self, call: _Caller, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        with contextlib.ExitStack() as hooks:
            for path, cell in self.net.cells_and_names():
                if cell is not self.net:
                    enter = functools.partial(self._enter, path)
                    hooks.callback(cell.register_forward_pre_hook(enter).remove)
                    hooks.callback(cell.register_forward_hook(self._leave).remove)
            outputs = call(*self._tensors_in(self._enter("", self.net, tuple(inputs))))
        watched = self._leave(self.net, (), tuple(self._tensors_in(outputs)))
        return tuple(self._tensors_in(watched))

    def run(self, call: _Caller, inputs: Sequence[Tensor], seed_of: _Seeder | None) -> None:
        """`seed_of` gives the gradient that an output starts with. Without it, none is taken."""
        if seed_of is None:
            self._forward(call, inputs)
            return
        self._differentiates, ms = True, self.ms

        # The anchor gives the query a target and a result, whatever the model takes and returns.
        def total(anchor: Tensor, *given: Tensor) -> Tensor:
            for i, y in enumerate(self._forward(call, given)):
                if (key := f"gradient:output::0:{i}") in self.arrays:
                    seed = ms.Tensor(seed_of(key, self.arrays[key].shape)).astype(y.dtype)
                    anchor = anchor + (y * seed).sum().astype(ms.float32)
            return anchor

        floats = [i for i, x in enumerate(inputs, 1) if x.is_floating_point()]
        weights = {path: x for path, x in self.net.parameters_and_names() if x.requires_grad}
        query = ms.grad(total, (0, *floats), list(weights.values()) or None)
        found = query(ms.Tensor(0.0, ms.float32), *inputs)
        for path, gradient in zip(weights, found[1] if weights else (), strict=True):
            self.keep(f"gradient:parameter:{path}", gradient)

    @contextlib.contextmanager
    def restoring_parameters(self) -> Iterator[None]:
        """Store the parameters, and put them back after the block. Training moves statistics."""
        parameters = {f"parameter:{path}": x for path, x in self.net.parameters_and_names()}
        for key, x in parameters.items():
            self.keep(key, x)
        try:
            yield
        finally:
            for key, x in parameters.items():
                x.set_data(self.tensor(self.arrays, key))


def record(
    net: Cell,
    path: str | os.PathLike[str],
    *inputs: Tensor,
    gradients: bool = True,
    weights: bool = True,
    call: _Caller | None = None,
) -> None:
    """Run `net(*inputs)`, and save what goes into and out of each of its Cells as safetensors.

    With `gradients`, the file also has the gradients of all those and of the trainable parameters,
    for fixed random gradients of the outputs. With `weights` it has the parameters. `call(*inputs)`
    stands in for a model that takes more than tensors. The parameters are left as they were.

    >>> net = nn.SequentialCell(nn.Dense(3, 4), nn.Tanh(), nn.Dense(4, 2))
    >>> ms.golden.record(net, "run.safetensors", ops.ones((5, 3)))
    >>> ms.load_checkpoint("run.safetensors")["gradient:output:1:0:0"].shape
    (5, 4)
    """
    from safetensors.numpy import save_file

    run = _Run(_framework_of("record", net), net)
    if others := [type(x).__name__ for x in inputs if not isinstance(x, run.ms.Tensor)]:
        rule = f"the inputs must be Tensors, but got {others[0]}. Pass anything else inside 'call'"
        raise TypeError(f"For 'record', {rule}.")
    random = np.random.RandomState(0)

    def seed_of(key: str, shape: tuple[int, ...]) -> np.ndarray:
        return np.asarray(random.standard_normal(shape), np.float32)

    with run.restoring_parameters():
        run.run(net if call is None else call, inputs, seed_of if gradients else None)
    if "output::0:0" not in run.arrays:
        raise TypeError("For 'record', the model must return a Tensor, but got none.")
    left_out = () if weights else ("parameter:", "bfloat16:parameter:")
    arrays = {key: x for key, x in run.arrays.items() if not key.startswith(left_out)}
    save_file(arrays | {f"calls:{k}": np.array(n) for k, n in run.counts.items()}, os.fspath(path))


def _largest(x: np.ndarray) -> float:
    return float(np.abs(x[np.isfinite(x)].astype(np.result_type(x, float))).max(initial=0))


def _mismatch(actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float) -> str:
    if actual.shape != expected.shape:
        return f"the shape is {actual.shape}, but {expected.shape} was expected"
    a, e = (x.astype(np.result_type(x, float)) for x in (actual, expected))
    is_exact = actual.dtype.kind not in "fc" and expected.dtype.kind not in "fc"
    wrong = actual != expected if is_exact else ~np.isclose(a, e, rtol, atol, equal_nan=True)
    if not wrong.any():
        return ""
    with np.errstate(all="ignore"):
        excess = np.nan_to_num(np.abs(a - e) - rtol * np.abs(e), nan=np.inf)
    at = tuple(map(int, np.unravel_index(np.argmax(np.where(wrong, excess, -np.inf)), a.shape)))
    allowed = "" if is_exact else f" by more than rtol {rtol:.3g} and atol {atol:.3g}"
    return (
        f"in shape {a.shape}, {np.sum(wrong)} of {a.size} elements differ{allowed}. "
        f"The worst is at {at}: {actual[at]!s}, but {expected[at]!s} was expected"
    )


class _Comparison:
    def __init__(
        self,
        run: _Run,
        golden: _Arrays,
        rtol: float | None,
        atol: float | None,
        skip: Sequence[str],
    ) -> None:
        self._run, self._ours, self._golden = run, run.arrays, golden
        dtypes = {
            "bfloat16" if key.startswith("bfloat16:") else x.dtype.name
            for arrays in (run.arrays, golden)
            for key, x in arrays.items()
            if key.removeprefix("bfloat16:").startswith("output:")
        }
        self._rtol = max(_RTOLS.get(name, 1e-9) for name in dtypes) if rtol is None else rtol
        self._atol, self._skipped = atol, tuple(f"{path}." for path in skip)

    def _mismatch(self, key: str, least_scale: float = 0) -> str:
        if key not in self._ours or key not in self._golden:
            return ""
        expected, atol = self._golden[key], self._atol
        atol = self._rtol * max(_largest(expected), least_scale) if atol is None else atol
        return _mismatch(self._ours[key], expected, self._rtol, atol)

    def _has_twin(self, call: _Call, is_whole: bool = True) -> bool:
        """Calls are paired by their order, which means nothing if one side has more."""
        ours, theirs = self._run.counts[call.path], self._golden.get(f"calls:{call.path}", 0)
        is_paired = ours == theirs if is_whole else ours <= theirs
        return bool(is_paired) and not f"{call.path}.".startswith(self._skipped)

    def _inputs(self, call: _Call) -> list[str]:
        """Of two signatures that differ, only the first inputs are taken to mean the same."""
        ours = call.keys("input", self._ours)
        return ours if len(ours) == len(call.keys("input", self._golden)) else ours[:1]

    def forward(self, is_whole: bool) -> Difference | None:
        """Find the first output that differs. If the inputs did already, the caller is at fault."""
        for side, call in self._run.events:
            if side == "input" or not self._has_twin(call, is_whole):
                continue
            ours, theirs = call.keys(side, self._ours), call.keys(side, self._golden)
            if call.caller is None and len(ours) != len(theirs):
                details = f"it is {len(ours)}, but {len(theirs)} was expected"
                return Difference("", "the number of its outputs", details)
            for i, key in enumerate(ours):
                if details := self._mismatch(key):
                    return self._blame(call, Difference(call.path, call.describe(side, i), details))
        return None

    def _blame(self, call: _Call, found: Difference) -> Difference:
        if call.caller is not None and self._has_twin(call, False):
            for i, key in enumerate(self._inputs(call)):
                if details := self._mismatch(key):
                    found = Difference(call.caller.path, call.describe("input", i), details)
                    return self._blame(call.caller, found)
        return found

    def cut(self) -> Difference | None:
        """Find the first tensor that is a constant on one side, and has a gradient on the other."""
        sides = {"the model": self._ours, "the golden run": self._golden}
        for side, call in self._run.events:
            for i, key in enumerate(self._paired(side, call)):
                for (name, one), (_, other) in itertools.permutations(sides.items()):
                    if f"constant:{key}" in one and np.any(other.get(f"gradient:{key}", 0)):
                        layer = call if side == "output" else call.caller or call
                        details = f"it is a constant in {name} alone"
                        return Difference(layer.path, call.describe(side, i), details)
        return None

    def _paired(self, side: str, call: _Call) -> list[str]:
        keys = self._inputs(call) if side == "input" else call.keys(side, self._ours)
        return keys if self._has_twin(call) else []

    def backward(self) -> Difference | None:
        """Find the first gradient that differs, from the outputs back, and then a parameter's."""
        for side, call in reversed(self._run.events):
            for i, key in enumerate(self._paired(side, call)):
                if (details := self._mismatch(f"gradient:{key}")) and not self._mismatch(key):
                    layer = call if side == "input" else call.caller or call
                    tensor = f"the gradient of {call.describe(side, i)}"
                    return Difference(layer.path, tensor, details)
        prefix = "gradient:parameter:"
        largest = max(
            (_largest(x) for k, x in self._golden.items() if k.startswith(prefix)), default=0
        )
        for path, parameter in reversed(list(self._run.net.parameters_and_names())):
            if (key := prefix + path) in self._golden and not parameter.requires_grad:
                self._ours[key] = np.zeros(parameter.shape, np.float32)
            details = self._mismatch(key, largest * _SHARE_OF_LARGEST_GRADIENT)
            if details and not f"{path}.".startswith(self._skipped):
                return Difference(path.rpartition(".")[0], f"the gradient of '{path}'", details)
        return None


def _load_parameters(run: _Run, golden: _Arrays) -> Difference | None:
    own = dict(run.net.parameters_and_names())
    saved = {
        k.removeprefix("parameter:"): x for k, x in golden.items() if k.startswith("parameter:")
    }
    for path in [*own, *saved] if saved else ():
        if path not in own or path not in saved:
            details = f"only {'the model' if path in own else 'the golden run'} has it"
        elif (shape := tuple(own[path].shape)) != saved[path].shape:
            details = f"the shape is {shape}, but {saved[path].shape} was expected"
        else:
            continue
        return Difference(path.rpartition(".")[0], f"the parameter '{path}'", details)
    for path in saved:
        own[path].set_data(run.tensor(golden, f"parameter:{path}").astype(own[path].dtype))
    return None


def _read(path: str | os.PathLike[str]) -> _Arrays:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        arrays: _Arrays = load_file(path)
    except (SafetensorError, TypeError) as error:
        raise ValueError(f"For 'compare', '{path}' cannot be read: {error}.") from error
    if "calls:" not in arrays or "output::0:0" not in arrays:
        raise ValueError(f"For 'compare', the file must come from 'record', but got '{path}'.")
    return arrays


def compare(
    net: Cell,
    path: str | os.PathLike[str],
    *,
    rtol: float | None = None,
    atol: float | None = None,
    gradients: bool = True,
    skip: Sequence[str] = (),
    call: _Caller | None = None,
) -> Difference | None:
    """Run `net` as the golden run at `path` was run, and return where it first differs, or None.

    It runs on the default device, with the file's parameters if that has any, and then gets its own
    back. `rtol` follows the coarsest dtype, and is 1e-4 for float32. `atol` is `rtol` times each
    tensor's largest element. `skip` has the paths of Cells that are not compared, nor are their
    children. `call` is as in `record`.

    >>> def model(activation):
    ...     return nn.SequentialCell(nn.Dense(3, 4), activation, nn.Dense(4, 2))
    >>> ms.golden.record(model(nn.Tanh()), "run.safetensors", ops.ones((5, 3)))
    >>> print(ms.golden.compare(model(nn.Tanh()), "run.safetensors"))
    None
    >>> ms.golden.compare(model(nn.Sigmoid()), "run.safetensors").layer
    '1'
    """
    run, golden = _Run(_framework_of("compare", net), net), _read(path)
    inputs = [run.tensor(golden, key) for key in _Call("", 0, None).keys("input", golden)]
    gradients = gradients and any(key.startswith("gradient:output::") for key in golden)
    options = rtol, atol, [skip] if isinstance(skip, str) else skip

    def seed_of(key: str, shape: tuple[int, ...]) -> np.ndarray:
        fits = key in golden and golden[key].shape == shape
        return golden[key].copy() if fits else np.zeros(shape, np.float32)

    with run.restoring_parameters():
        if found := _load_parameters(run, golden):
            return found
        try:
            run.run(net if call is None else call, inputs, seed_of if gradients else None)
        except Exception:
            # A layer that refuses its input may only be the victim of an earlier one.
            if found := _Comparison(run, golden, *options).forward(is_whole=False):
                return found
            raise
    comparison = _Comparison(run, golden, *options)
    if (found := comparison.forward(is_whole=True)) or not gradients:
        return found
    # A cut alone proves nothing: MindSpore also follows results such as `ones_like(x)`.
    return (found := comparison.backward()) and (comparison.cut() or found)
