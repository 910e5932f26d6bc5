"""Fully connected layers."""

from typing import TypeVar

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._splitting import hook
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.elementwise._activations import Activation, as_activation
from sporeling.nn.machinery._parameters import (
    Init,
    default_inits,
    fan_in_uniform,
    parameter,
    parameter_if,
)
from sporeling.nn.machinery._settings import describe, has_strategy, offered

_Inits = tuple[Init | None, Init | None]
_Net = TypeVar("_Net", bound=Cell)


class _WeightFromCodes:
    """The `weight` of a layer that stores codes in its place, for programs that read it."""

    def __get__(self, layer: "_Affine | None", owner: type) -> Tensor:
        if layer is None or not layer.weight_bits:
            raise AttributeError(f"'{owner.__name__}' has no attribute 'weight'")
        return _core.cast(_core.dequantize(*layer._codes()), layer._weight_dtype)


class _Affine(Cell):
    weight: Parameter = _WeightFromCodes()  # type: ignore[assignment]
    # 8 or 4 after `quantize_weights`.
    weight_bits = 0
    matmul = offered("MatMul", transpose_b=True)
    bias_add = offered("BiasAdd")
    reshape = offered("Reshape")
    shape_op = offered("Shape")

    def __init__(
        self, rows: int, columns: int, inits: _Inits, has_bias: bool, dtype: mstype.Type | None
    ) -> None:
        super().__init__()
        self.has_bias = check.typed(self, "has_bias", has_bias, bool)
        weight_init, bias_init = default_inits(*inits, columns)
        self.weight = parameter(weight_init, (rows, columns), dtype)
        self.bias = parameter_if(has_bias, bias_init, rows, dtype)

    def _codes(self) -> tuple[Tensor, Tensor, int, int]:
        return self.weight_codes, self.weight_grids, self.weight_bits, self._columns

    def _store_codes(self, codes: Parameter, grids: Parameter, bits: int) -> None:
        self._weight_dtype, self._columns = self.weight.dtype, self.weight.shape[1]
        del self.weight
        self.weight_codes, self.weight_grids, self.weight_bits = codes, grids, bits


class Dense(_Affine):
    """`activation(x @ weight.T + bias)`, from (..., in_channels) to (..., out_channels).

    `weight` has shape (out_channels, in_channels). `weight_init` and `bias_init` are each an
    Initializer, its name, a number or a Tensor; by default values are uniform within
    `1 / sqrt(in_channels)` of 0. `activation` is a name such as 'relu', a Cell or a primitive.

    >>> dense = nn.Dense(3, 2, weight_init="ones", bias_init=0.5)
    >>> dense(Tensor([[1.0, 2.0, 3.0]])).tolist()
    [[6.5, 6.5]]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        has_bias: bool = True,
        activation: Activation = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        self.in_channels = check.integer(self, "in_channels", in_channels, 1)
        self.out_channels = check.integer(self, "out_channels", out_channels, 1)
        super().__init__(out_channels, in_channels, (weight_init, bias_init), has_bias, dtype)
        self.activation = as_activation(self, activation)
        self.activation_flag = self.activation is not None

    def construct(self, x: Tensor) -> Tensor:
        bias = self.bias if self.has_bias else None
        if self.weight_bits:
            y = _core.quantized_linear(x, *self._codes(), bias)
        elif hook.splitter and has_strategy(self):
            rows = self.matmul(_core.reshape(x, (-1, x.shape[-1])), self.weight)
            rows = rows if bias is None else self.bias_add(rows, bias)
            y = _core.reshape(rows, (*x.shape[:-1], rows.shape[-1]))
        else:
            y = _core.linear(x, self.weight, bias)
        return self.activation(y) if self.activation_flag else y

    def extend_repr(self) -> str:
        channels = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        return f"{channels}, has_bias=True" if self.has_bias else channels


class Linear(_Affine):
    """`x @ weight.T + bias`, on the last axis."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type | None = None,
    ) -> None:
        self.in_features = check.integer(self, "in_features", in_features, 1)
        self.out_features = check.integer(self, "out_features", out_features, 1)
        super().__init__(out_features, in_features, (weight_init, bias_init), bias, dtype)

    def construct(self, x: Tensor) -> Tensor:
        if self.weight_bits:
            return _core.quantized_linear(x, *self._codes(), self.bias)
        return _core.linear(x, self.weight, self.bias)

    def extend_repr(self) -> str:
        return describe(self, "in_features", "out_features", "has_bias")


def quantize_weights(net: _Net, bits: int = 8) -> _Net:
    """Store the weights of the `Dense` and `Linear` layers of `net` in 8 or 4 bits, and return it.

    Each 32 weights of a row share a step and a lowest value, which adds a bit to each weight, and
    each comes within half a step of what it was. The parameters `weight_codes` and `weight_grids`
    take the place of `weight`, and are not trained. To load their checkpoint, quantize a new
    network in the same way first. `weight` can still be read, as a copy.

    >>> net = nn.Dense(64, 2, weight_init=0.5, bias_init=1)
    >>> nn.quantize_weights(net, bits=4)(ops.ones((1, 64))).tolist()
    [[33.0, 33.0]]
    >>> net.weight_codes.nbytes + net.weight_grids.nbytes
    80
    """
    op = "quantize_weights"
    check.one_of(op, "bits", check.typed(op, "bits", bits, int), (8, 4))
    cells = check.typed(op, "net", net, Cell).cells_and_names()
    layers = [cell for _, cell in cells if isinstance(cell, _Affine) and cell.weight_bits != bits]
    if any(layer.weight_bits for layer in layers):
        rule = f"weights are quantized once, but got {bits} bits for a network that has {12 - bits}"
        raise ValueError(check.rule(op, rule))

    # All are computed first, so that a weight that is refused leaves the network as it was.
    stored = {}
    for weight in {id(layer.weight): layer.weight for layer in layers}.values():
        parts = zip(_core.quantize(weight, bits), ("codes", "grids"), strict=True)
        stored[id(weight)] = [Parameter(x, f"{weight.name}_{name}", False) for x, name in parts]
    for layer in layers:
        codes, grids = stored[id(layer.weight)]
        layer._store_codes(codes, grids, bits)
    return net


class BiDense(Cell):
    """`input1 @ weight[k] @ input2 + bias[k]` for each output channel `k`."""

    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        has_bias: bool = True,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in1_channels = check.integer(self, "in1_channels", in1_channels, 1)
        self.in2_channels = check.integer(self, "in2_channels", in2_channels, 1)
        self.out_channels = check.integer(self, "out_channels", out_channels, 1)
        self.has_bias = check.typed(self, "has_bias", has_bias, bool)
        weight_init, bias_init = (
            fan_in_uniform(in1_channels) if init is None else init
            for init in (weight_init, bias_init)
        )
        self.weight = parameter(weight_init, (out_channels, in1_channels, in2_channels), dtype)
        self.bias = parameter_if(has_bias, bias_init, out_channels, dtype)

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        return ops.bidense(input1, input2, self.weight, self.bias)

    def extend_repr(self) -> str:
        return describe(self, "in1_channels", "in2_channels", "out_channels", "has_bias")
