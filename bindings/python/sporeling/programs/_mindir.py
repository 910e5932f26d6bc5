"""Writing MindIR, with the operators of MindSpore 2.10 that have kernels for a CPU."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.programs import _writer
from sporeling.programs._dataflow import Attributes, Flow, Node, Spec
from sporeling.programs._mindir_messages import (
    DATA_TYPES,
    MONAD,
    TYPE_IDS,
    Message,
    messages,
    set_value,
)
from sporeling.programs._open_sizes import Input
from sporeling.programs._resizing import is_resizing
from sporeling.programs._running import Tree
from sporeling.programs._subject import State
from sporeling.programs._varying import Formula, Term, Varying
from sporeling.programs._writer import OPEN_END, Name, Size, Writer, bytes_of

_ALIKE = """
    Add Sub Mul Div Pow Maximum Minimum Neg Abs Sign Square FloorDiv FloorMod BitwiseAnd BitwiseOr
    BitwiseXor Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalXor
    LogicalNot Sigmoid Tanh Softplus Reciprocal Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Atan
    Atan2 Sinh Cosh Asinh Acosh Atanh Erf Erfc Erfinv Floor Ceil Trunc Lgamma Digamma Zeta Igamma
    Igammac Gcd NextAfter BesselI0 BesselI1 BesselI0e BesselI1e BesselJ0 BesselJ1 BesselY0 BesselY1
    BesselK0 BesselK1 BesselK0e BesselK1e
"""
_RENAMED = {
    "TruncDiv": "TruncateDiv", "TruncMod": "TruncateMod", "ShiftLeft": "LeftShift",
    "ShiftRight": "RightShift", "Where": "Select", "Relu": "ReLU", "Silu": "SiLU",
    "GeluTanh": "GeLU", "HardSwish": "HSwish", "Acos": "ACos", "Round": "Rint",
}  # fmt: skip
_ON_SCALARS = {"FloorMod": "Mod", "Minimum": "Min", "Maximum": "Max"}
_LSTM = 3


@dataclasses.dataclass
class _Scope:
    """A graph that is being written."""

    graph: Message
    defined: set[Name] = dataclasses.field(default_factory=set)
    # The values of outer graphs that it takes as inputs, and its own names for them
    taken: dict[Name, Name] = dataclasses.field(default_factory=dict)
    checks: list[Name] = dataclasses.field(default_factory=list)


def _describe(tensor: Message, spec: Spec) -> None:
    tensor.dims.extend(-1 if isinstance(n, Varying) else n for n in spec.shape)
    tensor.data_type = DATA_TYPES[spec.dtype]


class MindirWriter(Writer):
    title, suffix = "MindIR", ".mindir"
    whole = "Pad", "Recurrence"
    elementwise = {name: name for name in _ALIKE.split()} | _RENAMED

    @classmethod
    def keeps(cls, call: _core.Call) -> bool:
        name, own, (x, *others) = call.name, call.attributes, call.inputs
        if name in ("MaxPool", "AvgPool"):
            if own["adaptive"]:
                return name == "AvgPool" and x.ndim == 4
            is_plain = not (own["rounds_up"] or own.get("with_indices")) and own["dilation"] == (
                1,
                1,
            )
            is_same = own["same"] and not own.get("count_padding")
            return is_plain and (is_same or not (own["same"] or any(own["before"] + own["after"])))
        if name == "Pad":
            return 0 < x.ndim < 6 and not x.dtype.is_complex and getattr(others[0], "ndim", 0) == 0
        if name == "Recurrence":
            is_masked = others[-1].dtype is mstype.bool_
            return own["kind"] == _LSTM and x.dtype is mstype.float32 and not is_masked
        if name == "BatchNormInfer":
            return x.ndim in (2, 4) and x.dtype is not mstype.float64
        if name == "Resample":
            return is_resizing(own, x.shape, 2)
        return name in cls.elementwise or name in ("LayerNorm", "CumProd")

    def __init__(self, inputs: Sequence[Input], states: Sequence[State]) -> None:
        super().__init__(inputs, states)
        self._model = messages()["Model"](
            ir_version="1.1",
            producer_name="Sporeling",
            model_version="2.10.0",
            little_endian=True,
            mind_ir_version=3,
        )
        self._model.graph.name = self.fresh("main")
        self._scope = self._top = _Scope(self._model.graph)
        self._primitives: dict[str, Name] = {}
        self._parameters: dict[Name, Tensor] = {}
        self._kinds: dict[Name, Spec] = {}
        self._nodes: dict[Name, Message] = {}

    def _node(self, op_type: str, inputs: Sequence[Name] = ()) -> Name:
        name = self.fresh()
        self._nodes[name] = self._scope.graph.node.add(input=inputs, output=[name], op_type=op_type)
        self._scope.defined.add(name)
        return name

    def _constant(self, value: object) -> Name:
        name = self._node("Constant")
        set_value(self._nodes[name].attribute.add(name="value"), value)
        return name

    def _input(self, given: object) -> Name:
        scope = self._scope
        if isinstance(given, Name):
            if given not in scope.defined and given not in scope.taken and scope is not self._top:
                scope.taken[given] = self.fresh()
                _describe(
                    scope.graph.input.add(name=scope.taken[given]).tensor.add(), self._kinds[given]
                )
            return scope.taken.get(given, given)
        if isinstance(given, Varying):
            return self._scalar(self.formula(given))
        if isinstance(given, tuple | list) and any(isinstance(x, Name | Varying) for x in given):
            return self.emit("MakeTuple", *given)
        return self.once(repr(given), lambda: self._constant(given))

    def _scalar(self, formula: Formula) -> Name:
        if isinstance(formula, Varying):
            x, axis = self.axis_of(formula)
            return self.once(formula, lambda: self._item(self.emit("Shape", x), axis))
        if not isinstance(formula, Term):
            return self._input(formula)
        op = "Scalar" + _ON_SCALARS.get(formula.op, formula.op)
        return self.emit(op, *map(self._scalar, formula.operands))

    def _item(self, items: Name, position: int) -> Name:
        return self.emit("TupleGetItem", items, position)

    def _items(self, items: Name, count: int) -> list[Name]:
        return [self._item(items, position) for position in range(count)]

    def emit(self, op: str, /, *inputs: object, **attributes: object) -> Name:
        key = f"{op} {attributes}"
        if key not in self._primitives:
            self._primitives[key] = self.fresh(op)
            primitive = self._model.primitives.add(name=self._primitives[key], op_type=op)
            for name, value in attributes.items():
                set_value(primitive.attribute.add(name=name), value)
        return self._node(f"REF::{self._primitives[key]}", list(map(self._input, inputs)))

    def note_value(self, x: Name, spec: Spec) -> None:
        super().note_value(x, spec)
        self._kinds[x] = spec

    def add_input(self, position: int, spec: Spec) -> Name:
        name = self.fresh(f"main:{self.inputs[position].name}")
        _describe(self._top.graph.input.add(name=name).tensor.add(), spec)
        return name

    def add_weight(self, name: str, value: Tensor) -> Name:
        self._parameters[own := self.fresh(f"main:{name}")] = value
        self._kinds[own] = Spec(value.shape, value.dtype)
        return own

    def _write_State(self, node: Node) -> Name:
        name = super()._write_State(node)
        # The value of the moment, which the write at the end must not change.
        return (
            self.emit("TensorMove", name) if node.attributes["position"] in self.updated else name
        )

    def add_constant(self, value: Tensor) -> Name:
        return self._constant(value)

    def cast(self, x: Name, dtype: mstype.Type) -> Name:
        return self.emit("Cast", x, TYPE_IDS[dtype])

    def count_to(self, count: Size) -> Name:
        return self.emit("Range", 0, count, 1, 1 << 30)

    def take(self, x: Name, indices: Name, axis: int) -> Name:
        return self.emit("Gather", x, indices, axis, 0)

    def expand_to(self, x: Name, shape: Sequence[Size]) -> Name:
        return self.emit("BroadcastTo", x, shape)

    def _reshape(self, x: Name, shape: Sequence[Size]) -> Name:
        return self.emit("Reshape", x, shape)

    def concat(self, parts: Sequence[Name], axis: int) -> Name:
        return self.emit("Concat", parts, axis)

    def slice(self, x: Name, cuts: Mapping[int, tuple[Size, ...]]) -> Name:
        rows = [cuts.get(axis, (0, OPEN_END, 1)) for axis in range(max(cuts) + 1)]
        starts, stops, steps = zip(*rows, strict=True)
        open_ends = sum(1 << axis for axis, stop in enumerate(stops) if stop == OPEN_END)
        stops = tuple(0 if stop == OPEN_END else stop for stop in stops)
        return self.emit("StridedSlice", x, starts, stops, steps, 0, open_ends, 0, 0, 0)

    def evaluate(self, formula: Formula, dtype: mstype.Type) -> Name:
        return self.emit("ScalarToTensor", self._scalar(formula), TYPE_IDS[dtype])

    def keep(self, check: Name) -> None:
        self._scope.checks.append(check)

    def _end_with(self, result: Name) -> None:
        for check in self._scope.checks:
            result = self.emit("Depend", result, check)
        self._scope.graph.output.add(name=self._input(result))

    def branch(self, condition: Name, sides: Sequence[Callable[[], list[Name]]]) -> list[Name]:
        outer, closures = self._scope, []
        for side in sides:
            self._scope = inner = _Scope(self._model.functions.add(name=self.fresh("branch")))
            with self.scope():
                results = side()
                self._end_with(self.emit("MakeTuple", *results))
            self._scope = outer
            outer.defined.add(function := Name(inner.graph.name))
            closures.append(self.emit("Partial", function, *inner.taken))
        chosen = self._node(f"REF::{self.emit('Switch', condition, *closures)}")
        return self._items(chosen, len(results))

    def finish(self, results: Sequence[Name], paths: Sequence[Flow]) -> None:
        def nested(tree: Tree) -> Name:
            if isinstance(tree, tuple):
                return self.emit("MakeTuple", *map(nested, tree))
            return self._input(None if tree is None else results[tree])

        result = nested(paths[0].result)
        if self.updated:
            monad = self._node("Constant")
            self._nodes[monad].attribute.add(name="value", type=MONAD)
            monad = self.emit("UpdateState", monad, self.emit("MakeTuple", *results))
            for position, value in zip(self.updated, results[-len(self.updated) :], strict=True):
                written = self.emit(
                    "Assign", self.weight(position), value, monad, side_effect_mem=True
                )
                monad = self.emit("UpdateState", monad, written)
            self.keep(monad)
        self._end_with(result)

    def save(self, path: str, opened: Callable[[str], BinaryIO]) -> None:
        stem = path.removesuffix(self.suffix)
        is_large = sum(x.nbytes for x in self._parameters.values()) > _writer.MOST_INLINE_BYTES
        file = opened(f"{stem}_graph{self.suffix}" if is_large else path)
        location = f"{os.path.basename(stem)}_variables/data_0"
        if data := opened(os.path.join(os.path.dirname(path), location)) if is_large else None:
            # The first byte says that numbers are little-endian.
            data.write(b"\1")
        for name, x in self._parameters.items():
            tensor = self._top.graph.parameter.add(name=name, ref_key=name.partition(":")[2])
            _describe(tensor, self._kinds[name])
            if data is None:
                tensor.raw_data = bytes(bytes_of(x))
            else:
                data.write(bytes(-data.tell() % 64))
                place = tensor.external_data
                place.location, place.offset, place.length = (
                    location,
                    data.tell(),
                    data.write(bytes_of(x)),
                )
        file.write(self._model.SerializeToString())

    def _write_Parts(self, node: Node, z: Name) -> Name:
        parts = [self.emit("ExpandDims", self.emit(op, z), -1) for op in ("Real", "Imag")]
        return self.concat(parts, -1)

    def _write_Complex(self, node: Node, pairs: Name) -> Name:
        parts = self.emit("Unstack", pairs, axis=len(self.spec(node.inputs[0]).shape) - 1, num=2)
        return self.emit("Complex", *self._items(parts, 2))

    def _write_ComplexMap(self, node: Node, *pairs: Name) -> Name:
        function = node.attributes["function"]
        self.require(node, function in self.elementwise)
        numbers = [self._write_Complex(node, each) for each in pairs]
        return self._write_Parts(node, self.emit(self.elementwise[function], *numbers))

    def _write_FFT(self, node: Node, pairs: Name) -> Name:
        z = self.emit("FFT", self._write_Complex(node, pairs), None, -1, None)
        return self._write_Parts(node, z)

    def _write_Slice(self, node: Node, x: Name) -> Name:
        # MindSpore's StridedSlice crashes on a matrix of no rows, as NonZero may give.
        (start, _, _, lengths, shape), given = node.attributes.values(), self.spec(node.inputs[0])
        if len(lengths) == 2 and lengths == (given.shape[0], 1) and isinstance(lengths[0], Varying):
            is_fixed = (
                all(isinstance(n, int) for n in (given.shape[1], *start))
                and start[0] == 0 <= start[1]
            )
            if is_fixed and node.attributes["to"][0] == OPEN_END:
                return self.reshape(self.take(x, self.number(start[1], mstype.int64), 1), shape)
        return super()._write_Slice(node, x)

    def _write_Transpose(self, node: Node, x: Name) -> Name:
        return self.emit("Transpose", x, node.attributes["axes"]) if node.attributes["axes"] else x

    def _write_Flip(self, node: Node, x: Name) -> Name:
        return self.emit("ReverseV2", x, node.attributes["axes"])

    def _write_Pad(self, node: Node, x: Name, fill: Name) -> Name:
        pairs = list(zip(node.attributes["before"], node.attributes["after"], strict=True))
        while len(pairs) > 1 and pairs[0] == (0, 0):
            pairs.pop(0)
        widths = [width for pair in reversed(pairs) for width in pair]
        return self.emit("PadV3", x, widths, fill, mode="constant", paddings_contiguous=True)

    def _write_Uniform(self, node: Node) -> Name:
        op = "UniformReal" if node.op == "Uniform" else "StandardNormal"
        # A primitive of its own, or MindSpore would take two draws for one.
        shape = self.spec(node.outputs[0]).shape
        return self.emit(
            op, shape, seed=0, seed2=0, side_effect_hidden=True, draw=str(self.fresh())
        )

    _write_Normal = _write_Uniform

    def _write_Gather(self, node: Node, x: Name, indices: Name) -> Name:
        axis = node.attributes["axis"]
        return (
            self.emit("GatherD", x, axis, indices)
            if node.attributes["along"]
            else self.take(x, indices, axis)
        )

    def _write_Scatter(self, node: Node, x: Name, updates: Name, rows: Name) -> Name:
        op = "TensorScatter" + ("Update", "Add", "Mul", "Max", "Min")[node.attributes["mode"]]
        return self.emit(op, x, self.emit("ExpandDims", rows, 1), updates)

    def _write_Nonzero(self, node: Node, mask: Name) -> Name:
        return self.emit("NonZero", mask)

    def _write_Sort(self, node: Node, x: Name) -> list[Name]:
        (shape, dtype), (axis, count, descending) = (
            self.spec(node.inputs[0]),
            node.attributes.values(),
        )
        is_top = descending and axis == len(shape) - 1 and count != shape[axis]
        if is_top and dtype is mstype.float32:
            found, cuts = self.emit("TopK", x, count, sorted=True), {}
        else:
            found = self.emit("Sort", x, axis=axis, descending=descending)
            cuts = {axis: (0, count, 1)} if count != shape[axis] else {}
        values, places = self._items(found, 2)
        values, places = (self.slice(each, cuts) if cuts else each for each in (values, places))
        return [values, self.cast(places, mstype.int64)]

    def _write_ReduceSum(self, node: Node, x: Name) -> Name:
        axes, keep_dims = node.attributes.values()
        skip_mode = [False] * (node.op == "ReduceSum")
        return self.emit(node.op, x, axes, keep_dims, *skip_mode) if axes else x

    _write_ReduceMean = _write_ReduceProd = _write_ReduceMax = _write_ReduceMin = _write_ReduceSum

    def _write_ArgMax(self, node: Node, x: Name) -> Name:
        axis, keep_dims = node.attributes.values()
        places = self.emit(node.op.capitalize(), x, axis, TYPE_IDS[mstype.int64])
        return self.emit("ExpandDims", places, axis) if keep_dims else places

    _write_ArgMin = _write_ArgMax

    def _write_CumSum(self, node: Node, x: Name) -> Name:
        return self.emit(node.op, x, node.attributes["axis"], False, False)

    _write_CumProd = _write_CumSum

    def _write_MatMul(self, node: Node, a: Name, b: Name, *bias: Name) -> Name:
        left, right = (self.spec(value).shape for value in node.inputs[:2])
        shares_matrix = len(left) > len(right)
        rows = self.reshape(a, (math.prod(left[:-1]), left[-1])) if shares_matrix else a
        op = "MatMul" if len(right) == 2 else "BatchMatMul"
        product = self.emit(op, rows, b, *node.attributes.values())
        if shares_matrix:
            product = self.reshape(product, self.spec(node.outputs[0]).shape)
        return self.emit("Add", product, *bias) if bias else product

    def _write_Cholesky(self, node: Node, x: Name) -> Name:
        return self.emit("Cholesky", x, False)

    def _write_MatrixSolve(self, node: Node, a: Name, b: Name) -> Name:
        if (form := node.attributes["form"]) >= 2:
            a = self.emit("Tril", a, diagonal=0) if form == 2 else self.emit("Triu", a, 0)
        return self.emit("MatrixSolve", a, b, adjoint=False)

    def _write_LogMatrixDeterminant(self, node: Node, x: Name) -> list[Name]:
        return self._items(self.emit(node.op, x), 2)[::-1]

    def _write_Svd(self, node: Node, x: Name) -> list[Name]:
        return self._items(self.emit("Svd", x, False, True), 3 if node.attributes["vectors"] else 1)

    def _write_Geqrf(self, node: Node, x: Name) -> list[Name]:
        return self._items(self.emit("Geqrf", x), 2)

    def _write_Qr(self, node: Node, x: Name) -> list[Name]:
        self.require(node, not node.attributes["complete"])
        return self._items(self.emit("Qr", x, False), 2)

    def _window(self, node: Node) -> Attributes:
        w = node.attributes
        pads = [n for pair in zip(w["before"], w["after"], strict=True) for n in pair]
        is_open = w["same"] and any(isinstance(n, Varying) for n in pads)
        pads = [0] * len(pads) if is_open else pads
        stride, dilation = (1, 1, *w["stride"]), (1, 1, *w["dilation"])
        return {
            "kernel_size": w["size"],
            "mode": 1,
            "pad_mode": "same" if is_open else "pad",
            "pad": pads,
            "pad_list": pads,
            "group": w["groups"],
            "groups": w["groups"],
            "format": "NCHW" if len(pads) == 4 else "NCDHW",
            "stride": stride,
            "strides": stride,
            "dilation": dilation,
            "dilations": dilation,
        }

    def _write_Conv(self, node: Node, x: Name, weight: Name, *bias: Name) -> Name:
        channels, _, *window = self.spec(node.inputs[1]).shape
        y = self.emit(f"Conv{len(window)}D", x, weight, out_channel=channels, **self._window(node))
        return self.emit("BiasAdd", y, *bias, 0) if bias else y

    def _write_ConvInputGrad(self, node: Node, x: Name, weight: Name) -> Name:
        w, window, shape = node.attributes, self._window(node), self.spec(node.outputs[0]).shape
        if len(shape) == 4:
            channels = self.spec(node.inputs[1]).shape[0]
            return self.emit("Conv2DTranspose", x, weight, shape, out_channel=channels, **window)
        extra = (0, 0, *_writer.output_padding(w))
        channels = self.spec(node.inputs[1]).shape[0]
        return self.emit(
            "Conv3DTranspose",
            x,
            weight,
            in_channel=channels,
            out_channel=shape[1],
            output_padding=extra,
            **window,
        )

    def _write_MaxPool(self, node: Node, x: Name) -> Name:
        w = node.attributes
        size, strides, mode = (
            (1, 1, *w["size"]),
            (1, 1, *w["stride"]),
            "SAME" if w["same"] else "VALID",
        )
        return self.emit(
            "MaxPool", x, kernel_size=size, strides=strides, pad_mode=mode, format="NCHW"
        )

    def _write_AvgPool(self, node: Node, x: Name) -> Name:
        w = node.attributes
        if w["adaptive"]:
            return self.emit("AdaptiveAvgPool2D", x, output_size=w["output"])
        return self.emit("AvgPool", x, w["size"], w["stride"], 1 if w["same"] else 2, 0)

    def _write_BatchNormInfer(self, node: Node, *inputs: Name) -> Name:
        epsilon = node.attributes["epsilon"]
        return self._item(self.emit("BatchNorm", *inputs, False, epsilon, 0.1, 0), 0)

    def _write_LayerNorm(self, node: Node, *inputs: Name) -> Name:
        axis, epsilon = node.attributes.values()
        self.require_first_output_only(node)
        return self._item(self.emit("LayerNorm", *inputs, axis, axis, epsilon), 0)

    def _write_Softmax(self, node: Node, x: Name) -> Name:
        axis, log = node.attributes.values()
        return self.emit("LogSoftmax", x, axis) if log else self.emit("Softmax", x, (axis,))

    def _write_Recurrence(self, node: Node, x: Name, *others: Name) -> list[Name]:
        of_x, of_h, h, c, *biases = others
        weights = [of_x, of_h, *([self.emit("Add", *biases)] if biases else [])]
        flat = self.concat([self.reshape(weight, (-1, 1, 1)) for weight in weights], 0)
        gates, width = self.spec(node.inputs[1]).shape
        turned = lambda y: self.emit("ReverseV2", y, (0,)) if node.attributes["reverse"] else y  # noqa: E731
        found = self.emit(
            "LSTM",
            turned(x),
            self.emit("ExpandDims", h, 0),
            self.emit("ExpandDims", c, 0),
            flat,
            input_size=width,
            hidden_size=gates // 4,
            num_layers=1,
            has_bias=bool(biases),
            bidirectional=False,
            dropout=0.0,
            proj_size=0,
        )
        last = [self.emit("Squeeze", self._item(found, position), (0,)) for position in (1, 2)]
        return [turned(self._item(found, 0)), *last]

    def resize(self, x: Name, sizes: Sequence[Size], filter: int, alignment: str) -> Name:
        op = "ResizeBilinearV2" if filter else "ResizeNearestNeighborV2"
        return self.emit(op, x, sizes, alignment == "align_corners", alignment == "half_pixel")
