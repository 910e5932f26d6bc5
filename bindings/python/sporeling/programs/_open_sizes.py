"""Graphs that hold at any size of the open axes: traced at several sizes, and merged into one."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor, _Placeholder
from sporeling.notebook._watching import Origin
from sporeling.programs._dataflow import Flow, Node, Spec
from sporeling.programs._paths import all_paths, outcomes
from sporeling.programs._refusals import Inexpressible, origin_of
from sporeling.programs._running import Search, Vocabulary
from sporeling.programs._subject import Subject
from sporeling.programs._varying import merged
from sporeling.programs._watched_sizes import AROUND_EQUAL


class Input(NamedTuple):
    """An input of the file."""

    name: str
    # Perhaps a placeholder
    example: Tensor
    # Axes with one name have one size. An empty name says nothing.
    open_axes: Mapping[int, str]


# An input's position and an axis of it, or a call of Nonzero
_Axis = tuple[int, int] | Search
_Sizes = dict[_Axis, int]
_FIRST_SIZES = 4, 16, 32, 64, 128, 224
_STEPS = 1, -1, 2, 4, 8, 16, 32, -2, -4, -8, -16, -32, 64
# In steps. They leave different remainders, and no axis follows another.
_STRIDES = (2, 7, 4, 11, 5), (5, 2, 10, 3, 8), (9, 4, 3, 6, 2)
_MOST_TURNS = 12
_MOST_ELEMENTS = 1 << 22
# At size 1 we leave some of these out, where they would compute nothing.
_PLUMBING = (
    "Reshape Transpose BroadcastTo Slice Cast Constant Number ReduceSum Range Scatter".split()
)
_CHANGES = "the operators that run depend on a size that is open"


def _filled(given: Input, shape: Sequence[int]) -> Tensor:
    x = given.example
    if isinstance(x, _Placeholder) or (x.size == 0 and tuple(shape) != x.shape):
        return _core.full(shape, 1, x.dtype, None)
    for axis, size in enumerate(shape):
        if size != x.shape[axis]:
            x = _core.take(x, _core.arange(0, size, 1, mstype.int64, x) % x.shape[axis], axis)
    return x


class _Prober:
    """Finds sizes at which the network runs."""

    def __init__(self, subject: Subject, inputs: Sequence[Input], vocabulary: Vocabulary) -> None:
        self._subject, self._inputs, self._vocabulary = subject, inputs, vocabulary
        self._errors: list[Exception] = []
        self.found: list[tuple[_Sizes, list[Flow]]] = []

    def _shapes(self, sizes: _Sizes) -> list[list[int]]:
        return [
            [sizes.get((position, axis), n) for axis, n in enumerate(given.example.shape)]
            for position, given in enumerate(self._inputs)
        ]

    def trace(self, sizes: _Sizes) -> list[Flow]:
        examples = list(map(_filled, self._inputs, self._shapes(sizes)))
        return all_paths(self._subject, examples, self._vocabulary, sizes)  # type: ignore[arg-type]

    def attempt(self, sizes: _Sizes) -> list[Flow] | None:
        """Return the graphs, or None if the network itself fails at these sizes."""
        try:
            return self.trace(sizes)
        except Exception as error:
            if isinstance(error, Inexpressible) and error.__cause__ is None:
                raise
            self._errors = self._errors or [error]
            return None

    def add(self, changes: _Sizes) -> bool:
        """Keep the graphs at the first sizes with these changes, if the network runs there."""
        sizes = (self.found[0][0] if self.found else {}) | changes
        if min(changes.values(), default=2) < 2 or any(sizes == known for known, _ in self.found):
            return False
        if flows := self.attempt(sizes):
            self.found.append((sizes, flows))
        return bool(flows)

    def start(self, axes: Sequence[tuple[int, int]]) -> None:
        """Find first sizes, of at least 2: broadcasting treats a size of 1 as no other."""
        given = {(p, axis): self._inputs[p].example.shape[axis] for p, axis in axes}
        guesses = [{a: n if n > 1 else 3 if a[1] == 0 else size for a, n in given.items()}
                   for size in _FIRST_SIZES]  # fmt: skip
        guesses += [{a: n if n > 1 else size for a, n in given.items()} for size in (2, 4, 16)]
        if min(given.values(), default=0) >= 0:
            # An error for the example itself is the network's own.
            flows = self.trace(given)  # type: ignore[arg-type]
            if min(given.values(), default=2) > 1:
                self.found.append((given, flows))  # type: ignore[arg-type]
        for guess in {tuple(guess.values()): guess for guess in guesses}.values():
            if self.found or self.add(guess):  # type: ignore[arg-type]
                return
        raise self._fixed("no size that was tried for the open axes works")

    def start_counts(self) -> list[_Axis]:
        sizes, flows = self.found[0]
        counts = {search: count for flow in flows for search, count in flow.counts.items()}
        for guess in {search: max(count, 2) for search, count in counts.items()}, counts:
            if not counts or (flows := self.attempt(sizes | guess)):  # type: ignore[operator,assignment]
                self.found = [(sizes | guess, flows)]  # type: ignore[operator]
                return list(counts)
        raise self._fixed("the number of elements that a mask selects cannot be changed")

    def _fixed(self, what: str) -> Inexpressible:
        error = self._errors[0]
        refusal = Inexpressible(f"{what}: {error}".rstrip("."), origin_of(error))
        refusal.__context__ = error
        return refusal

    def group(self, ties: list[list[_Axis]]) -> list[tuple[list[_Axis], int]]:
        """Return the sets of axes that must change together, each with a step that works."""
        first = self.found[0][0]
        groups = []
        while ties:
            own, *others = ties
            self._errors = []
            companies = [c for n in range(3) for c in itertools.combinations(others, n)]
            for step, company in itertools.product(_STEPS, [*companies[:24], others]):
                axes = [*own, *itertools.chain(*company)]
                if self.add({axis: first[axis] + step for axis in axes}):
                    groups.append((axes, step))
                    ties = [tie for tie in others if tie not in company]
                    break
            else:
                position, axis = own[0]
                if not isinstance(axis, Origin):
                    name = self._inputs[position].name
                    raise self._fixed(f"axis {axis} of '{name}' is open, but no other size works")
                # The network itself allows only this count.
                ties = others
        return groups

    def spread(self, groups: Sequence[tuple[list[_Axis], int]]) -> None:
        """Add sizes at which all the groups change, each in its own way."""
        first, (_, flows) = self.found[0][0], self.found[0]
        alone = self.found[1:]
        for turn, sign in itertools.product(range(len(_STRIDES[0])), (1, -1)):
            changes: _Sizes = {}
            for number, (axes, step) in enumerate(groups):
                stride = _STRIDES[number % 3][(turn + number // 3) % 5]
                # Large steps would make large tensors.
                distance = step * sign * (stride if abs(step) < 8 else 1 + stride % 4)
                changes |= {axis: first[axis] + distance for axis in axes}
            if len(self.found) <= len(groups) + 4:
                self.add(changes)
        for (axes, step), (_, moved) in zip(groups, alone, strict=True):
            # Enough, should the sizes above have failed, to tell a line from a curve.
            for count in (2, 3, -1) if len(self.found) < len(groups) + 4 else ():
                self.add({axis: first[axis] + count * step for axis in axes})
            counts = sorted(set(_steps_to_turns(flows, moved)))
            half = _MOST_TURNS // 2
            for count in dict.fromkeys(counts[:half] + counts[-half:]):
                self._add_if_small({axis: first[axis] + count * step for axis in axes})

    def _add_if_small(self, changes: _Sizes) -> None:
        def elements(sizes: _Sizes) -> int:
            return max([*map(math.prod, self._shapes(sizes)), *sizes.values()])

        first = self.found[0][0]
        is_long = max(changes.values()) > max(4096, 2 * max(first.values()))
        if not is_long and elements(first | changes) <= max(_MOST_ELEMENTS, 4 * elements(first)):
            self.add(changes)
        elif not any(isinstance(axis, Origin) for _, axis in changes):
            size = max(changes.values())
            message = f"'export' did not check what the network does from a size of about {size}."
            warnings.warn(message, stacklevel=2)


def _steps_to_turns(flows: Sequence[Flow], moved: Sequence[Flow]) -> Iterator[int]:
    """Yield how many steps, like that from `flows` to `moved`, reach each turn."""
    for flow, other in zip(flows, moved, strict=False):
        for turn, next_turn in zip(flow.turns, other.turns, strict=False):
            slope = next_turn.value - turn.value
            # A bound that moves with the size, as in `x[: len(x) - 1]`, is never passed.
            if slope and math.isfinite(slope) and (turn.near == next_turn.near or turn.repeats):
                distances = [(value - turn.value) / slope for value in turn.near]
                yield from (int(math.copysign(math.ceil(abs(d)), d)) for d in distances)


def _merged_attribute(values: Sequence[object], origin: Origin | None) -> object:
    first = values[0]
    if isinstance(first, Tensor):
        return list(values)
    if isinstance(first, int | float) and not isinstance(first, bool):
        return merged(values)  # type: ignore[arg-type]
    if isinstance(first, tuple) and len(set(map(len, values))) == 1:  # type: ignore[arg-type]
        return tuple(_merged_attribute(column, origin) for column in zip(*values, strict=True))
    if any(value != first for value in values):
        raise Inexpressible(_CHANGES, origin)
    return first


def _merged_flow(flows: Sequence[Flow]) -> Flow:
    first = flows[0]
    result = Flow([], [], first.outputs, first.result, first.updates, first.conditions)
    result.raises = first.raises
    for nodes in itertools.zip_longest(*(flow.nodes for flow in flows)):
        node = next(node for node in nodes if node)
        if any(n is None or (n.op, n.inputs) != (node.op, node.inputs) for n in nodes):
            # A loop that runs longer goes back to an earlier line than the one that has ended.
            origins = [n.origin for n in nodes if n and n.origin]
            raise Inexpressible(_CHANGES, min(origins, key=lambda o: o.line, default=None))
        attributes = {
            name: _merged_attribute([n.attributes[name] for n in nodes], node.origin)
            for name in node.attributes
            if name not in ("seed", "index", "sizes")
        }
        result.nodes.append(Node(node.op, attributes, node.inputs, node.outputs, node.origin))
        for value in node.outputs:
            specs = [tuple(flow.specs[value]) for flow in flows]
            result.specs.append(Spec(*_merged_attribute(specs, node.origin)))  # type: ignore[misc]
    if any((f.outputs, f.result) != (first.outputs, first.result) for f in flows):
        raise Inexpressible("which values are returned depends on a size that is open")
    return result


def _merged_paths(probes: Sequence[Sequence[Flow]]) -> list[Flow]:
    for flows in probes[1:]:
        for flow, other in itertools.zip_longest(probes[0], flows):
            if not (flow and other) or (outcomes(flow), flow.raises) != (
                outcomes(other),
                other.raises,
            ):
                flow = max(filter(None, [flow, other]), key=lambda f: len(f.conditions))
                origin = (
                    flow.nodes[flow.conditions[-1].position].origin if flow.conditions else None
                )
                raise Inexpressible(_CHANGES, origin)
    return [_merged_flow(flows) for flows in zip(*probes, strict=True)]


def _require_alike(flow: Flow, edge: Flow, size: int) -> None:
    """Check a trace at size 0 or 1, whose views differ, against what the others agree on."""

    def lines(flow: Flow) -> list[Origin]:
        return [line for line, _ in itertools.groupby(n.origin for n in flow.nodes if n.origin)]

    def work(flow: Flow) -> list[Node]:
        # Many of our own ops take a short cut when there are no elements.
        return [node for node in flow.nodes if size and node.op not in _PLUMBING and node.origin]

    def agrees(general: object, special: object) -> bool:
        if isinstance(general, tuple) and isinstance(special, tuple):
            return len(general) == len(special) and all(map(agrees, general, special))
        return not isinstance(general, int | float) or general == special or general != general

    def numbers(flow: Flow) -> dict[int, object]:
        return {n.outputs[0]: n.attributes["value"] for n in flow.nodes if n.op == "Number"}

    reason = f"the network does something else when an open size is {size}"
    for line, other_line in itertools.zip_longest(lines(flow), lines(edge)):
        if line != other_line:
            raise Inexpressible(reason, other_line or line)
    ours, theirs = numbers(flow), numbers(edge)
    for node, other in itertools.zip_longest(work(flow), work(edge)):
        if not (node and other) or node.origin != other.origin:
            raise Inexpressible(reason, (other or node).origin)
        given = tuple(map(ours.get, node.inputs)), tuple(map(theirs.get, other.inputs))
        if node.op != other.op or not agrees(*given):
            raise Inexpressible(reason, other.origin)
    for value, other_value in zip(flow.outputs, edge.outputs, strict=False):
        if not agrees(flow.specs[value].shape, edge.specs[other_value].shape):
            maker = next(node for node in edge.nodes if other_value in node.outputs)
            raise Inexpressible(f"{reason}: a result has other axes", maker.origin)


def _comparisons(flows: Sequence[Flow]) -> list[tuple[bool, bool]]:
    """Return how the network's own comparisons of sizes came out."""
    turns = (turn for flow in flows for turn in flow.turns if turn.near == AROUND_EQUAL)
    return [(turn.value < 0, turn.value > 0) for turn in turns]


def general_paths(subject: Subject, inputs: Sequence[Input], vocabulary: Vocabulary) -> list[Flow]:
    """Return a graph for each path. A number that depends on the open sizes is a `Varying`."""
    ties: dict[object, list[_Axis]] = {}
    for position, given in enumerate(inputs):
        for axis, name in given.open_axes.items():
            ties.setdefault(name or (position, axis), []).append((position, axis))
    prober = _Prober(subject, inputs, vocabulary)
    prober.start(list(itertools.chain(*ties.values())))  # type: ignore[arg-type]
    groups = prober.group([*ties.values(), *([search] for search in prober.start_counts())])
    prober.spread(groups)

    probes = [flows for _, flows in prober.found]
    paths = _merged_paths(probes)
    for axes, _ in groups:
        for size in (1, 0) if all(isinstance(axis, Origin) for _, axis in axes) else (1,):
            edges = prober.attempt(prober.found[0][0] | dict.fromkeys(axes, size)) or []
            for path, edge in itertools.product(paths, edges):
                if outcomes(path) == outcomes(edge) and not (path.raises or edge.raises):
                    _require_alike(path, edge, size)
            # If its views are the same too, the formulas must hold there as well.
            try:
                if size and edges:
                    paths, probes = _merged_paths([*probes, edges]), [*probes, edges]
            except Inexpressible:
                if _comparisons(edges) != _comparisons(probes[0]):
                    raise
    return paths
