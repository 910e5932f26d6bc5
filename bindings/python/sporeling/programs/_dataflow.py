"""A trace as a graph of values that never change, which is what files hold.

A view stands for its source's memory and the steps that lead to it. After a write to that memory,
it is worked out again. A complex value becomes reals, with a last axis for the two parts.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.notebook._watching import Origin
from sporeling.programs._refusals import Inexpressible
from sporeling.programs._running import Run, Search, Tree
from sporeling.programs._subject import State
from sporeling.programs._watched_sizes import Turn

_PARTS = {mstype.complex64: mstype.float32, mstype.complex128: mstype.float64}
_SAME_VALUES = {"Alias", "Packed", "SparingAlias", "ViewAsReal", "ViewAsComplex", "ToDevice"}
_DRAWS = ("Uniform", "Normal")
# What each attribute of a view gains for the axis of the parts
_FOR_PARTS = {"shape": 2, "from": 0, "to": 2, "step": 1, "length": 2}


class Spec(NamedTuple):
    shape: tuple[int, ...]
    dtype: mstype.Type


# An attribute's type depends on its op.
Attributes = dict[str, Any]


@dataclasses.dataclass
class Node:
    op: str
    attributes: Attributes
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    origin: Origin | None


class Condition(NamedTuple):
    """A branch on a value that may differ from call to call."""

    number: int
    outcome: bool
    # Of its node, a "Truth"
    position: int


@dataclasses.dataclass
class Flow:
    """The graph of one way through a network's branches."""

    specs: list[Spec] = dataclasses.field(default_factory=list)
    nodes: list[Node] = dataclasses.field(default_factory=list)
    outputs: list[int] = dataclasses.field(default_factory=list)
    result: Tree = None
    # The last value of each state that changes, by its position
    updates: dict[int, int] = dataclasses.field(default_factory=dict)
    conditions: list[Condition] = dataclasses.field(default_factory=list)
    # How many elements each call of Nonzero found, where that may differ from call to call
    counts: dict[Search, int] = dataclasses.field(default_factory=dict)
    turns: list[Turn] = dataclasses.field(default_factory=list)
    raises: bool = False


class _View(NamedTuple):
    op: str
    attributes: Attributes
    spec: Spec


@dataclasses.dataclass
class _Memory:
    value: int
    was_written: bool = False


@dataclasses.dataclass
class _Place:
    memory: _Memory
    views: tuple[_View, ...]
    # Its value while that of the memory is `source`
    value: int
    source: int


def _as_reals(shape: tuple[int, ...], dtype: mstype.Type) -> Spec:
    return Spec((*shape, 2), _PARTS[dtype]) if dtype in _PARTS else Spec(shape, dtype)


def _row_major_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class _Builder:
    def __init__(self, run: Run, states: Sequence[State]) -> None:
        self.flow = Flow(result=run.result, turns=run.turns, raises=run.error is not None)
        self._values = run.program.values()
        self._states = states
        self._places: dict[int, _Place] = {}
        self._varying: set[int] = set()
        self._origin: Origin | None = None
        self._conditions = self._searches = 0
        inputs = [n for n, value in enumerate(self._values) if value[0] == "input"]
        for number in inputs:
            self._define(number, self._leaf(number, "Input", position=number))
        for origin, step in zip(run.origins, run.program.steps(), strict=True):
            self._origin = origin
            self._follow(*step)
        self._origin = None
        self._finish(run)

    def _add(self, op: str, inputs: Sequence[int], spec: Spec, /, **attributes: object) -> int:
        return self._add_node(op, attributes, inputs, [spec])[0]

    def _add_node(
        self, op: str, attributes: Attributes, inputs: Sequence[int], specs: Sequence[Spec]
    ) -> tuple[int, ...]:
        flow = self.flow
        outputs = tuple(range(len(flow.specs), len(flow.specs) + len(specs)))
        flow.specs += specs
        flow.nodes.append(Node(op, attributes, tuple(inputs), outputs, self._origin))
        is_weight = op == "State" and self._states[attributes["position"]].is_weight
        if is_weight or op in ("Input", *_DRAWS) or not self._varying.isdisjoint(inputs):
            self._varying.update(outputs)
        return outputs

    def _spec(self, number: int) -> Spec:
        return _as_reals(*self._values[number][1:3])

    def _leaf(self, number: int, op: str, /, **attributes: object) -> int:
        value = self._add(op, (), Spec(*self._values[number][1:3]), **attributes)
        is_complex = self._values[number][2] in _PARTS
        return self._add("Parts", [value], self._spec(number)) if is_complex else value

    def _define(self, number: int, value: int) -> None:
        self._places[number] = _Place(_Memory(value), (), value, value)

    def _place(self, number: int) -> _Place:
        if number not in self._places:
            _, _, dtype, given, name = self._values[number]
            if name:
                value = self._leaf(number, "State", position=int(name))
            elif isinstance(given, Tensor) or dtype in _PARTS:
                tensor = given if isinstance(given, Tensor) else Tensor(given, dtype)
                reals = _core.view_as_real(tensor) if dtype in _PARTS else tensor
                value = self._add("Constant", (), self._spec(number), tensor=reals)
            else:
                value = self._add("Number", (), self._spec(number), value=given)
            self._define(number, value)
        return self._places[number]

    def _read(self, number: int) -> int:
        place = self._place(number)
        if place.source != place.memory.value:
            place.source = place.memory.value
            place.value = self._through(place.views, place.source)
        return place.value

    def _through(self, views: Sequence[_View], value: int) -> int:
        for op, attributes, spec in views:
            dtype = spec.dtype if op == "Bitcast" else self.flow.specs[value].dtype
            if op == "AsStrided":
                value = self._strided(value, **attributes)
            else:
                value = self._add(op, [value], Spec(spec.shape, dtype), **attributes)
        return value

    def _reshaped(self, value: int, shape: tuple[int, ...]) -> int:
        return self._add("Reshape", [value], Spec(shape, self.flow.specs[value].dtype), shape=shape)

    def _flat(self, value: int) -> int:
        return self._reshaped(value, (math.prod(self.flow.specs[value].shape),))

    def _range(self, count: int, step: int = 1) -> int:
        return self._add("Range", (), Spec((count,), mstype.int64), start=0, step=step)

    def _strided(
        self, value: int, shape: tuple[int, ...], strides: Sequence[int], offset: int
    ) -> int:
        whole = {"compute": mstype.int64, "result": mstype.int64}
        places = self._add("Number", (), Spec((), mstype.int64), value=offset)
        for axis in reversed(range(len(shape))):
            column = (shape[axis], *[1] * (len(shape) - 1 - axis))
            steps = self._reshaped(self._range(shape[axis], strides[axis]), column)
            places = self._add("Add", [steps, places], Spec(shape[axis:], mstype.int64), **whole)
        spec = Spec(shape, self.flow.specs[value].dtype)
        return self._add("Gather", [self._flat(value), places], spec, axis=0, along=False)

    def _write(self, number: int, value: int) -> None:
        place = self._place(number)
        whole = self.flow.specs[place.memory.value]
        if any(view.op == "Bitcast" for view in place.views):
            raise Inexpressible("bytes are written as another dtype", self._origin)
        if place.views:
            # Whatever the views are, they pick from the numbers of the elements as from the values.
            flat = self._flat(place.memory.value)
            numbers = self._reshaped(self._range(math.prod(whole.shape)), whole.shape)
            inputs = flat, self._flat(value), self._flat(self._through(place.views, numbers))
            changed = self._add("Scatter", inputs, self.flow.specs[flat], mode=0)
            place.memory.value = self._reshaped(changed, whole.shape)
        else:
            place.memory.value = value
        place.memory.was_written = True
        place.value, place.source = value, place.memory.value

    def _converted(self, value: int, dtype: mstype.Type) -> int:
        shape, own = self.flow.specs[value]
        return value if own is dtype else self._add("Cast", [value], Spec(shape, dtype))

    def _view(self, op: str, attributes: Attributes, source: int, number: int) -> _View:
        shape, dtype = self._values[source][1:3]
        attributes = {name: value for name, value in attributes.items() if name != "cheap"}
        if op == "Diagonal":
            offset, row, column = attributes.values()
            strides = _row_major_strides(shape)
            others = [n for axis, n in enumerate(strides) if axis not in (row, column)]
            attributes = {
                "shape": self._values[number][1],
                "strides": (*others, strides[row] + strides[column]),
                "offset": abs(offset) * strides[column if offset > 0 else row],
            }
            op = "AsStrided"
            self.flow.turns.append(Turn(shape[column] - shape[row] - offset, (-1, 1)))
        elif op == "Slice":
            for size, *bounds in zip(shape, attributes["from"], attributes["to"], strict=True):
                near = [abs(bound) + 1 for bound in bounds if 1 < abs(bound) < 1 << 40]
                self.flow.turns.append(Turn(size, (*near, *[n - 2 for n in near])))
        if dtype in _PARTS and op == "AsStrided":
            doubled = (*(2 * stride for stride in attributes["strides"]), 1)
            attributes |= {"strides": doubled, "offset": 2 * attributes["offset"]}
        for name, last in {**_FOR_PARTS, "axes": len(shape)}.items() if dtype in _PARTS else ():
            if name in attributes:
                attributes[name] = (*attributes[name], last)
        return _View(op, attributes, self._spec(number))

    def _follow(
        self,
        op: str,
        attributes: Attributes | None,
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        overwritten: int,
        shares: bool | None,
        guard: object,
    ) -> None:
        # An op that does not show its attributes has no rule in any format.
        op, attributes = (f"{op} ", {}) if attributes is None else (op, attributes)
        if op == "SpareSource":
            target, root = map(self._place, inputs)
            memory, depth = _Memory(self._read(inputs[1])), len(root.views)
            for number, views in zip(inputs, (target.views[depth:], ()), strict=True):
                self._places[number] = _Place(memory, views, -1, -1)
            return
        values = [self._read(number) for number in inputs]
        if guard is not None:
            self._note_read(op, values[0], guard)
        elif op == "Empty":
            zero = self._add("Number", (), Spec((), mstype.int64), value=0)
            self._define(outputs[0], self._filled(zero, self._spec(outputs[0])))
        elif overwritten:
            for number, value in zip(inputs, self._written(op, attributes, values), strict=False):
                self._write(number, value)
        elif op == "Cast":
            self._define(outputs[0], self._converted(values[0], attributes["dtype"]))
        elif shares is not None or op == "ToDevice":
            is_same = op in _SAME_VALUES or attributes.get("dtype") is self._values[inputs[0]][2]
            views = () if is_same else (self._view(op, attributes, inputs[0], outputs[0]),)
            value, source = self._through(views, values[0]), self._place(inputs[0])
            self._define(outputs[0], value)
            if shares:
                place = _Place(source.memory, source.views + views, value, source.source)
                self._places[outputs[0]] = place
        else:
            made = self._add_node(op, attributes, values, list(map(self._spec, outputs)))
            for number, value in zip(outputs, made, strict=True):
                self._define(number, value)
            if op == "Nonzero":
                self._note_search(made[0])

    def _filled(self, value: int, spec: Spec) -> int:
        return self._add("BroadcastTo", [self._converted(value, spec.dtype)], spec)

    def _written(self, op: str, attributes: Attributes, values: list[int]) -> Sequence[int]:
        spec = self.flow.specs[values[0]]
        if op == "Copy":
            return [self._filled(values[1], spec)]
        if op == "Random":
            return [self._add(_DRAWS[attributes["distribution"]], (), spec)]
        if op == "Range":
            return [self._add(op, (), spec, **attributes)]
        if op == "Scatter":
            return [self._add(op, values, spec, mode=attributes["mode"])]
        raise Inexpressible(f"no file can hold the write that '{op.strip()}' makes", self._origin)

    def _note_read(self, op: str, value: int, guard: object) -> None:
        self._conditions += op == "Truth"
        # A side that raises may read values for its message.
        if value not in self._varying or (self.flow.raises and op != "Truth"):
            return
        if op != "Truth":
            reason = (
                "Python reads the values of a tensor that depends on the inputs, the weights or "
                "chance, and the file would keep those of the example. Compute with tensors instead"
            )
            raise Inexpressible(reason, self._origin)
        condition = Condition(self._conditions - 1, bool(guard), len(self.flow.nodes))
        self.flow.conditions.append(condition)
        self._add_node("Truth", {}, [value], [])

    def _note_search(self, value: int) -> None:
        if value in self._varying and self._origin is not None:
            self.flow.counts[self._searches, self._origin] = self.flow.specs[value].shape[0]
        self._searches += 1

    def _result(self, number: int) -> int:
        shape, dtype = self._values[number][1:3]
        value = self._read(number)
        return self._add("Complex", [value], Spec(shape, dtype)) if dtype in _PARTS else value

    def _finish(self, run: Run) -> None:
        flow = self.flow
        values = list(map(self._result, run.program.outputs()))
        count = len(values) - len(run.replaced)
        flow.outputs = values[:count]
        outside = [n for n in self._places if self._values[n][0] == "captured"]
        for number in outside:
            if self._places[number].memory.was_written:
                self._require_one_name(number, outside)
                flow.updates[int(self._values[number][4])] = self._result(number)
        read = {node.attributes["position"] for node in flow.nodes if node.op == "State"}
        for position, value in zip(run.replaced, values[count:], strict=True):
            state = self._states[position]
            if position in read or state.is_weight:
                if flow.specs[value] != (state.before.shape, state.before.dtype):
                    raise Inexpressible(f"the call changes the shape or dtype of '{state.name}'")
                flow.updates[position] = value

    def _require_one_name(self, written: int, outside: Sequence[int]) -> None:
        def memory(number: int) -> int:
            return _core.storage_alias(self._values[number][3], True)._address

        if not self._values[written][4] or list(map(memory, outside)).count(memory(written)) > 1:
            found = f"one of shape {self._values[written][1]}"
            rule = "a tensor that a call changes must be a Parameter or a Cell's attribute"
            raise Inexpressible(f"{rule}, with no view kept elsewhere, but got {found}")


def dataflow(run: Run, states: Sequence[State]) -> Flow:
    """Return the graph of a trace. Raises if Python read a value that may be another next time."""
    return _Builder(run, states).flow
