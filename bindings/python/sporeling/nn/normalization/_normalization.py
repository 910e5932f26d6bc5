"""Normalisation within each sample."""

import functools
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import Init, parameter, parameter_if
from sporeling.nn.machinery._settings import describe


def _check_tail(owner: object, x: Tensor, axis: int, shape: tuple[int, ...]) -> None:
    if x.shape[axis:] != shape:
        rule = f"the sizes from axis {axis} on must be {shape}, but got shape {x.shape}"
        raise ValueError(check.rule(owner, rule))


class LayerNorm(Cell):
    """Normalises over the axes from `begin_norm_axis` on, then scales and shifts.

    The scale `gamma` and the shift `beta` have `normalized_shape`, a tuple or a list, which must be
    the input's sizes from `begin_params_axis` on. Both axes are the last by default. `epsilon` is
    added to the variance.

    >>> y = nn.LayerNorm((2,))(Tensor([[1.0, 3.0], [30.0, 10.0]]))
    >>> [round(value, 3) for value in y.flatten().tolist()]
    [-1.0, 1.0, 1.0, -1.0]
    """

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        epsilon: float = 1e-07,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.normalized_shape = check.typed(self, "normalized_shape", normalized_shape, tuple, list)
        self.begin_norm_axis = check.typed(self, "begin_norm_axis", begin_norm_axis, int)
        self.begin_params_axis = check.typed(self, "begin_params_axis", begin_params_axis, int)
        self.epsilon = check.number(self, "epsilon", epsilon, 0)
        self.gamma = parameter(gamma_init, normalized_shape, dtype)
        self.beta = parameter(beta_init, normalized_shape, dtype)

    @functools.cached_property
    def layer_norm(self) -> ops.Primitive:
        """The primitive that subclasses expect to inherit."""
        return ops.LayerNorm(self.begin_norm_axis, self.begin_params_axis, self.epsilon)

    def construct(self, input_x: Tensor) -> Tensor:
        _check_tail(self, input_x, self.begin_params_axis, self.gamma.shape)
        options = (self.begin_norm_axis, self.epsilon)
        return _core.layer_norm(input_x, self.gamma, self.beta, *options)[0]

    def extend_repr(self) -> str:
        return describe(self, "normalized_shape", "begin_norm_axis", "begin_params_axis")


class LayerNormExt(Cell):
    """Normalises over the last axes, which have `normalized_shape`, then scales and shifts."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-05,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        check.typed(self, "normalized_shape", normalized_shape, int, tuple, list)
        shape = (
            (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
        )
        self.normalized_shape = shape
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self.weight = parameter_if(elementwise_affine, "ones", shape, dtype)
        self.bias = parameter_if(elementwise_affine and bias, "zeros", shape, dtype)

    def construct(self, input: Tensor) -> Tensor:
        axis = -len(self.normalized_shape)
        _check_tail(self, input, axis, self.normalized_shape)
        return _core.layer_norm(input, self.weight, self.bias, axis, self.eps)[0]

    def extend_repr(self) -> str:
        return describe(self, "normalized_shape", "eps", "elementwise_affine")


class _GroupNorm(Cell):
    def __init__(self, num_groups: int, num_channels: int, eps: float, affine: bool) -> None:
        super().__init__()
        self.num_groups = check.integer(self, "num_groups", num_groups, 1)
        self.num_channels = check.integer(self, "num_channels", num_channels, 1)
        if num_channels % num_groups:
            found = f"{num_groups} and {num_channels}"
            raise ValueError(
                check.rule(self, f"'num_groups' must divide 'num_channels', but got {found}")
            )
        self.eps = check.typed(self, "eps", eps, float)
        self.affine = check.typed(self, "affine", affine, bool)

    def extend_repr(self) -> str:
        return describe(self, "num_groups", "num_channels")


class GroupNorm(_GroupNorm):
    """Normalises each sample over groups of its channels, then scales and shifts each channel.

    The input is (N, num_channels, ...), and `num_groups` must divide `num_channels`. Training and
    evaluation are alike. `affine=False` freezes the scale `gamma` and the shift `beta`.

    >>> y = nn.GroupNorm(2, 4)(Tensor([1.0, 3.0, 30.0, 10.0]).reshape(1, 4, 1, 1))
    >>> [round(value, 3) for value in y.flatten().tolist()]
    [-1.0, 1.0, 1.0, -1.0]
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-05,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__(num_groups, num_channels, eps, affine)
        self.gamma = parameter(gamma_init, num_channels, dtype, requires_grad=affine)
        self.beta = parameter(beta_init, num_channels, dtype, requires_grad=affine)

    def construct(self, x: Tensor) -> Tensor:
        return ops.group_norm(x, self.num_groups, self.gamma, self.beta, self.eps)


class LRN(Cell):
    """Divides by a power of the sum of squares over the neighbouring channels."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        self.lrn = ops.LRN(depth_radius, bias, alpha, beta, norm_region)

    def construct(self, input_x: Tensor) -> Tensor:
        return self.lrn(input_x)
