"""Writing elements by index: into a variable, or into a copy."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import _no_grad, autocast
from sporeling.common._types import OMITTED, Ints, Operand, ShapeLike, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._gather import _coordinates
from sporeling.ops.machinery._numeric import require_rank, tensor
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.shapes._shapes import _ints

# How an update meets the value at its place: the last word of an op's name, and its meaning.
_VERBS = {
    "update": "Replace with the updates",
    "add": "Add the updates to",
    "sub": "Subtract the updates from",
    "mul": "Multiply by the updates",
    "div": "Divide by the updates",
    "max": "Raise to at least the updates",
    "min": "Lower to at most the updates",
}
_REDUCTIONS = {"none": "assign", "add": "add", "multiply": "mul", "mul": "mul"}
_Write = Callable[..., Tensor]
_Spellings = tuple[_Write, type[_Described[Tensor]]]


def _write(
    op: str, x: Tensor, indices: Sequence[Tensor], updates: Tensor, verb: str, axis: int = 0
) -> Tensor:
    """Update, in place, the slices that `indices` address from `axis` on. Return `x`."""
    picked = check.typed(op, "indices", indices[0], Tensor).shape
    shape = x.shape[:axis] + picked + x.shape[axis + len(indices) :]
    if check.typed(op, "updates", updates, Tensor).shape != shape:
        found = f"the updates to {x.shape} must have shape {shape}, but got {updates.shape}"
        raise ValueError(check.rule(op, found))
    if verb == "div":
        # Dividing once by the product, formed in a wide type, needs no order among the updates.
        floating = x.dtype.is_floating_point
        divisor = _core.full(x.shape, 1, mstype.float64 if floating else mstype.int64, x)
        _core.scatter_into(divisor, indices, updates, axis, False, False, "mul")
        dividend = _core.clone(_core.cast(x, divisor.dtype))
        with autocast(None):
            return x.copy_((_core.div if floating else _core.trunc_div)(dividend, divisor))
    if verb == "sub":
        updates, verb = _core.full_like(updates, 0) - updates, "add"
    mode = "assign" if verb == "update" else verb
    _core.scatter_into(x, indices, updates, axis, False, False, mode)
    return x


def _write_variable(
    op: str, x: Tensor, indices: Sequence[Tensor], updates: Tensor, verb: str, axis: int = 0
) -> Tensor:
    """Like `_write`, but `x` may be a weight, as for Assign. Gradients follow the result."""
    check.typed(op, "input_x", x, Tensor)
    if _core.is_tracked(x) or _core.is_tracked(check.typed(op, "updates", updates, Tensor)):
        result = _write(op, _core.clone(x), indices, updates, verb, axis)
        _core.assign(x, result)
        return result
    with _no_grad():
        return _write(op, x, indices, updates, verb, axis)


def _leading(op: str, x: Tensor, indices: Tensor) -> Tensors:
    coordinates = _coordinates(op, indices)
    if not 0 < len(coordinates) <= check.typed(op, "input_x", x, Tensor).ndim:
        found = f"a row of indices must address 1 to {x.ndim} axes, but got shape {indices.shape}"
        raise ValueError(check.rule(op, found))
    return coordinates


def _spellings(op: str, name: str, doc: str, function: _Write, locking: bool | None) -> _Spellings:
    """Name and describe `function`, and make its operator, with `use_locking` unless None."""

    def with_lock(
        input_x: Tensor, indices: Tensor, updates: Tensor, *, use_locking: bool = bool(locking)
    ) -> Tensor:
        return function(input_x, indices, updates)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = with_lock.__doc__ = doc
    return function, _primitive(function if locking is None else with_lock, op)


def _by_rows(verb: str) -> _Spellings:
    op = f"Scatter{verb.title()}"

    def function(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        if verb == "div" and not _core.all(updates, None, False):
            raise ValueError(check.rule(op, "no update may be 0, but got one"))
        return _write_variable(op, input_x, [indices], updates, verb)

    doc = f"{_VERBS[verb]} the rows `indices` of a variable, in place."
    return _spellings(op, f"scatter_{verb}", doc, function, verb == "update")


def _by_coordinates(verb: str) -> _Spellings:
    op = f"ScatterNd{verb.title()}"

    def function(
        input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
    ) -> Tensor:
        return _write_variable(op, input_x, _leading(op, input_x, indices), updates, verb)

    doc = f"{_VERBS[verb]} the slices of a variable at the coordinates `indices`, in place."
    return _spellings(op, f"scatter_nd_{verb}", doc, function, verb == "update")


def _on_copy(verb: str) -> _Spellings:
    op = f"TensorScatter{verb.title()}"

    def function(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        coordinates = _leading(op, input_x, indices)
        given = check.typed(op, "updates", updates, Tensor).dtype
        if given.is_floating_point != input_x.dtype.is_floating_point:
            raise TypeError(check.rule(op, f"updates must be {input_x.dtype}, but got {given}"))
        return _write(op, _core.clone(input_x), coordinates, updates, verb)

    doc = f"{_VERBS[verb]} the slices of a copy at the coordinates `indices`."
    return _spellings(op, f"tensor_scatter_{verb}", doc, function, None)


scatter_update, ScatterUpdate = _by_rows("update")
scatter_add, ScatterAdd = _by_rows("add")
_, ScatterSub = _by_rows("sub")
scatter_mul, ScatterMul = _by_rows("mul")
scatter_div, ScatterDiv = _by_rows("div")
scatter_max, ScatterMax = _by_rows("max")
scatter_min, ScatterMin = _by_rows("min")
scatter_nd_update, ScatterNdUpdate = _by_coordinates("update")
scatter_nd_add, ScatterNdAdd = _by_coordinates("add")
scatter_nd_sub, ScatterNdSub = _by_coordinates("sub")
scatter_nd_mul, ScatterNdMul = _by_coordinates("mul")
scatter_nd_div, ScatterNdDiv = _by_coordinates("div")
scatter_nd_max, ScatterNdMax = _by_coordinates("max")
scatter_nd_min, ScatterNdMin = _by_coordinates("min")
tensor_scatter_update, TensorScatterUpdate = _on_copy("update")
tensor_scatter_add, TensorScatterAdd = _on_copy("add")
tensor_scatter_sub, TensorScatterSub = _on_copy("sub")
tensor_scatter_mul, TensorScatterMul = _on_copy("mul")
tensor_scatter_div, TensorScatterDiv = _on_copy("div")
tensor_scatter_max, TensorScatterMax = _on_copy("max")
tensor_scatter_min, TensorScatterMin = _on_copy("min")


def scatter_nd(indices: Tensor, updates: Tensor, shape: ShapeLike) -> Tensor:
    """Return zeros of `shape` with the updates added at the coordinates `indices`.

    Each row of `indices` holds k leading coordinates, so `updates` has the shape
    `indices.shape[:-1] + shape[k:]`. Updates to one place add up. The result has their dtype.

    >>> indices, updates = Tensor([[0], [2], [2]]), Tensor([1, 2, 3])
    >>> ops.scatter_nd(indices, updates, (4,)).tolist()
    [1, 0, 5, 0]
    >>> ops.ScatterNd()(indices, updates, (4,)).tolist()
    [1, 0, 5, 0]
    """
    result = check.typed("ScatterNd", "updates", updates, Tensor).new_zeros(shape)
    return _write("ScatterNd", result, _leading("ScatterNd", result, indices), updates, "add")


def _write_elements(x: Tensor, axis: int, index: Tensor, src: Operand, reduce: str) -> Tensor:
    """Update, in place, the element that each of `index` names along `axis`. Return `x`."""
    mode = _REDUCTIONS[check.one_of("scatter", "reduce", reduce, _REDUCTIONS)]
    shape = check.typed("scatter", "index", index, Tensor).shape
    if isinstance(src, Tensor) and src.ndim == len(shape) and src.shape != shape:
        for i, size in enumerate(shape):
            src = _core.narrow(src, i, 0, size)
    _core.scatter_into(x, [index], src, axis, True, True, mode)
    return x


def scatter(input: Tensor, axis: int, index: Tensor, src: Operand) -> Tensor:
    """Return a copy with `src` at the elements that `index` names along `axis`."""
    return _write_elements(_core.clone(input), axis, index, src, "none")


def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """Return a copy with the updates put, or added, where `indices` says along `axis`."""
    op = "TensorScatterElements"
    shape = check.typed(op, "updates", updates, Tensor).shape
    if shape != check.typed(op, "indices", indices, Tensor).shape:
        found = f"the updates must have shape {indices.shape}, but got {shape}"
        raise _core.OperatorValueError(check.rule(op, found))
    return _write_elements(_core.clone(input_x), axis, indices, updates, reduction)


def _write_slices(op: str, x: Tensor, axis: int, index: Tensor, src: Tensor, verb: str) -> Tensor:
    index = require_rank(op, "index", index, 1)
    return _write(op, x, [index], src, verb, _core.wrap_axis(op, axis, x.ndim))


def index_add(
    x: Tensor,
    indices: Tensor,
    y: Tensor,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Tensor:
    """Add `y` to the slices `indices` along `axis` of a variable, in place."""
    axis = _core.wrap_axis("IndexAdd", axis, check.typed("IndexAdd", "x", x, Tensor).ndim)
    index = require_rank("IndexAdd", "indices", indices, 1)
    return _write_variable("IndexAdd", x, [index], y, "add", axis)


def inplace_index_add(var: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    """The same as `index_add`."""
    return index_add(var, indices, updates, axis)


def _fill_slices(x: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """Fill the slices `index` along `dim` with a number, in place, and return the tensor."""
    require_rank("IndexFill", "index", index, 0, 1)
    _core.scatter_into(x, [index], value, dim, False, True, "assign")
    return x


def index_fill(x: Tensor, axis: int, index: Tensor, value: Operand) -> Tensor:
    """Return a copy whose slices `index` along `axis` are filled with a number."""
    return _fill_slices(_core.clone(x), axis, index, value)


def _put(x: Tensor, indices: Sequence[Tensor], values: Operand, accumulate: bool = False) -> Tensor:
    """Write, or add, `values` at `self[indices]`, and return this tensor."""
    positions: list[Tensor] = []
    for index in check.typed("IndexPut", "indices", indices, tuple, list):
        is_mask = check.typed("IndexPut", "indices", index, Tensor).dtype is mstype.bool_
        positions += index.nonzero(as_tuple=True) if is_mask else [index]
    _core.scatter_into(x, positions, values, 0, False, True, "add" if accumulate else "assign")
    return x


def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write, or add, `source` at row-major positions of `input`, and return it."""
    flat, index, source = (tensor("put_", x).reshape(-1) for x in (input, index, source))
    _put(flat, [index], source, accumulate)
    return input if input.is_contiguous() else input.copy_(_core.reshape(flat, input.shape))


def _rows_of_copy(op: str, x: Tensor, v: Tensor, indices: Ints, verb: str) -> Tensor:
    rows = to_tensor(_ints(indices), mstype.int64, x)
    return _write(op, _core.clone(x), [_core.where(rows < 0, rows + len(x), rows)], v, verb)


def inplace_update(x: Tensor, v: Tensor, indices: Ints) -> Tensor:
    """Return a copy with `v` as its rows `indices`."""
    return _rows_of_copy("InplaceUpdate", x, v, indices, "update")


def inplace_add(x: Tensor, v: Tensor, indices: Ints) -> Tensor:
    """Return a copy with `v` added to its rows `indices`."""
    return _rows_of_copy("InplaceAdd", x, v, indices, "add")


def inplace_sub(x: Tensor, v: Tensor, indices: Ints) -> Tensor:
    """Return a copy with `v` subtracted from its rows `indices`."""
    return _rows_of_copy("InplaceSub", x, v, indices, "sub")


@_primitive
def InplaceUpdateV2(x: Tensor, indices: Ints, v: Tensor) -> Tensor:
    """Return a copy with `v` as its rows `indices`."""
    return inplace_update(x, v, indices)


@_primitive
def IndexPut(
    x1: Tensor, x2: Tensor, indices: Sequence[Tensor], *, accumulate: Literal[0, 1] = 0
) -> Tensor:
    """Return a copy of `x1` with `x2` written, or added, at `indices`."""
    return _put(_core.clone(x1), indices, x2, bool(accumulate))


@_primitive
def TensorScatterElements(
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    axis: int = 0,
    reduction: Literal["none", "add"] = "none",
) -> Tensor:
    """Return a copy with the updates put, or added, where `indices` says along `axis`."""
    return tensor_scatter_elements(data, indices, updates, axis, reduction)


@_primitive
def ScatterAddWithAxis(
    input_x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0
) -> Tensor:
    """Return a copy with the updates added where `indices` says along `axis`."""
    return tensor_scatter_elements(input_x, indices, updates, axis, "add")


IndexAdd = _primitive(index_add, "IndexAdd", attributes_from="axis")
IndexFill = _primitive(index_fill, "IndexFill")
InplaceAdd = _primitive(inplace_add, "InplaceAdd", attributes_from="indices")
InplaceIndexAdd = _primitive(inplace_index_add, "InplaceIndexAdd", attributes_from="axis")
InplaceSub = _primitive(inplace_sub, "InplaceSub", attributes_from="indices")
InplaceUpdate = _primitive(inplace_update, "InplaceUpdate", attributes_from="indices")
ScatterNd = _primitive(scatter_nd, "ScatterNd")
ScatterNonAliasingAdd = _primitive(tensor_scatter_add, "ScatterNonAliasingAdd")


def _starts_with_axis(args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
    """Tell a call with PyTorch's `(dim, index, ...)` from one with `(indices, ...)`."""
    return not isinstance(args[0], Tensor) if args else "dim" in kwargs


class _Methods(TensorMethods):
    def scatter(
        self: Tensor,
        dim: int = OMITTED,
        index: Tensor = OMITTED,
        src: Operand = OMITTED,
        reduce: str = "none",
        *,
        axis: int = OMITTED,
    ) -> Tensor:
        """Return a copy with `src` at the elements that `index` names along `dim`."""
        return _write_elements(_core.clone(self), axis if dim is None else dim, index, src, reduce)

    def scatter_(
        self: Tensor,
        dim: int,
        index: Tensor,
        src: Operand = OMITTED,
        *,
        value: Operand = OMITTED,
        reduce: str = "none",
    ) -> Tensor:
        """Put `src` at the elements that `index` names along `dim`, and return this tensor."""
        return _write_elements(self, dim, index, value if src is None else src, reduce)

    def scatter_add(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return a copy with `(dim, index, src)` or, by coordinates, `(indices, updates)` added."""
        if _starts_with_axis(args, kwargs):
            return _core.clone(self).scatter_add_(*args, **kwargs)
        return tensor_scatter_add(self, *args, **kwargs)

    def scatter_add_(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
        """Add `src` to the elements that `index` names along `dim`, and return this tensor."""
        return _write_elements(self, dim, index, src, "add")

    def index_add(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Add `(dim, index, source)` to a copy, or `(indices, y, axis)` to this tensor itself."""
        if _starts_with_axis(args, kwargs):
            return _core.clone(self).index_add_(*args, **kwargs)
        return index_add(self, *args, **kwargs)

    def index_add_(
        self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
    ) -> Tensor:
        """Add `alpha * source` to the slices `index` along `dim`, and return this tensor."""
        scaled = source if alpha == 1 else source * alpha
        return _write_slices("index_add", self, dim, index, scaled, "add")

    def index_copy_(self: Tensor, dim: int, index: Tensor, tensor: Tensor) -> Tensor:
        """Overwrite the slices `index` along `dim`, and return this tensor."""
        return _write_slices("index_copy_", self, dim, index, tensor, "update")

    def index_put(
        self: Tensor, indices: Sequence[Tensor], values: Operand, accumulate: bool = False
    ) -> Tensor:
        """Return a copy with `values` written, or added, at `indices`."""
        return _put(_core.clone(self), indices, values, accumulate)

    def itemset(self: Tensor, *args: Operand) -> Tensor:
        """Return a copy with the last argument at a flat position, at coordinates, or alone."""
        *place, value = args
        result = _core.clone(self.reshape(-1))
        if place and isinstance(place[0], tuple):
            result.reshape(self.shape)[place[0]] = value
        else:
            (result if place else result.reshape(()))[tuple(place)] = value
        return result.reshape(self.shape)

    index_fill = index_fill
    index_fill_ = _fill_slices
    index_put_ = _put
    inplace_update = inplace_update
    put_ = put_
    scatter_div = tensor_scatter_div
    scatter_max = tensor_scatter_max
    scatter_min = tensor_scatter_min
    scatter_mul = tensor_scatter_mul
    scatter_sub = tensor_scatter_sub
