"""The gradients of the mathematical operators. `dout` and `dy` are the arriving gradient."""

import math
from collections.abc import Callable
from typing import Literal

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import IntList, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._arithmetic import tensor_div
from sporeling.ops.elementwise._gamma import Mvlgamma, igamma
from sporeling.ops.machinery._layer_support import along, pull_back, shaped, zeros
from sporeling.ops.machinery._numeric import floating, narrowed, positions, require_rank, wide
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._vector_norm import bounded_length, distance_gradients, later_rows
from sporeling.ops.shapes._diagonals import tril, triu


@_primitive
def AbsGrad(x: Tensor, dout: Tensor) -> Tensor:
    """Return the gradient of `Abs` from its input."""
    return dout * _core.sign(x)


@_primitive
@rounded_once
def SqrtGrad(y: Tensor, dy: Tensor) -> Tensor:
    """Return the gradient of `Sqrt` from its output."""
    return dy / _core.conj(y) / 2


@_primitive
@rounded_once
def RsqrtGrad(y: Tensor, dy: Tensor) -> Tensor:
    """Return the gradient of `Rsqrt` from its output."""
    y = _core.conj(y)
    return _core.cast(dy * y * y * y * -0.5, y.dtype)


@_primitive
@rounded_once
def ReciprocalGrad(y: Tensor, dy: Tensor) -> Tensor:
    """Return the gradient of `Reciprocal` from its output."""
    return -dy * _core.conj(y) * _core.conj(y)


InvGrad = _primitive(ReciprocalGrad._function, "InvGrad")


@_primitive
@rounded_once
def AsinGrad(x: Tensor, dout: Tensor) -> Tensor:
    """Return the gradient of `Asin` from its input."""
    return dout * _core.conj(_core.rsqrt((1 - x) * (1 + x)))


@_primitive
@rounded_once
def ACosGrad(x: Tensor, dout: Tensor) -> Tensor:
    """Return the gradient of `ACos` from its input."""
    return -dout * _core.conj(_core.rsqrt((1 - x) * (1 + x)))


@_primitive
@rounded_once
def AtanGrad(x: Tensor, dout: Tensor) -> Tensor:
    """Return the gradient of `Atan` from its input."""
    return dout / _core.conj(1 + x * x)


@_primitive
@rounded_once
def AsinhGrad(out: Tensor, dout: Tensor) -> Tensor:
    """Return the gradient of `Asinh` from its output."""
    return dout / _core.conj(_core.cosh(out))


@_primitive
@rounded_once
def AcoshGrad(out: Tensor, dout: Tensor) -> Tensor:
    """Return the gradient of `Acosh` from its output."""
    return dout / _core.conj(_core.sinh(out))


@_primitive
@rounded_once
def LogitGrad(grad: Tensor, input: Tensor, *, eps: float = -1.0) -> Tensor:
    """Return the gradient of `Logit` from its input."""
    margin, outside = (eps, 0) if eps >= 0 else (0, float("nan"))
    is_outside = (input < margin) | (input > 1 - margin)
    return _core.where(is_outside, outside, grad / (input * (1 - input)))


def _to_chosen(
    loses: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor, grads: Tensor
) -> Tensors:
    """Send the gradient to the operand that does not lose, or half of it to each."""
    share = _core.where(x == y, tensor_div(grads, 2), grads)
    to_x, to_y = _core.where(loses(x, y), 0, share), _core.where(loses(y, x), 0, share)
    return _core.sum_to_shape(to_x, x.shape), _core.sum_to_shape(to_y, y.shape)


@_primitive
def MaximumGrad(
    x: Tensor, y: Tensor, grads: Tensor, *, grad_x: bool = True, grad_y: bool = True
) -> Tensors:
    """Return the gradients of both inputs of `Maximum`. A tie is shared."""
    return _to_chosen(_core.less, x, y, grads)


@_primitive
def MinimumGrad(
    x1: Tensor, x2: Tensor, grads: Tensor, *, grad_x: bool = True, grad_y: bool = True
) -> Tensors:
    """Return the gradients of both inputs of `Minimum`. A tie is shared."""
    return _to_chosen(_core.greater, x1, x2, grads)


@_primitive
def MaximumGradGrad(
    x: Tensor, y: Tensor, dx: Tensor, dy: Tensor, *, grad_x: bool = True, grad_y: bool = True
) -> Tensors:
    """Return the gradients of the three inputs of `MaximumGrad`."""
    return _core.full_like(x, 0), _core.full_like(y, 0), _core.where(x >= y, dx, dy)


@_primitive
def MinimumGradGrad(x1: Tensor, x2: Tensor, grad_y1: Tensor, grad_y2: Tensor) -> Tensors:
    """Return the gradients of the three inputs of `MinimumGrad`."""
    return _core.full_like(x1, 0), _core.full_like(x2, 0), _core.where(x1 <= x2, grad_y1, grad_y2)


@_primitive
def BiasAddGrad(dout: Tensor, *, data_format: Literal["NCHW", "NHWC", "NCDHW"] = "NCHW") -> Tensor:
    """Return the gradient of the bias of `BiasAdd`."""
    channels = _core.wrap_axis("BiasAddGrad", -1 if data_format == "NHWC" else 1, dout.ndim)
    return _core.sum(dout, [axis for axis in range(dout.ndim) if axis != channels], False)


@_primitive
@own_precision
def L2NormalizeGrad(
    x: Tensor, y: Tensor, dout: Tensor, *, axis: int | tuple[int, ...] = 0, epsilon: float = 1e-4
) -> Tensor:
    """Return the gradient of `L2Normalize` from its input and output."""
    across = dout - y * _core.sum(wide(y) * dout, axis, True)
    return narrowed(across / bounded_length(x, axis, epsilon), x)


@_primitive
def TraceGrad(y_grad: Tensor, x_shape: IntList) -> Tensor:
    """Return the gradient of `Trace` for a matrix of that shape."""
    rows, columns = (positions(int(size), y_grad) for size in x_shape)
    return _core.where(rows[:, None] == columns, y_grad, False)


@_primitive
def MvlgammaGrad(y_grad: Tensor, x: Tensor, *, p: int) -> Tensor:
    """Return the gradient of `Mvlgamma` from its input."""
    return pull_back(Mvlgamma(p), y_grad, x)[0]


@_primitive
def IgammaGradA(a: Tensor, x: Tensor) -> Tensor:
    """Return the derivative of `Igamma(a, x)` by `a`."""
    a = _core.broadcast_to(a, _core.broadcast_shapes("IgammaGradA", a.shape, x.shape))
    return pull_back(lambda a: igamma(a, x), _core.full_like(a, 1), a)[0]


@_primitive
@rounded_once
def PdistGrad(y_grad: Tensor, x: Tensor, y: Tensor, *, p: float = 2.0) -> Tensor:
    """Return the gradient of `Pdist` from its input and output."""
    pairs = later_rows(require_rank("PdistGrad", "x", x, 2, math.inf))
    g, distances = (zeros((*x.shape[:-1], x.shape[-2]), t) for t in (y_grad, y))
    _core.flatten(g, -2, -1)[..., pairs] = y_grad
    _core.flatten(distances, -2, -1)[..., pairs] = y
    return narrowed(_core.add(*distance_gradients(g, x, x, distances, p)), x)


@_primitive
def MedianGrad(
    y_grad: Tensor,
    x: Tensor,
    y: Tensor,
    indices: Tensor | None = None,
    *,
    global_median: bool = False,
    axis: int = 0,
    keep_dims: bool = False,
) -> Tensor:
    """Return the gradient of `Median`. Elements that equal a global median share it."""
    if not y_grad.dtype.is_floating_point:
        y_grad = _core.cast(y_grad, mstype.float32)
    if global_median or indices is None:
        equal = _core.cast(x == y, y_grad.dtype)
        return equal * (y_grad / _core.sum(equal, None, False))
    axis = _core.wrap_axis("MedianGrad", axis, x.ndim)
    kept = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    chosen = along(positions(x.shape[axis], x), axis, x.ndim) == _core.reshape(indices, kept)
    return _core.where(chosen, _core.reshape(y_grad, kept), 0)


@_primitive
def LuUnpackGrad(
    L_grad: Tensor, U_grad: Tensor, LU_data: Tensor, *, L_grad_flag: bool, U_grad_flag: bool
) -> Tensors:
    """Return what the gradients of L and of U each give to the packed input of `LuUnpack`."""
    of_lower, of_upper = _core.full_like(LU_data, 0), _core.full_like(LU_data, 0)
    if L_grad_flag:
        of_lower[..., : L_grad.shape[-1]] = tril(L_grad, -1)
    if U_grad_flag:
        of_upper[..., : U_grad.shape[-2], :] = triu(U_grad)
    return of_lower, of_upper


@_primitive
def CdistGrad(grad: Tensor, x1: Tensor, x2: Tensor, cdist: Tensor, *, p: float = 2.0) -> Tensor:
    """Return the gradient of the first input of `Cdist` from its inputs and output."""
    op = "CdistGrad"
    for name, x in ("x1", x1), ("x2", x2):
        require_rank(op, name, floating(op, x), 2, math.inf)
    batch = _core.broadcast_shapes(op, x1.shape[:-2], x2.shape[:-2])
    shaped(op, "grad", grad, shaped(op, "cdist", cdist, (*batch, x1.shape[-2], x2.shape[-2])).shape)
    return narrowed(distance_gradients(grad, x1, x2, cdist, p)[0], x1)
