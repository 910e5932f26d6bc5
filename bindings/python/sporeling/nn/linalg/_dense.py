"""Fully connected layers."""

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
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
from sporeling.nn.machinery._settings import describe, offered

_Inits = tuple[Init | None, Init | None]


class _Affine(Cell):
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
        y = _core.linear(x, self.weight, self.bias if self.has_bias else None)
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
        return _core.linear(x, self.weight, self.bias)

    def extend_repr(self) -> str:
        return describe(self, "in_features", "out_features", "has_bias")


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
