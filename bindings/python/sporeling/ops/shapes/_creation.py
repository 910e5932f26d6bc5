"""New tensors: constants, sequences, grids and one-hot codes."""

import builtins
import inspect
import numbers
from collections.abc import Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import autocast, own_precision
from sporeling.common._types import DeviceLike, DTypeLike, Ints, MaybeDType, Operand, ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import positions
from sporeling.ops.primitive import _Described, _primitive


def _count(op: str, name: str, value: Ints, low: int = 0) -> int:
    """Require an integer of at least `low`, which may come as a tensor of one element."""
    return check.integer(op, name, value.item() if isinstance(value, Tensor) else value, low)


def _natural_dtype(*values: Operand) -> mstype.Type:
    """Return the dtype that holds these numbers and tensors together."""
    dtype: mstype.Type = mstype.bool_
    for value in sorted(values, key=lambda value: not isinstance(value, Tensor)):
        dtype = _core.result_type(_core.empty((), dtype, "CPU"), value)
    return dtype


def zeros(size: ShapeLike, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor of zeros, float32 by default.

    The shape is an int or a sequence of them, not one argument per axis.

    >>> ops.zeros(2).tolist()
    [0.0, 0.0]
    >>> ops.Zeros()((1, 2), ms.int32).tolist()
    [[0, 0]]
    """
    return _core.full(size, 0, dtype or mstype.float32, None)


def ones(shape: ShapeLike, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor of ones, float32 by default.

    The shape is an int or a sequence of them, not one argument per axis.

    >>> ops.ones(2).tolist()
    [1.0, 1.0]
    >>> ops.Ones()((1, 2), ms.int32).tolist()
    [[1, 1]]
    """
    return _core.full(shape, 1, dtype or mstype.float32, None)


def full(size: ShapeLike, fill_value: Operand, *, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor filled with a number. It is int64 by default, whatever the number."""
    dtype = dtype or mstype.int64
    if not isinstance(fill_value, Tensor):
        return _core.full(size, fill_value, dtype, None)
    if fill_value.size != 1:
        found = f"the value must have one element, but got shape {fill_value.shape}"
        raise ValueError(check.rule("Fill", found))
    return _core.empty(size, dtype, fill_value).copy_(_core.reshape(fill_value, ()))


def fill(type: DTypeLike, shape: ShapeLike, value: Operand) -> Tensor:
    """Return a tensor of the dtype `type`, filled with `value`.

    The dtype comes first. `value` is a number, or a tensor of one element.

    >>> ops.fill(ms.float32, (1, 2), 7).tolist()
    [[7.0, 7.0]]
    """
    return full(shape, value, dtype=mstype.pytype_to_dtype(type))


def full_like(input: Tensor, fill_value: Operand, *, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor like `input`, filled with a number."""
    check.typed("full_like", "input", input, Tensor)
    if isinstance(fill_value, Tensor):
        return full(input.shape, fill_value, dtype=dtype or input.dtype)
    if dtype is None:
        return _core.full_like(input, fill_value)
    return _core.full(input.shape, fill_value, dtype, input)


def zeros_like(input: Tensor, *, dtype: MaybeDType = None) -> Tensor:
    """Return zeros with the shape of `input`, and by default its dtype.

    The result is on the device of `input`, and no gradient flows back.

    >>> ops.zeros_like(Tensor([[3, 4]])).tolist()
    [[0, 0]]
    """
    return _core.full_like(input, 0) if dtype is None else full_like(input, 0, dtype=dtype)


def ones_like(input: Tensor, *, dtype: MaybeDType = None) -> Tensor:
    """Return ones with the shape of `input`, and by default its dtype.

    The result is on the device of `input`, and no gradient flows back.

    >>> ops.ones_like(Tensor([[3, 4]])).tolist()
    [[1, 1]]
    """
    return _core.full_like(input, 1) if dtype is None else full_like(input, 1, dtype=dtype)


def fills(x: Tensor, value: Operand) -> Tensor:
    """Return a tensor like `x`, filled with `value`."""
    return full_like(x, value)


def zero_(input: Tensor) -> Tensor:
    """Overwrite `input` with zeros, and return it."""
    _core.copy_into(input, 0)
    return input


@check.renamed(t="dtype")
def eye(n: int, m: int | None = None, dtype: MaybeDType = None) -> Tensor:
    """Return an `n` by `m` matrix with ones on the diagonal and zeros elsewhere.

    Without `m` it is square, and without `dtype` float32.

    >>> ops.eye(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    >>> ops.Eye()(2, 3, ms.int32).tolist()
    [[1, 0, 0], [0, 1, 0]]
    """
    result = zeros((n, n if m is None else m), dtype)
    _core.copy_into(_core.diagonal(result, 0, 0, 1), 1)
    return result


def arange(
    start: Operand = 0, end: Operand | None = None, step: Operand = 1, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the numbers from `start` up to but without `end`, `step` apart.

    One argument alone is the end, counted from 0. The dtype is int64 by default, or float32 if an
    argument is a float. A step that leads away from `end` raises.

    >>> ops.arange(3).tolist(), ops.arange(1, 0, -0.25).tolist()
    ([0, 1, 2], [1.0, 0.75, 0.5, 0.25])
    """
    if end is None:
        start, end = 0, start
    if dtype is None:
        whole = type(start) is type(end) is type(step) is int
        floating = not whole and _natural_dtype(start, end, step).is_floating_point
        dtype = mstype.float32 if floating else mstype.int64
    result = _core.arange(start, end, step, dtype, None)
    if result.size == 0 and start != end:
        found = f"the step must lead from start to end, but got {start}, {end} and step {step}"
        raise ValueError(check.rule("Range", found))
    return result


@check.renamed(limit="end", delta="step")
def range(start: Operand, end: Operand, step: Operand, maxlen: int = 1000000) -> Tensor:
    """The same as `arange`. `maxlen` only guides MindSpore's graph compiler."""
    return arange(start, end, step)


@autocast(None)
@own_precision
def _spaced(start: Operand, end: Operand, steps: Ints) -> Tensor:
    """Return float64 points along a new last axis."""
    steps = _count("LinSpace", "steps", steps)
    first, last = (_core.unsqueeze(to_tensor(x, mstype.float64), -1) for x in (start, end))
    # Each half is measured from its own end, so that both ends are exact.
    gaps, middle = max(steps - 1, 1), max(steps // 2, min(steps, 1))
    halves = []
    for origin, low, high in (first, 0, middle), (last, middle - gaps, steps - gaps):
        shares = _core.arange(low, high, 1, mstype.float64, first) / gaps
        halves.append(_core.addcmul(origin, last - first, shares, 1))
    return _core.concat(halves, -1)


def _spaced_as(dtype: DTypeLike, start: Operand, end: Operand, steps: Ints) -> Tensor:
    """Return `_spaced` in `dtype`. Between numbers, float32 takes one pass and no float64 copy."""
    gaps = _count("LinSpace", "steps", steps) - 1
    # An export cannot follow this step as sizes vary, and a card may take it in float32.
    is_plain = not _core.is_interpreted() and _core.device_name(None) == "CPU"
    is_plain = is_plain and dtype is mstype.float32 and gaps > 0
    if is_plain and isinstance(start, int | float) and isinstance(end, int | float):
        step = (end - start) / gaps
        if max(abs(start), abs(end), 1e-30) * 2**-40 < abs(step) < 1e38:
            points = _core.arange(start, end + step / 2, step, dtype, None)
            # Only the point nearest to 0 can lose float32's digits to cancellation.
            if 0 < (nearest := round(-start / step)) <= gaps:
                points[nearest] = (start * (gaps - nearest) + end * nearest) / gaps
            return points
    return _core.cast(_spaced(start, end, steps), dtype)


@check.renamed(stop="end", num="steps")
def linspace(start: Operand, end: Operand, steps: Ints) -> Tensor:
    """Return `steps` evenly spaced numbers from `start` to `end`, both included."""
    steps = _count("LinSpace", "steps", steps, 1)
    return _spaced_as(_natural_dtype(start, end, 1.0), start, end, steps)


@autocast(None)
def logspace(
    start: Operand, end: Operand, steps: int, base: float = 10, *, dtype: DTypeLike = mstype.float32
) -> Tensor:
    """Return `base` to the power of `steps` evenly spaced numbers from `start` to `end`."""
    return _core.cast(_core.reshape(base ** _spaced(start, end, steps), -1), dtype)


def _meshgrid_of_1x(inputs: Sequence[Tensor], indexing: str = "xy") -> tuple[Tensor, ...]:
    return meshgrid(inputs, indexing=indexing)


@check.formerly(_meshgrid_of_1x, "inputs")
def meshgrid(*inputs: Any, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Return coordinate grids for the vectors. With 'xy', the first two axes are swapped."""
    if len(inputs) == 2 and isinstance(inputs[0], tuple | list) and isinstance(inputs[1], str):
        return _meshgrid_of_1x(*inputs)
    check.typed("Meshgrid", "indexing", indexing, str)
    check.one_of("Meshgrid", "indexing", indexing, ("xy", "ij"))
    if len(inputs) == 1 and isinstance(inputs[0], tuple | list):
        inputs = tuple(inputs[0])
    if any(check.typed("Meshgrid", "inputs", x, Tensor).ndim > 1 for x in inputs):
        found = f"the inputs must be vectors, but got shapes {[x.shape for x in inputs]}"
        raise ValueError(check.rule("Meshgrid", found))
    axes = list(builtins.range(len(inputs)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [inputs[axis].size for axis in axes]
    return tuple(
        _core.clone(_core.broadcast_to(x.reshape([x.size] + [1] * (len(axes) - 1 - axis)), shape))
        for x, axis in zip(inputs, axes, strict=True)
    )


def cartesian_prod(*inputs: Tensor) -> Tensor:
    """Return a row for each way to take one element from every vector."""
    grids = [_core.reshape(grid, -1) for grid in meshgrid(inputs, indexing="ij")]
    return grids[0] if len(grids) == 1 else _core.stack(grids, 1)


# Up to this depth, comparing every element costs less than writing the marks apart.
_FEW_CLASSES = 32


def one_hot(
    indices: Tensor, depth: int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1
) -> Tensor:
    """Add an axis that holds `on_value` at each index. An index outside it sets nothing.

    The new axis has size `depth` and lies at `axis`. The dtype is that of the two values, so the
    defaults give int64.

    >>> ops.one_hot(Tensor([2, 0, -1]), 3).tolist()
    [[0, 0, 1], [1, 0, 0], [0, 0, 0]]
    """
    if check.typed("OneHot", "indices", indices, Tensor).dtype.is_floating_point:
        raise TypeError(check.rule("OneHot", f"indices must be integers, but got {indices.dtype}"))
    axis = _core.wrap_axis("OneHot", axis, indices.ndim + 1)
    depth = _count("OneHot", "depth", depth)
    places = _core.unsqueeze(_core.cast(indices, mstype.int64), axis)
    if not isinstance(on_value, Tensor) and not isinstance(off_value, Tensor):
        if type(on_value) is int and on_value == 1:  # The default, which need not go through NumPy.
            on_value = _core.full((), 1, mstype.int64, indices)
        else:
            on_value = to_tensor(on_value, None, indices)
    if depth <= _FEW_CLASSES:
        classes = _core.reshape(positions(depth, indices), (depth,) + (1,) * (indices.ndim - axis))
        return _core.where(places == classes, on_value, off_value)
    inside = _core.clamp(places, 0, depth - 1)
    marks = _core.where(places == inside, on_value, off_value)
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    result = _core.empty(shape, marks.dtype, marks)
    _core.copy_into(result, off_value)
    _core.scatter_into(result, [inside], marks, axis, True, False, "assign")
    return result


def sequence_mask(lengths: Tensor, maxlen: int | None = None) -> Tensor:
    """Add a last axis of `maxlen` booleans, of which the first `lengths` are true."""
    if check.typed("sequence_mask", "lengths", lengths, Tensor).dtype not in mstype.int_type:
        found = f"'lengths' must hold integers, but got {lengths.dtype}"
        raise TypeError(check.rule("sequence_mask", found))
    longest = _core.amax(lengths, None, False) if maxlen is None else maxlen
    steps = positions(_count("sequence_mask", "maxlen", longest), lengths)
    return steps < _core.unsqueeze(lengths, -1)


def scalar_to_tensor(input_x: Operand, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return a number as a tensor without axes.

    It is float32 by default, also for an int.

    >>> x = ops.scalar_to_tensor(3)
    >>> x.shape, x.item()
    ((), 3.0)
    """
    return _core.full((), input_x, dtype, None)


def tuple_to_array(input_x: Sequence[float]) -> Tensor:
    """Return numbers as a vector: int32 if they are all ints, or else float32.

    In spite of the name, the result is a Tensor.

    >>> print(ops.tuple_to_array((1, 2)).dtype, ops.tuple_to_array((1, 2.5)).tolist())
    Int32 [1.0, 2.5]
    """
    input_x = check.typed("TupleToArray", "input_x", input_x, tuple, list)
    whole = all(isinstance(number, int) for number in input_x)
    return to_tensor(input_x, mstype.int32 if whole else mstype.float32)


def scalar_to_array(input_x: Operand) -> Tensor:
    """Return a number as a tensor without axes: int32 for an int, or else float32."""
    return scalar_to_tensor(input_x, mstype.int32 if isinstance(input_x, int) else mstype.float32)


@_primitive
def Fill(dtype: DTypeLike, dims: ShapeLike, x: Operand) -> Tensor:
    """Return a tensor of the shape `dims`, filled with `x`.

    The primitive of `ops.fill`. The dtype comes first.

    >>> ops.Fill()(ms.int32, (1, 2), 7).tolist()
    [[7, 7]]
    """
    return fill(dtype, dims, x) if isinstance(x, Tensor) else _core.full(dims, x, dtype, None)


@_primitive
def FillV2(shape: ShapeLike, value: Tensor) -> Tensor:
    """Return a tensor filled with the element of `value`, in its dtype."""
    return full(shape, value, dtype=check.typed("FillV2", "value", value, Tensor).dtype)


@_primitive
def ZerosLike(x: Tensor) -> Tensor:
    """Return zeros with the shape and dtype of `x`.

    The primitive of `ops.zeros_like`.

    >>> ops.ZerosLike()(Tensor([3.0, 4.0])).tolist()
    [0.0, 0.0]
    """
    return _core.full_like(x, 0)


@_primitive
def OnesLike(x: Tensor) -> Tensor:
    """Return ones with the shape and dtype of `x`.

    The primitive of `ops.ones_like`.

    >>> ops.OnesLike()(Tensor([3.0, 4.0])).tolist()
    [1.0, 1.0]
    """
    return _core.full_like(x, 1)


@_primitive
def LinSpace(start: Operand, stop: Operand, num: Ints) -> Tensor:
    """Return `num` evenly spaced numbers from `start` to `stop`, both included."""
    return linspace(start, stop, num)


@_primitive
def LogSpace(
    start: Tensor,
    end: Tensor,
    *,
    steps: int = 10,
    base: int = 10,
    dtype: DTypeLike = mstype.float32,
) -> Tensor:
    """Return `base` to the power of `steps` evenly spaced numbers from `start` to `end`."""
    return logspace(start, end, steps, base, dtype=dtype)


@_primitive
def Meshgrid(
    inputs: Sequence[Tensor], *, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Tensor, ...]:
    """Return coordinate grids for the vectors. With 'xy', the first two axes are swapped."""
    return meshgrid(check.typed("Meshgrid", "inputs", inputs, tuple, list), indexing=indexing)


@_primitive
def OneHot(
    indices: Tensor, depth: int, on_value: Operand, off_value: Operand, *, axis: int = -1
) -> Tensor:
    """Add an axis that holds `on_value` at each index. An index outside it sets nothing.

    The primitive of `ops.one_hot`. The new axis has size `depth`, and the dtype is that of the two
    values.

    >>> on, off = Tensor(1.0), Tensor(0.0)
    >>> ops.OneHot()(Tensor([2, 0]), 3, on, off).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    return one_hot(indices, depth, on_value, off_value, axis)


_Maker = type[_Described[Tensor]]
Eye: _Maker = _primitive(inspect.unwrap(eye), "Eye")
Fills = _primitive(fills, "Fills")
Ones = _primitive(ones, "Ones")
ScalarToArray = _primitive(scalar_to_array, "ScalarToArray")
ScalarToTensor = _primitive(scalar_to_tensor, "ScalarToTensor")
TupleToArray = _primitive(tuple_to_array, "TupleToArray")
Zeros = _primitive(zeros, "Zeros")
Range: _Maker = _primitive(inspect.unwrap(range), "Range", attributes_from="maxlen")
tensor_range = range


@_primitive
def RangeV2(start: Tensor, limit: Tensor, delta: Tensor, *, maxlen: int = 1000000) -> Tensor:
    """`Range` between tensors, in their dtype."""
    return _core.cast(range(start, limit, delta, maxlen), start.dtype)


_SizeOrDType = int | MaybeDType


def _filled_like(
    x: Tensor, value: int, size: ShapeLike, more: Sequence[_SizeOrDType], dtype: MaybeDType
) -> Tensor:
    """Take the sizes as one sequence, which a dtype may follow, or one by one."""
    if len(more) == 1 and not isinstance(more[0], numbers.Integral):
        return _core.full(size, value, dtype or more[0] or x.dtype, x)
    return _core.full((size, *more) if more else size, value, dtype or x.dtype, x)


class _Methods(TensorMethods):
    def new_empty(
        self: Tensor,
        size: ShapeLike,
        *more: int,
        dtype: MaybeDType = None,
        device: DeviceLike = None,
    ) -> Tensor:
        """Return an uninitialised tensor, by default with this one's dtype and device."""
        return _core.empty((size, *more) if more else size, dtype or self.dtype, device or self)

    def new_full(
        self: Tensor, size: ShapeLike, fill_value: Operand, *, dtype: MaybeDType = None
    ) -> Tensor:
        """Return a filled tensor on this one's device, by default with its dtype."""
        return _core.full(size, fill_value, dtype or self.dtype, self)

    def new_zeros(
        self: Tensor, size: ShapeLike, *more: _SizeOrDType, dtype: MaybeDType = None
    ) -> Tensor:
        """Return zeros on this tensor's device, by default with its dtype."""
        return _filled_like(self, 0, size, more, dtype)

    def new_ones(
        self: Tensor, size: ShapeLike, *more: _SizeOrDType, dtype: MaybeDType = None
    ) -> Tensor:
        """Return ones on this tensor's device, by default with its dtype."""
        return _filled_like(self, 1, size, more, dtype)

    def fill_(self: Tensor, value: Operand) -> Tensor:
        """Overwrite every element with a number, and return this tensor."""
        return self.copy_(value.reshape(()) if isinstance(value, Tensor) else value)

    fill = fills = fills
    zero_ = zero_
