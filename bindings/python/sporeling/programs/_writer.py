"""What writing a graph takes in any format: the order, branches, constants and open sizes."""

import abc
import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, ClassVar

import numpy as np

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.programs._dataflow import Attributes, Flow, Node, Spec
from sporeling.programs._expansions import EXPANSIONS
from sporeling.programs._open_sizes import Input
from sporeling.programs._refusals import Inexpressible, Unsupported
from sporeling.programs._resizing import join_resizings
from sporeling.programs._subject import State
from sporeling.programs._varying import Formula, Varies, Varying, each, formula_for, merged

# Above this many bytes, weights go to a file of their own. Protobuf's limit is twice that.
MOST_INLINE_BYTES = 1 << 30
OPEN_END = 2**63 - 1
Size = int | Varying

# Runtimes have few kernels for these, so they are computed in a wider dtype.
_CARRIERS: dict[mstype.Type, mstype.Type] = {
    **dict.fromkeys((mstype.bool_, mstype.int8, mstype.uint8), mstype.int32),
    **dict.fromkeys((mstype.int16, mstype.uint16), mstype.int32),
    mstype.uint32: mstype.int64,
    mstype.bfloat16: mstype.float32,
}
_KEEPS_DTYPE = "Reshape Transpose Concat Gather Nonzero Complex Parts".split()
_ON_BOOLEANS = {
    "BitwiseAnd": "LogicalAnd", "BitwiseOr": "LogicalOr", "BitwiseXor": "LogicalXor",
    "Add": "LogicalOr", "Mul": "LogicalAnd",
}  # fmt: skip
_ROUNDINGS = "Floor", "Ceil", "Trunc", "Round"


class Name(str):
    """A value in the file."""


def bytes_of(x: Tensor) -> memoryview:
    """Return the elements in row-major order."""
    return _core.buffer_alias(_core.to_device(x, "CPU")).asnumpy().reshape(-1).view(np.uint8).data


def carrier(dtype: mstype.Type) -> mstype.Type:
    """Return the dtype in which a file computes with values of `dtype`."""
    return _CARRIERS.get(dtype, dtype)


def output_padding(window: Attributes) -> list[int]:
    """Return how far a transposed convolution's output reaches past its last window."""
    columns = (window[name] for name in "input output stride size dilation before after".split())
    return [
        int(whole + before + after - (given - 1) * stride - (size - 1) * gap - 1)
        for whole, given, stride, size, gap, before, after in zip(*columns, strict=True)
    ]


def _live_values(flow: Flow, roots: Sequence[int]) -> set[int]:
    live = set(roots)
    for node in reversed(flow.nodes):
        if node.op == "Truth" or not live.isdisjoint(node.outputs):
            live.update(node.inputs)
    return live


class Writer(abc.ABC):
    """A subclass has a method `_write_<op>(node, *inputs)` for each op, which returns names."""

    title: ClassVar[str]
    suffix: ClassVar[str]
    # The ops with a composition that the format may keep whole
    whole: ClassVar[Collection[str]]
    # Elementwise ops, and the format's names for them
    elementwise: ClassVar[Mapping[str, str]]

    @classmethod
    @abc.abstractmethod
    def keeps(cls, call: _core.Call) -> bool:
        """Return whether the format has a call as it is, though it could be expanded."""

    @classmethod
    def expand(cls, refused: Collection[str], call: _core.Call) -> Tensors | None:
        """Return a call's outputs by other ops, if it is `refused` or the format lacks it."""
        expansion = _core.Call.compose if call.has_composition else EXPANSIONS.get(call.name)
        if expansion is None or (call.name not in refused and cls.keeps(call)):
            return None
        return expansion(call)

    def __init__(self, inputs: Sequence[Input], states: Sequence[State]) -> None:
        self.inputs, self.states = inputs, states
        self.updated: list[int] = []
        self.flow = Flow()
        self._taken: set[str] = set()
        self._serial = itertools.count()
        self._live: dict[int, set[int]] = {}
        # Of the paths that the node being written is on
        self._lives: list[set[int]] = []
        self._names: collections.ChainMap[int, Name] = collections.ChainMap()
        self._numbers: collections.ChainMap[int, float | Varying] = collections.ChainMap()
        self._axes: collections.ChainMap[Varying, tuple[Name, int]] = collections.ChainMap()
        # What was worked out in this very graph
        self._made: dict[object, Name] = {}
        self._weights: dict[int, Name] = {}

    @abc.abstractmethod
    def emit(self, op: str, /, *inputs: object, **attributes: object) -> Name:
        """Add a node. An input that is no Name is a constant."""

    @abc.abstractmethod
    def add_input(self, position: int, spec: Spec) -> Name: ...
    @abc.abstractmethod
    def add_weight(self, name: str, value: Tensor) -> Name: ...
    @abc.abstractmethod
    def add_constant(self, value: Tensor) -> Name: ...
    @abc.abstractmethod
    def cast(self, x: Name, dtype: mstype.Type) -> Name: ...
    @abc.abstractmethod
    def count_to(self, count: Size) -> Name: ...
    @abc.abstractmethod
    def take(self, x: Name, indices: Name, axis: int) -> Name: ...
    @abc.abstractmethod
    def expand_to(self, x: Name, shape: Sequence[Size]) -> Name: ...

    @abc.abstractmethod
    def evaluate(self, formula: Formula, dtype: mstype.Type) -> Name:
        """Return a formula's value, as a tensor without axes."""

    @abc.abstractmethod
    def keep(self, check: Name) -> None:
        """See to it that a value is computed, though nothing reads it."""

    @abc.abstractmethod
    def branch(self, condition: Name, sides: Sequence[Callable[[], list[Name]]]) -> list[Name]:
        """Write each side within `scope()`, the true one first, and return the chosen results."""

    @abc.abstractmethod
    def finish(self, results: Sequence[Name], paths: Sequence[Flow]) -> None:
        """Make these the outputs, and after those the last values of the `updated` states."""

    @abc.abstractmethod
    def save(self, path: str, opened: Callable[[str], BinaryIO]) -> None:
        """Write the files. `opened` gives one, which takes its place when all are complete."""

    def fresh(self, wanted: str = "") -> Name:
        """Return a name that nothing has."""
        name = wanted
        while not name or name in self._taken:
            name = f"{wanted}_{next(self._serial)}"
        self._taken.add(name)
        return Name(name)

    def once(self, key: object, make: Callable[[], Name]) -> Name:
        """Return what `make` gave for this key in this graph, or call it."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Forget, after the block, the values of an inner graph."""
        outer = self._names, self._numbers, self._axes, self._made
        self._names, self._numbers = self._names.new_child(), self._numbers.new_child()
        self._axes, self._made = self._axes.new_child(), {}
        yield
        self._names, self._numbers, self._axes, self._made = outer

    def spec(self, value: int) -> Spec:
        """Return the shape and dtype of a value of the graph that is being written."""
        return self.flow.specs[value]

    def axis_of(self, size: Varying) -> tuple[Name, int]:
        """Return a tensor that has this size, and along which axis."""
        return self._axes[size]

    def note_value(self, x: Name, spec: Spec) -> None:
        """Let formulas use the sizes of `x`."""
        for axis, size in enumerate(spec.shape):
            if isinstance(size, Varying) and size not in self._axes:
                self._axes[size] = x, axis

    def formula(self, number: float | Varying) -> Formula:
        """Return a number in terms of sizes."""
        return formula_for(number, list(self._axes)) if isinstance(number, Varying) else number

    def number(self, value: float | Varying, dtype: mstype.Type) -> Name:
        """Return a tensor without axes."""
        if isinstance(value, Varying):
            return self.once((value, dtype), lambda: self.evaluate(self.formula(value), dtype))
        make = lambda: self.add_constant(_core.full((), value, dtype, "CPU"))  # noqa: E731
        return self.once((repr(value), dtype), make)

    def literal(self, value: int) -> float:
        """Return the number that a value is."""
        return float(self._numbers[value])

    def operand(self, value: int, dtype: mstype.Type) -> Name:
        """Return a value of the graph as `dtype`."""
        if value in self._numbers:
            return self.number(self._numbers[value], dtype)
        name = self._names[value]
        if self.spec(value).dtype is dtype:
            return name
        return self.once((name, dtype), lambda: self.cast(name, dtype))

    def reshape(self, x: Name, shape: Sequence[Size]) -> Name:
        """Return `x` in another shape. One open size needs no formula."""
        is_free = sum(isinstance(n, Varying) for n in shape) == 1 and not {0, -1} & set(shape)
        return self._reshape(x, [-1 if is_free and isinstance(n, Varying) else n for n in shape])

    @abc.abstractmethod
    def _reshape(self, x: Name, shape: Sequence[Size]) -> Name: ...

    def require(self, node: Node, holds: object) -> None:
        """Refuse a node unless `holds`."""
        if not holds:
            raise Unsupported(node.op, self.title, node.origin)

    def require_first_output_only(self, node: Node) -> None:
        """Refuse a node whose other outputs are used."""
        self.require(node, all(live.isdisjoint(node.outputs[1:]) for live in self._lives))

    def write(self, paths: Sequence[Flow]) -> None:
        """Write the graph that takes each of the paths."""
        whole = [path for path in paths if not path.raises]
        kinds = {
            (p.result, *((len(s.shape), s.dtype) for s in map(p.specs.__getitem__, p.outputs)))
            for p in whole
        }
        if len(kinds) > 1:
            origin = whole[0].nodes[whole[0].conditions[0].position].origin
            raise Inexpressible("the sides of a branch return other kinds of result", origin)
        self.updated = self.kept_updates(whole)
        for path in whole:
            join_resizings(path)
            updates = [path.updates[n] for n in self.updated if n in path.updates]
            self._live[id(path)] = _live_values(path, path.outputs + updates)
        self.finish(self._write_from(paths, 0, 0), whole)

    def kept_updates(self, paths: Sequence[Flow]) -> list[int]:
        """Return the states that the file changes."""
        return sorted({position for path in paths for position in path.updates})

    def states_read(self, path: Flow) -> dict[int, Node]:
        """Return the states that the outputs depend on."""
        live = _live_values(path, path.outputs)
        nodes = (node for node in path.nodes if node.op == "State" and node.outputs[0] in live)
        return {node.attributes["position"]: node for node in nodes}

    def _write_from(self, paths: Sequence[Flow], start: int, depth: int) -> list[Name]:
        """Write paths that agree in their first `depth` conditions, from node `start` on."""
        while True:
            whole = [path for path in paths if not path.raises]
            self.flow = flow = whole[0]
            self._lives = [self._live[id(path)] for path in whole]
            has_ended = depth == len(flow.conditions)
            end = len(flow.nodes) if has_ended else flow.conditions[depth].position
            for node in flow.nodes[start:end]:
                if node.op == "Input" or any(not v.isdisjoint(node.outputs) for v in self._lives):
                    self._write_node(node)
            if has_ended:
                last = [flow.updates.get(position) for position in self.updated]
                return [self.operand(value, self.spec(value).dtype) for value in flow.outputs] + [
                    self.weight(n) if value is None else self.operand(value, self.spec(value).dtype)
                    for n, value in zip(self.updated, last, strict=True)
                ]
            condition = self.reshape(self.operand(flow.nodes[end].inputs[0], mstype.bool_), ())
            sides = [
                [p for p in whole if p.conditions[depth].outcome is way] for way in (True, False)
            ]
            start, depth = end + 1, depth + 1
            if all(sides):
                writers = [functools.partial(self._write_from, s, start, depth) for s in sides]
                return self.branch(condition, writers)
            # Where the network would raise, so does the file: position 1 is out of range.
            failed = self.emit(self.elementwise["LogicalNot"], condition) if sides[0] else condition
            table = self.add_constant(_core.full(1, 0, mstype.int32, "CPU"))
            self.keep(self.take(table, self.cast(self.reshape(failed, (1,)), mstype.int32), 0))

    def _write_node(self, node: Node) -> None:
        if node.op == "Number":
            self._numbers[node.outputs[0]] = node.attributes["value"]
            return
        try:
            names = self._names_of(node)
        except Varies:
            reason = (
                f"'{node.op}' uses a number that depends on an open size in a way that is unknown, "
                f"or that {self.title} cannot hold"
            )
            raise Inexpressible(reason, node.origin) from None
        for value, name in zip(node.outputs, names, strict=False):
            self._names[value] = name
            self.note_value(name, self.spec(value))

    def _names_of(self, node: Node) -> list[Name]:
        wanted = [self.spec(value).dtype for value in node.outputs]
        if node.op == "Cast":
            return [self.operand(node.inputs[0], wanted[0])]
        if "compute" in node.attributes:
            return [self._elementwise(node)]
        dtypes = [self.spec(value).dtype for value in node.inputs]
        if node.op == "Pad":
            dtypes[1] = dtypes[0]
        rule = getattr(self, f"_write_{node.op}", None)
        self.require(node, rule and "pairs" not in node.attributes)
        is_carried = node.op not in _KEEPS_DTYPE and bool(dtypes) and dtypes[0] in _CARRIERS
        if node.op.endswith("Norm") or node.op == "BatchNormInfer":
            dtypes, is_carried = [dtypes[1]] * len(dtypes), dtypes[0] is not dtypes[1]
        elif is_carried:
            dtypes = [_CARRIERS[dtype] if dtype is dtypes[0] else dtype for dtype in dtypes]
        made = rule(node, *map(self.operand, node.inputs, dtypes))  # type: ignore[misc]
        names = [made] if isinstance(made, Name) else list(made)
        return list(map(self.cast, names, wanted)) if is_carried else names

    def _elementwise(self, node: Node) -> Name:
        op, dtype, result = node.op, node.attributes["compute"], node.attributes["result"]
        if op in _ROUNDINGS and not dtype.is_floating_point:
            return self.operand(node.inputs[0], result)
        op = _ON_BOOLEANS.get(op, op) if dtype is mstype.bool_ else op
        self.require(node, op in self.elementwise)
        numbers = [self._numbers[value] for value in node.inputs if value in self._numbers]
        fits = all(each(lambda n: n == 0 or 1e-4 < abs(n) < 65504, n) is True for n in numbers)
        if dtype is mstype.float16 and not fits:
            dtype = mstype.float32
        elif not op.startswith("Logical"):
            dtype = carrier(dtype)
        masks = [mstype.bool_] * (op == "Where")
        operands = list(map(self.operand, node.inputs, masks + [dtype] * len(node.inputs)))
        rule = getattr(self, f"_write_{op}", None)
        made = rule(node, *operands) if rule else self.emit(self.elementwise[op], *operands)
        is_test = op.startswith(("Less", "Greater")) or op.endswith("Equal")
        return made if (mstype.bool_ if is_test else dtype) is result else self.cast(made, result)

    def weight(self, position: int) -> Name:
        """Return a state that the file holds by name."""
        if position not in self._weights:
            state = self.states[position]
            self._weights[position] = self.add_weight(state.name, state.before)
        return self._weights[position]

    def _write_Input(self, node: Node) -> Name:
        return self.add_input(node.attributes["position"], self.spec(node.outputs[0]))

    def _write_State(self, node: Node) -> Name:
        position = node.attributes["position"]
        if self.states[position].is_weight or position in self.updated:
            return self.weight(position)
        return self.add_constant(self.states[position].before)

    def _write_Constant(self, node: Node) -> Name:
        """Data from the host, which may have been made from open sizes."""
        first, *others = tensors = node.attributes["tensor"]
        if all(x.shape == first.shape and bytes_of(x) == bytes_of(first) for x in others):
            return self.add_constant(first)
        shape, dtype = self.spec(node.outputs[0])
        rows = [x.reshape(-1).tolist() for x in tensors]
        if all(len(set(row)) == 1 for row in rows):
            return self.expand_to(self.number(merged([row[0] for row in rows]), dtype), shape)
        if all(row == list(range(len(row))) for row in rows):
            count: Any = merged(list(map(len, rows)))
            return self.reshape(self.cast(self.count_to(count), dtype), shape)
        if first.size > 32 or any(x.shape != first.shape for x in others):
            raise Varies
        parts = [self.reshape(self.number(merged(n), dtype), (1,)) for n in zip(*rows, strict=True)]
        return self.reshape(self.concat(parts, 0), shape)

    @abc.abstractmethod
    def concat(self, parts: Sequence[Name], axis: int) -> Name: ...

    def _write_Concat(self, node: Node, *parts: Name) -> Name:
        return self.concat(parts, node.attributes["axis"])

    def _write_Reshape(self, node: Node, x: Name) -> Name:
        return self.reshape(x, node.attributes["shape"])

    def _write_BroadcastTo(self, node: Node, x: Name) -> Name:
        shape, dtype = self.spec(node.outputs[0])
        if 0 in shape:
            # Runtimes shrink no axis from 1 to 0, but they stretch a tensor without elements.
            empty = _core.full([int(n != 0) for n in shape], 0, dtype, "CPU")
            return self.expand_to(self.add_constant(empty), shape)
        return x if shape == self.spec(node.inputs[0]).shape else self.expand_to(x, shape)

    def _write_Slice(self, node: Node, x: Name) -> Name:
        *bounds, lengths, shape = node.attributes.values()
        cuts = {
            axis: cut
            for axis, cut in enumerate(zip(*bounds, strict=True))
            if cut != (0, OPEN_END, 1)
        }
        if cuts:
            dtype = self.spec(node.inputs[0]).dtype
            self.note_value(x := self.slice(x, cuts), Spec(lengths, carrier(dtype)))
        return x if shape == lengths else self.reshape(x, shape)

    @abc.abstractmethod
    def slice(self, x: Name, cuts: Mapping[int, tuple[Size, ...]]) -> Name:
        """Return `x` cut along some axes, each by the start, the stop and the step of Python."""

    def _steps(self, count: Size, start: float, step: float) -> Name:
        is_whole = each(lambda a, b: isinstance(a + b, int), start, step) is True
        dtype = mstype.int64 if is_whole else mstype.float64
        values = self.count_to(count) if is_whole else self.cast(self.count_to(count), dtype)
        for op, number, neutral in ("Mul", step, 1), ("Add", start, 0):
            if number != neutral:
                values = self.emit(op, values, self.number(number, dtype))
        return values

    def _write_Range(self, node: Node) -> Name:
        (count,), dtype = self.spec(node.outputs[0])
        return self.cast(self._steps(count, **node.attributes), dtype)

    def _write_Resample(self, node: Node, x: Name) -> Name:
        own = node.attributes
        if own["alignments"]:
            return self.resize(
                x, self.spec(node.outputs[0]).shape[2:], own["filter"], own["alignments"][0]
            )
        self.require(node, own["filter"] == 0)
        # The same slack as the kernel's, which keeps a whole position from rounding down.
        places = self._steps(own["size"], own["start"], own["step"] * 1.0)
        places = self.emit("Add", places, self.number(1e-9, mstype.float64))
        last = self.number(self.spec(node.inputs[0]).shape[own["axis"]] - 1, mstype.int64)
        sources = self.emit(self.elementwise["Minimum"], self.cast(places, mstype.int64), last)
        return self.take(x, sources, own["axis"])

    @abc.abstractmethod
    def resize(self, x: Name, sizes: Sequence[Size], filter: int, alignment: str) -> Name: ...
