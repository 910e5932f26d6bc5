"""The primitives behind MindSpore's `mint`, which programs import from `ops.auto_generate`."""

from sporeling import _core
from sporeling.common._types import Axes, MaybeDType, Operand
from sporeling.common.tensor import Tensor
from sporeling.ops.elementwise._arithmetic import add_multiple, mul, subtract
from sporeling.ops.elementwise._clipping import clamp
from sporeling.ops.linalg._matmul import bmm, matmul
from sporeling.ops.machinery._numeric import converted, require_rank
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.reduction import _reduction
from sporeling.ops.vision._resize import Scales, interpolate


@_primitive
def AddExt(input: Operand, other: Operand, alpha: float = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return add_multiple(input, other, alpha=alpha)


@_primitive
def SubExt(input: Operand, other: Operand, alpha: float = 1) -> Tensor:
    """Return `input - alpha * other`."""
    return subtract(input, other, alpha=alpha)


@_primitive
def SumExt(
    input: Tensor, dim: Axes = None, keepdim: bool = False, dtype: MaybeDType = None
) -> Tensor:
    """Return the sums over `dim`. Integers and booleans give int64."""
    return _reduction.sum(input, dim, keepdim, dtype=dtype)


@_primitive
def MeanExt(
    input: Tensor, dim: Axes = None, keepdim: bool = False, dtype: MaybeDType = None
) -> Tensor:
    """Return the means over `dim`."""
    return _core.mean(converted(input, dtype), dim, keepdim)


@_primitive
def ProdExt(
    input: Tensor, dim: Axes = None, keepdim: bool = False, dtype: MaybeDType = None
) -> Tensor:
    """Return the products over `dim`. Integers and booleans give int64."""
    return _reduction.prod(input, dim, keepdim, dtype)


@_primitive
def Max(input: Tensor) -> Tensor:
    """Return the largest element."""
    return _core.amax(input, None, False)


@_primitive
def Min(input: Tensor) -> Tensor:
    """Return the smallest element."""
    return _core.amin(input, None, False)


@_primitive
def Contiguous(input: Tensor) -> Tensor:
    """Return the values in row-major memory, which may be their own."""
    return _core.contiguous(input)


@_primitive
def Copy(input: Tensor) -> Tensor:
    """Return the values in new memory."""
    return _core.clone(input)


@_primitive
def TraceV2(
    input: Tensor, offset: int = 0, axis1: int = 1, axis2: int = 0, dtype: MaybeDType = None
) -> Tensor:
    """Return the sums along a diagonal of two axes. Integers and booleans give int64."""
    return input.trace(offset, axis1, axis2, dtype)


def _nearest(name: str, rank: int) -> type[_Described[Tensor]]:
    def run(x: Tensor, output_size: Axes = None, scales: Scales = None) -> Tensor:
        """Resize the spatial axes by repeating or dropping elements."""
        return interpolate(require_rank(name, "x", x, rank), output_size, scales)

    return _primitive(run, name)


def _linear(name: str, mode: str) -> type[_Described[Tensor]]:
    def run(
        x: Tensor, output_size: Axes = None, scales: Scales = None, align_corners: bool = False
    ) -> Tensor:
        """Resize the spatial axes by linear interpolation along each."""
        return interpolate(x, output_size, scales, mode, align_corners)

    return _primitive(run, name)


BatchMatMulExt = _primitive(bmm, "BatchMatMulExt")
ClampScalar = _primitive(clamp, "ClampScalar")
ClampTensor = _primitive(clamp, "ClampTensor")
MatMulExt = _primitive(matmul, "MatMulExt")
Muls = _primitive(mul, "Muls")
UpsampleBilinear2D = _linear("UpsampleBilinear2D", "bilinear")
UpsampleLinear1D = _linear("UpsampleLinear1D", "linear")
UpsampleNearest1D = _nearest("UpsampleNearest1D", 3)
UpsampleNearest2D = _nearest("UpsampleNearest2D", 4)
