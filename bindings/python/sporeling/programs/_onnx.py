"""Writing ONNX."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

import numpy as np

from sporeling import _core
from sporeling._extras import require
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.programs import _writer
from sporeling.programs._dataflow import Attributes, Flow, Node, Spec
from sporeling.programs._expansions import FILTERS
from sporeling.programs._open_sizes import Input
from sporeling.programs._refusals import Inexpressible
from sporeling.programs._resizing import is_resizing
from sporeling.programs._subject import State
from sporeling.programs._varying import Formula, Term, Varying
from sporeling.programs._writer import Name, Size, Writer, bytes_of

# The opset, and the version of the file's form that came with it
_USUAL, _NEWER = (21, 10), (23, 11)
_NEWER_OPS = "Attention", "RMSNormalization"
_ALIKE = """
    Add Sub Mul Div Pow Neg Abs Sign BitwiseAnd BitwiseOr BitwiseXor Equal Less Greater Where Relu
    Sigmoid Tanh Softplus Gelu HardSwish Reciprocal Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh
    Cosh Asinh Acosh Atanh Erf Floor Ceil Round LeakyRelu Elu
"""
_RENAMED = {
    "Maximum": "Max", "Minimum": "Min", "LessEqual": "LessOrEqual", "Clamp": "Clip",
    "GreaterEqual": "GreaterOrEqual", "LogicalAnd": "And", "LogicalOr": "Or", "LogicalXor": "Xor",
    "LogicalNot": "Not", "TruncDiv": "Div", "FloorMod": "Mod", "TruncMod": "Mod",
    "GeluTanh": "Gelu",
}  # fmt: skip
# ONNX Runtime has no float64 kernels for these, and our compositions use them in float64.
_NOT_FOR_DOUBLES = "Cos", "Tan", "Atan", "HardSwish", "AvgPool"
_KEPT = {*_NOT_FOR_DOUBLES, *"Gelu Conv ConvInputGrad BatchNormInfer LayerNorm Recurrence".split()}
# For each kind of recurrence: the operator, where each of its gates is among ours, and its options
_RECURRENCES: tuple[tuple[str, tuple[int, ...], Attributes], ...] = (
    ("RNN", (0,), {"activations": ["Tanh"]}),
    ("RNN", (0,), {"activations": ["Relu"]}),
    ("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    ("LSTM", (0, 3, 1, 2), {}),
)


def _is_whole(formula: Formula) -> bool:
    if isinstance(formula, Term):
        return formula.op not in ("Div", "Pow") and all(map(_is_whole, formula.operands))
    return not isinstance(formula, float)


class OnnxWriter(Writer):
    title, suffix = "ONNX", ".onnx"
    whole = "Pad", "Recurrence", "Attention", "RmsNorm"
    elementwise = {name: name for name in _ALIKE.split()} | _RENAMED

    @classmethod
    def keeps(cls, call: _core.Call) -> bool:
        name, own, (x, *others) = call.name, call.attributes, call.inputs
        if (
            name in _NOT_FOR_DOUBLES
            and own.get("compute", getattr(x, "dtype", 0)) is mstype.float64
        ):
            return False
        if name in ("MaxPool", "AvgPool"):
            fits = all(map(int.__lt__, own["before"] + own["after"], own["size"] * 2))
            return fits and not (own["adaptive"] or own["rounds_up"] or own.get("with_indices"))
        if name in ("Clamp", "Pad"):
            is_real = name == "Clamp" or not x.dtype.is_complex
            return is_real and all(getattr(each, "ndim", 0) == 0 for each in others)
        if name in ("LeakyRelu", "Elu"):
            return not isinstance(others[0], Tensor)
        if name in ("TruncDiv", "FloorMod"):
            return not own["compute"].is_floating_point
        if name == "Resample":
            return is_resizing(own, x.shape, 3)
        if name == "Gather":
            return len(others) == 1
        return name in _KEPT

    def __init__(
        self,
        inputs: Sequence[Input],
        states: Sequence[State],
        output_names: Sequence[str] = (),
        output_axes: Mapping[str, Mapping[int, str]] | None = None,
        export_params: bool = True,
        lists_weights: bool = False,
    ) -> None:
        super().__init__(inputs, states)
        self._onnx = require("onnx", "onnx")
        self._model = self._onnx.ModelProto(producer_name="Sporeling")
        self._graph = self._top = self._model.graph
        self._top.name = "main"
        self._input_names = [self.fresh(given.name) for given in inputs]
        self._output_names = [self.fresh(name) for name in output_names]
        self._output_axes = output_axes or {}
        self._holds_weights, self._lists_weights = export_params, lists_weights or not export_params
        self._tensors: dict[Name, Tensor] = {}
        self._weight_names: list[tuple[Name, Tensor]] = []
        self._axis_names: dict[Size, str] = {}
        self._versions = _USUAL

    def _type(self, dtype: mstype.Type) -> int:
        name = str(dtype).upper()
        return int(
            getattr(
                self._onnx.TensorProto, {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE"}.get(name, name)
            )
        )

    def _input(self, given: object) -> Name:
        """Return a name for an input, or for a list of sizes."""
        if given is None or isinstance(given, Name):
            return given or Name()
        sizes: list[Size] = list(given)  # type: ignore[call-overload]
        if not any(isinstance(n, Varying) for n in sizes):
            return self.once(
                tuple(sizes), lambda: self.add_constant(Tensor(np.array(sizes, np.int64)))
            )
        return self.once(
            tuple(sizes), lambda: self.concat([self._vector(self.formula(n)) for n in sizes], 0)
        )

    def _vector(self, formula: Formula, real: bool = False) -> Name:
        """Return a formula's value in a vector of one int64, or if `real` of one float64."""
        if real and _is_whole(formula):
            return self.cast(self._vector(formula), mstype.float64)
        if isinstance(formula, Varying):
            x, axis = self.axis_of(formula)
            return self.once(formula, lambda: self.emit("Shape", x, start=axis, end=axis + 1))
        if not isinstance(formula, Term):
            return (
                self.add_constant(Tensor(np.array([formula]))) if real else self._input([formula])
            )
        op = "Div" if formula.op == "FloorDiv" else self.elementwise[formula.op]
        return self.emit(op, *(self._vector(each, real) for each in formula.operands))

    def _emit_all(self, op: str, count: int, *inputs: object, **attributes: object) -> list[Name]:
        names = list(map(self._input, inputs))
        outputs = [self.fresh() for _ in range(count)]
        self._graph.node.append(self._onnx.helper.make_node(op, names, outputs, **attributes))
        self._versions = _NEWER if op in _NEWER_OPS else self._versions
        return outputs

    def emit(self, op: str, /, *inputs: object, **attributes: object) -> Name:
        return self._emit_all(op, 1, *inputs, **attributes)[0]

    def _described(self, name: str, dtype: mstype.Type, sizes: Sequence[object] | None) -> object:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), sizes)

    def add_input(self, position: int, spec: Spec) -> Name:
        name, given = self._input_names[position], self.inputs[position].open_axes
        sizes = [
            self._axis_names.setdefault(n, given[axis] or f"{name}_{axis}") if axis in given else n
            for axis, n in enumerate(spec.shape)
        ]
        self._top.input.append(self._described(name, spec.dtype, sizes))
        return name

    def add_weight(self, name: str, value: Tensor) -> Name:
        self._weight_names.append((own := self.fresh(name), value))
        if self._holds_weights:
            self._tensors[own] = value
        return own

    def add_constant(self, value: Tensor) -> Name:
        self._tensors[name := self.fresh()] = value
        return name

    def cast(self, x: Name, dtype: mstype.Type) -> Name:
        return self.emit("Cast", x, to=self._type(dtype))

    def count_to(self, count: Size) -> Name:
        return self.emit("Range", *(self.number(n, mstype.int64) for n in (0, count, 1)))

    def take(self, x: Name, indices: Name, axis: int) -> Name:
        return self.emit("Gather", x, indices, axis=axis)

    def expand_to(self, x: Name, shape: Sequence[Size]) -> Name:
        return self.emit("Expand", x, shape)

    def _reshape(self, x: Name, shape: Sequence[Size]) -> Name:
        return self.emit("Reshape", x, shape, allowzero=int(-1 not in shape))

    def concat(self, parts: Sequence[Name], axis: int) -> Name:
        return self.emit("Concat", *parts, axis=axis)

    def slice(self, x: Name, cuts: Mapping[int, tuple[Size, ...]]) -> Name:
        starts, stops, steps = zip(*cuts.values(), strict=True)
        return self.emit("Slice", x, starts, stops, list(cuts), steps)

    def evaluate(self, formula: Formula, dtype: mstype.Type) -> Name:
        return self.cast(self._reshape(self._vector(formula, not _is_whole(formula)), ()), dtype)

    def keep(self, check: Name) -> None:
        """ONNX Runtime runs every node."""

    def kept_updates(self, paths: Sequence[Flow]) -> list[int]:
        changed = super().kept_updates(paths)
        for position, node in (read for path in paths for read in self.states_read(path).items()):
            if position in changed:
                name = self.states[position].name
                reason = (
                    f"ONNX keeps no state, but results depend on '{name}', which a call changes"
                )
                raise Inexpressible(reason, node.origin)
        return []

    def branch(self, condition: Name, sides: Sequence[Callable[[], list[Name]]]) -> list[Name]:
        outer, graphs = self._graph, []
        for side in sides:
            self._graph = self._onnx.GraphProto(name=self.fresh())
            with self.scope():
                for name, value in zip(side(), self.flow.outputs, strict=True):
                    described = self._described(
                        self.emit("Identity", name), self.spec(value).dtype, None
                    )
                    self._graph.output.append(described)
            graphs.append(self._graph)
        self._graph = outer
        count = len(self.flow.outputs)
        return self._emit_all("If", count, condition, then_branch=graphs[0], else_branch=graphs[1])

    def finish(self, results: Sequence[Name], paths: Sequence[Flow]) -> None:
        names = self._output_names
        if not results or len(names) > len(results):
            raise Inexpressible(f"there are {len(results)} results, for {len(names)} output names")
        for position, result in enumerate(results):
            name = names[position] if position < len(names) else self.fresh(f"output_{position}")
            self._top.node.append(self._onnx.helper.make_node("Identity", [result], [name]))
            specs = [path.specs[path.outputs[position]] for path in paths]
            sizes = [
                None
                if len(set(found)) > 1
                else self._axis_names.get(n := found[0], None if isinstance(n, Varying) else n)
                for found in zip(*(spec.shape for spec in specs), strict=True)
            ]
            for axis, label in self._output_axes.get(name, {}).items():
                sizes[_core.wrap_axis("export", axis, len(sizes))] = label or f"{name}_{axis}"
            self._top.output.append(self._described(name, specs[0].dtype, sizes))
        listed = {each.name for each in (*self._top.input, *self._top.output)}
        if unknown := set(self._output_axes) - listed:
            raise Inexpressible(
                f"'dynamic_axes' may name {sorted(listed)}, but got {sorted(unknown)}"
            )
        for name, value in self._weight_names if self._lists_weights else ():
            self._top.input.append(self._described(name, value.dtype, value.shape))

    def save(self, path: str, opened: Callable[[str], BinaryIO]) -> None:
        opset, self._model.ir_version = self._versions
        self._model.opset_import.add(domain="", version=opset)
        is_large = sum(x.nbytes for x in self._tensors.values()) > _writer.MOST_INLINE_BYTES
        file, data = opened(path), opened(f"{path}.data") if is_large else None
        for name, x in self._tensors.items():
            tensor = self._top.initializer.add(
                name=name, dims=x.shape, data_type=self._type(x.dtype)
            )
            # Runtimes read small ones, such as shapes, while they check the graph.
            if data is None or x.nbytes < 1024:
                tensor.raw_data = bytes(bytes_of(x))
                continue
            data.write(bytes(-data.tell() % 4096))
            tensor.data_location = tensor.EXTERNAL
            place = os.path.basename(f"{path}.data"), data.tell(), data.write(bytes_of(x))
            for key, value in zip(("location", "offset", "length"), place, strict=True):
                tensor.external_data.add(key=key, value=str(value))
        file.write(self._model.SerializeToString())

    def _write_TruncMod(self, node: Node, x: Name, y: Name) -> Name:
        return self.emit("Mod", x, y, fmod=1)

    def _write_GeluTanh(self, node: Node, x: Name) -> Name:
        return self.emit("Gelu", x, approximate="tanh")

    def _write_LeakyRelu(self, node: Node, x: Name, _: Name) -> Name:
        return self.emit(node.op, x, alpha=self.literal(node.inputs[1]))

    _write_Elu = _write_LeakyRelu

    def _write_Transpose(self, node: Node, x: Name) -> Name:
        axes = node.attributes["axes"]
        return self.emit("Transpose", x, perm=axes) if axes else x

    def _write_Flip(self, node: Node, x: Name) -> Name:
        return self.slice(x, dict.fromkeys(node.attributes["axes"], (-1, -_writer.OPEN_END, -1)))

    def _write_Pad(self, node: Node, x: Name, fill: Name) -> Name:
        widths = node.attributes["before"] + node.attributes["after"]
        return self.emit("Pad", x, widths, fill) if widths else x

    def _write_Uniform(self, node: Node) -> Name:
        like = self.expand_to(self.number(0, mstype.float32), self.spec(node.outputs[0]).shape)
        return self.emit(f"Random{node.op}Like", like)

    _write_Normal = _write_Uniform

    def _write_Gather(self, node: Node, x: Name, indices: Name) -> Name:
        op = "GatherElements" if node.attributes["along"] else "Gather"
        return self.emit(op, x, indices, axis=node.attributes["axis"])

    def _write_Scatter(self, node: Node, x: Name, updates: Name, rows: Name) -> Name:
        # Not ScatterND, whose threads race in ONNX Runtime where a position repeats.
        rank = len(self.spec(node.inputs[0]).shape)
        if rank > 1:
            rows = self.emit(
                "Expand", self.emit("Unsqueeze", rows, range(1, rank)), self.emit("Shape", updates)
            )
        reduction = ("none", "add", "mul", "max", "min")[node.attributes["mode"]]
        return self.emit("ScatterElements", x, rows, updates, axis=0, reduction=reduction)

    def _write_Nonzero(self, node: Node, mask: Name) -> Name:
        return self.emit("Transpose", self.emit("NonZero", mask), perm=(1, 0))

    def _write_Sort(self, node: Node, x: Name) -> list[Name]:
        axis, count, descending = node.attributes.values()
        dtype = self.spec(node.inputs[0]).dtype
        if not dtype.is_floating_point:
            return self._emit_all("TopK", 2, x, [count], axis=axis, largest=descending)
        # TopK gives NaN no place in the order.
        infinity = self.number(np.inf, _writer.carrier(dtype))
        keys = self.emit("Where", self.emit("IsNaN", x), infinity, x)
        places = self._emit_all("TopK", 2, keys, [count], axis=axis, largest=descending)[1]
        return [self.emit("GatherElements", x, places, axis=axis), places]

    def _write_LogMatrixDeterminant(self, node: Node, x: Name) -> list[Name]:
        determinant = self.emit("Det", x)
        return [self.emit("Log", self.emit("Abs", determinant)), self.emit("Sign", determinant)]

    def _write_ReduceSum(self, node: Node, x: Name) -> Name:
        axes, keep_dims = node.attributes.values()
        return self.emit(node.op, x, axes, keepdims=keep_dims) if axes else x

    _write_ReduceMean = _write_ReduceProd = _write_ReduceMax = _write_ReduceMin = _write_ReduceSum

    def _write_ArgMax(self, node: Node, x: Name) -> Name:
        axis, keep_dims = node.attributes.values()
        return self.emit(node.op, x, axis=axis, keepdims=keep_dims)

    _write_ArgMin = _write_ArgMax

    def _write_CumSum(self, node: Node, x: Name) -> Name:
        return self.emit("CumSum", x, self.number(node.attributes["axis"], mstype.int64))

    def _write_MatMul(self, node: Node, a: Name, b: Name, *bias: Name) -> Name:
        specs, flags = [self.spec(value) for value in node.inputs[:2]], node.attributes.values()
        if len(specs[0].shape) == 2 and specs[0].dtype.is_floating_point:
            return self.emit(
                "Gemm", a, b, *bias, **dict(zip(("transA", "transB"), flags, strict=True))
            )
        factors = [
            self.emit("Transpose", x, perm=(*range(rank - 2), rank - 1, rank - 2)) if flag else x
            for x, rank, flag in zip(
                (a, b), (len(spec.shape) for spec in specs), flags, strict=True
            )
        ]
        product = self.emit("MatMul", *factors)
        return self.emit("Add", product, *bias) if bias else product

    def _window(self, node: Node) -> Attributes:
        w = node.attributes
        pads = w["before"] + w["after"]
        window = {"kernel_shape": w["size"], "strides": w["stride"], "dilations": w["dilation"]}
        if w["same"] and any(isinstance(n, Varying) for n in pads):
            return window | {"auto_pad": "SAME_UPPER"}
        return {name: list(map(int, values)) for name, values in (window | {"pads": pads}).items()}

    def _write_Conv(self, node: Node, *inputs: Name) -> Name:
        return self.emit(
            "Conv", *inputs, group=int(node.attributes["groups"]), **self._window(node)
        )

    def _write_ConvInputGrad(self, node: Node, *inputs: Name) -> Name:
        w = node.attributes
        extra = _writer.output_padding(w)
        return self.emit(
            "ConvTranspose",
            *inputs,
            group=int(w["groups"]),
            output_padding=extra,
            **self._window(node),
        )

    def _write_MaxPool(self, node: Node, x: Name) -> Name:
        return self.emit("MaxPool", x, **self._window(node))

    def _write_AvgPool(self, node: Node, x: Name) -> Name:
        counts_padding = node.attributes["count_padding"]
        return self.emit("AveragePool", x, count_include_pad=counts_padding, **self._window(node))

    def _write_BatchNormInfer(self, node: Node, *inputs: Name) -> Name:
        return self.emit("BatchNormalization", *inputs, **node.attributes)

    def _write_LayerNorm(self, node: Node, *inputs: Name) -> Name:
        self.require_first_output_only(node)
        return self.emit("LayerNormalization", *inputs, **node.attributes)

    def _write_RmsNorm(self, node: Node, x: Name, scale: Name) -> Name:
        axes = len(self.spec(node.inputs[1]).shape)
        self.require(node, axes)
        self.require_first_output_only(node)
        return self.emit("RMSNormalization", x, scale, axis=-axes, **node.attributes)

    def _write_Softmax(self, node: Node, x: Name) -> Name:
        axis, log = node.attributes.values()
        return self.emit("LogSoftmax" if log else "Softmax", x, axis=axis)

    def _write_Attention(
        self, node: Node, query: Name, key: Name, value: Name, *bias: Name
    ) -> Name:
        (shape, dtype), (causal, drop) = self.spec(node.inputs[0]), node.attributes.values()
        self.require(node, len(shape) == 4 and dtype is mstype.float32 and drop == 0)
        self.require(node, causal == 0 or (causal == 1 and not bias))
        self.require_first_output_only(node)
        output = self.emit("Attention", query, key, value, *bias, is_causal=causal, scale=1.0)
        if not bias:
            return output
        # A query that sees no key gives zeros.
        blind = self.emit("Equal", self.emit("ReduceMax", *bias, [-1]), self.number(-np.inf, dtype))
        return self.emit("Where", blind, self.number(0, dtype), output)

    def _write_Recurrence(self, node: Node, x: Name, *others: Name) -> list[Name]:
        kind, reverse, has_bias = node.attributes.values()
        op, order, options = _RECURRENCES[kind]
        size, parts = int(self.spec(node.inputs[2]).shape[1]), 1 + (op == "LSTM")
        rows = self.add_constant(
            Tensor(np.add.outer(np.multiply(order, size), np.arange(size)).reshape(1, -1))
        )
        weights, state, rest = others[:2], others[2 : 2 + parts], others[2 + parts :]
        bias = self.concat([self.take(b, rows, 0) for b in rest[:2]], 1) if has_bias else None
        lengths = None
        for running in rest[2 * has_bias :]:
            lengths = self.emit("ReduceSum", self.cast(running, mstype.int32), [0, 2], keepdims=0)
        y, *last = self._emit_all(
            op,
            1 + parts,
            x,
            *(self.take(weight, rows, 0) for weight in weights),
            bias,
            lengths,
            *(self.emit("Unsqueeze", part, [0]) for part in state),
            hidden_size=size,
            direction="reverse" if reverse else "forward",
            **options,
        )
        last = [self.emit("Squeeze", part, [0]) for part in last]
        if lengths:
            ran = self.emit("Unsqueeze", self.cast(lengths, mstype.bool_), [1])
            last = [self.emit("Where", ran, *pair) for pair in zip(last, state, strict=True)]
        return [self.emit("Squeeze", y, [1]), *last]

    def _write_FFT(self, node: Node, pairs: Name) -> Name:
        shape = self.spec(node.inputs[0]).shape
        return self.reshape(self.emit("DFT", self.reshape(pairs, (-1, *shape[-2:]))), shape)

    def resize(self, x: Name, sizes: Sequence[Size], filter: int, alignment: str) -> Name:
        return self.emit(
            "Resize",
            x,
            None,
            None,
            sizes,
            axes=(2, 3),
            mode=FILTERS[filter],
            coordinate_transformation_mode=alignment,
            nearest_mode="floor" if alignment == "asymmetric" else "round_prefer_ceil",
        )
