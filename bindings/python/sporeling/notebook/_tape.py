"""One call's tape, as something to list and draw."""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.recording import Recording
from sporeling._autograd.trees import tensors_in
from sporeling._extras import require
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.notebook import _tables
from sporeling.notebook._drawing import dot_source
from sporeling.notebook._node import Node
from sporeling.notebook._watching import Locator, unwatch, watch


def _norm(gradients: Sequence[Tensor]) -> float:
    # In float64, since it is the exploding gradients that matter.
    wide = (_core.cast(_core.to_device(g, "CPU"), mstype.float64) for g in gradients)
    return math.sqrt(sum(float(_core.sum(_core.square(g), None, False)) for g in wide))


def _note_backward(node: Node, arriving: Sequence[Tensor], leaving: object, seconds: float) -> None:
    node.backward_seconds = (node.backward_seconds or 0) + seconds
    node.gradient_norm = _norm(arriving)


class _Recorder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._makers: dict[int, Node] = {}
        self._locator = Locator()
        self._started: float | None = None

    def add_leaf(self, x: Tensor, op: str, name: str) -> Node:
        node = self._makers[_core.variable_of(x)] = Node(op, (tuple(x.shape),), x.dtype, name)
        self.nodes.append(node)
        return node

    def before_op(self, op: str) -> None:
        _core.synchronize(None)
        self._started = time.perf_counter()

    def after_op(self, op: str, inputs: Sequence[object], outputs: Sequence[Tensor]) -> None:
        self._started = None

    def after_record(
        self, op: str, inputs: Sequence[int], outputs: Sequence[Any], saved_bytes: int
    ) -> Callable[..., None]:
        _core.synchronize(None)
        seconds = None if self._started is None else time.perf_counter() - self._started
        self._started = None
        origin = self._locator.origin()
        variables, shapes, dtypes = zip(*outputs, strict=True)
        node = Node(
            op,
            shapes,
            dtypes[0],
            inputs=tuple(self._makers[v] for v in inputs if v in self._makers),
            cells=origin.cells,
            cell_types=origin.cell_types,
            line=f"{origin.notebook_cell() or os.path.basename(origin.file)}:{origin.line}",
            saved_bytes=saved_bytes,
            seconds=seconds,
        )
        self.nodes.append(node)
        self._makers.update(dict.fromkeys(variables, node))
        return functools.partial(_note_backward, node)


@dataclasses.dataclass(repr=False, eq=False)
class Tape(_tables.Tabular):
    """What `record` saw: the function's `value`, and the `nodes` in the order in which they ran."""

    value: Any
    nodes: list[Node]

    def draw(self, limit: int = 300) -> Any:
        """Return the first `limit` ops as a `graphviz.Source`, grouped by Cell."""
        check.integer("draw", "limit", limit, 1)
        return require("graphviz", "notebook").Source(dot_source(self.nodes, limit))

    def _table(self) -> _tables.Table:
        places = {node: str(place) for place, node in enumerate(self.nodes)}
        rows = [
            (
                places[node],
                node.op,
                node.name or ".".join(node.cells[1:] or node.cells),
                _tables.some([places[source] for source in node.inputs]),
                _tables.shapes(node.shapes),
                _tables.seconds(node.seconds),
                _tables.seconds(node.backward_seconds),
                _tables.size(node.saved_bytes),
                _tables.number(node.gradient_norm),
            )
            for node in self.nodes
        ]
        header = ("#", "Op", "Name", "Inputs", "Shape", "Forward", "Backward", "Saved", "Gradient")
        return _tables.Table(f"A tape of {len(rows):,} nodes", header, rows, words=5)


def record(
    function: Callable[..., Any], *args: object, weights: Sequence[Parameter] | None = None
) -> Tape:
    """Run `function(*args)` forward and backward once, and return its tape.

    The tape follows floating-point arguments, and `weights`: by default a Cell's trainable ones.
    """
    check.function("record", "function", function)
    if weights is None:
        weights = list(function.get_parameters()) if isinstance(function, Cell) else ()
    trained = [w for w in weights if check.typed("record", "weights", w, Parameter).requires_grad]
    positions = [
        position
        for position, arg in enumerate(args)
        if any(x.dtype.is_floating_point for x in tensors_in(arg))
    ]
    recorder, leaves = _Recorder(), []

    def observed(*fresh: object) -> object:
        for position in positions:
            for x in tensors_in(fresh[position]):
                leaves.append(recorder.add_leaf(x, "Input", f"argument {position}"))
        leaves.extend(recorder.add_leaf(weight, "Parameter", weight.name) for weight in trained)
        watch(recorder)
        try:
            return function(*fresh)
        finally:
            unwatch(recorder)

    recording = Recording(observed, args, positions, trained)
    gradients = tensors_in(recording.gradients(None, positions, trained))
    for leaf, gradient in zip(leaves, gradients, strict=True):
        leaf.gradient_norm = _norm([gradient])
    return Tape(recording.value, recorder.nodes)
