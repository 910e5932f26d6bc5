"""Diagonals, bands and triangles of matrices."""

import math
from collections.abc import Iterator
from typing import Literal, get_args

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._methods import TensorMethods
from sporeling.common._types import DTypeLike, Ints, Operand, Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._slicing import _overwrite
from sporeling.ops.machinery._numeric import (
    below_diagonal,
    positions,
    require_index_dtype,
    require_rank,
    runs,
)
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._creation import _count, ones
from sporeling.ops.shapes._shapes import _ints, atleast_2d

# The side that short diagonals keep to: first those above the main one, then those below.
_Align = Literal["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"]


def _above(op: str, x: Tensor, diagonal: int) -> Tensor:
    """Return which cells of the last two axes lie above a diagonal."""
    rows, columns = require_rank(op, "input", x, 2, math.inf).shape[-2:]
    return positions(rows, x)[:, None] + min(diagonal, 2**62) < positions(columns, x)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero what lies above a diagonal of the last two axes."""
    diagonal = check.integer("Tril", "diagonal", diagonal, -math.inf)
    return _core.where(_above("Tril", input, diagonal), False, input)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero what lies below a diagonal of the last two axes."""
    diagonal = check.integer("Triu", "diagonal", diagonal, -math.inf)
    return _core.where(_above("Triu", input, diagonal - 1), input, False)


def matrix_band_part(x: Tensor, lower: Ints, upper: Ints) -> Tensor:
    """Keep `lower` diagonals below the main one and `upper` above, or all for a negative count."""
    depths = below_diagonal(require_rank("MatrixBandPart", "input", x, 2, math.inf))
    (below,), (above,) = _ints(lower), _ints(upper)
    kept = ((depths <= below) | (below < 0)) & ((depths >= -above) | (above < 0))
    return _core.where(kept, x, False)


def _cells(op: str, row: int, col: int, offset: int, dtype: DTypeLike, upper: bool) -> Tensor:
    rows, columns = positions(_count(op, "row", row), None), _count(op, "col", col)
    offset = max(min(check.integer(op, "offset", offset, -math.inf), columns), -len(rows))
    border = _core.clamp(rows + (offset + (not upper)), 0, columns)
    firsts = _core.stack([rows, border * upper], 0)
    cells = runs(firsts, columns - border if upper else border, positions(2, None)[:, None])
    return _core.cast(cells, require_index_dtype(op, "dtype", dtype))


def tril_indices(row: int, col: int, offset: int = 0, *, dtype: DTypeLike = mstype.int64) -> Tensor:
    """Return the rows and the columns of the cells that `tril` keeps."""
    return _cells("TrilIndices", row, col, offset, dtype, False)


def triu_indices(row: int, col: int, offset: int = 0, *, dtype: DTypeLike = mstype.int64) -> Tensor:
    """Return the rows and the columns of the cells that `triu` keeps."""
    return _cells("TriuIndices", row, col, offset, dtype, True)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a view in which two axes give way to a last one along their diagonal."""
    return _core.diagonal(input, offset, dim1, dim2)


def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """Return a copy in which `src` takes the place of a diagonal."""
    result = _core.clone(input)
    _overwrite("diagonal_scatter", _core.diagonal(result, offset, dim1, dim2), src)
    return result


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Put the last axis on a diagonal of two new ones, with zeros elsewhere."""
    *batch, length = require_rank("diag_embed", "input", input, 1, math.inf).shape
    result = _core.full(batch + [length + abs(offset)] * 2, 0, input.dtype, input)
    _core.copy_into(_core.diagonal(result, offset, -2, -1), input)
    return result if (dim1, dim2) == (-2, -1) else result.movedim((-2, -1), (dim1, dim2))


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return a matrix with all the elements on one diagonal."""
    return diag_embed(_core.reshape(input, -1), offset)


def diag(input: Tensor) -> Tensor:
    """Return zeros with the axes of `input` twice over, and `input` where both halves agree."""
    matrix = diagflat(require_rank("Diag", "input", input, 1, math.inf))
    return _core.reshape(matrix, input.shape * 2)


def _matrix_diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Put a vector on a diagonal of a new matrix, or copy that diagonal out of a matrix."""
    if require_rank("diag", "input", input, 1, 2).ndim == 1:
        return diag_embed(input, diagonal)
    return _core.clone(_core.diagonal(input, diagonal, 0, 1))


def block_diag(*inputs: Tensor) -> Tensor:
    """Return a matrix with the inputs along its diagonal, and zeros elsewhere."""
    blocks = [atleast_2d(require_rank("block_diag", "inputs", x, 0, 2)) for x in inputs]
    rows, before, after = [], 0, sum(block.shape[1] for block in blocks)
    for block in blocks:
        after -= block.shape[1]
        rows.append(_core.pad(block, (0, before), (0, after), 0))
        before += block.shape[1]
    return _core.concat(rows, 0) if rows else ones((1, 0))


def _fill_diagonal(input_x: Tensor, fill_value: Operand, wrap: bool = False) -> Tensor:
    """Return a copy with a value on the diagonal. With `wrap`, a tall matrix gets further ones."""
    shape = require_rank("FillDiagonal", "input_x", input_x, 2, math.inf).shape
    if len(shape) > 2 and len(set(shape)) > 1:
        found = f"more than two axes must have one size, but got {shape}"
        raise ValueError(check.rule("FillDiagonal", found))
    result = _core.clone(_core.reshape(input_x, -1))
    step = sum(shape[1] ** power for power in range(len(shape)))
    result[: None if wrap else shape[1] ** len(shape) : step] = fill_value
    return _core.reshape(result, shape)


def _band(op: str, k: Ints) -> tuple[int, int]:
    bounds = _ints(k)
    if len(bounds) not in (1, 2) or bounds[0] > bounds[-1]:
        rule = f"'k' must be one offset or two in order, but got {bounds}"
        raise ValueError(check.rule(op, rule))
    return bounds[0], bounds[-1]


def _packed_shape(op: str, x: Tensor, low: int, high: int) -> tuple[int, ...]:
    """Return the shape that holds the diagonals of `x` from `high` down to `low`."""
    *batch, rows, columns = require_rank(op, "x", x, 2, math.inf).shape
    if (low != 0 and low <= -rows) or (high != 0 and high >= columns):
        found = f"'k' must lie within a matrix of {rows} by {columns}, but got {low} to {high}"
        raise ValueError(check.rule(op, found))
    longest = min(rows + min(high, 0), columns - max(low, 0))
    return (*batch, longest) if low == high else (*batch, high - low + 1, longest)


def _paired_diagonals(
    op: str, x: Tensor, packed: Tensor, low: int, high: int, align: str
) -> Iterator[Pair]:
    """Yield each diagonal of `x` and its place in `packed`, both as views."""
    above, below = check.one_of(op, "align", align, get_args(_Align)).split("_")
    shape = _packed_shape(op, x, low, high)
    if check.typed(op, "diagonal", packed, Tensor).shape != shape:
        found = f"the diagonals must have shape {shape}, but got {packed.shape}"
        raise ValueError(check.rule(op, found))
    for offset in range(low, high + 1):
        line = _core.diagonal(x, offset, -2, -1)
        row = packed if low == high else packed[..., high - offset, :]
        length = line.shape[-1]
        to_right = (above if offset > 0 else below) == "RIGHT"
        yield line, _core.narrow(row, -1, (shape[-1] - length) * to_right, length)


def matrix_set_diag(
    x: Tensor, diagonal: Tensor, k: Ints = 0, align: _Align = "RIGHT_LEFT"
) -> Tensor:
    """Return a copy with new diagonals: number `k`, or the band between two offsets."""
    op, result = "MatrixSetDiagV3", _core.clone(x)
    for line, values in _paired_diagonals(op, result, diagonal, *_band(op, k), align):
        _core.copy_into(line, values)
    return result


def matrix_diag_part(
    x: Tensor, k: Ints = 0, padding_value: Operand = 0, align: _Align = "RIGHT_LEFT"
) -> Tensor:
    """Return diagonal `k`, or those between two offsets, highest first and padded to one length."""
    op = "MatrixDiagPartV3"
    band = _band(op, k)
    result = _core.full(_packed_shape(op, x, *band), padding_value, x.dtype, x)
    for line, place in _paired_diagonals(op, x, result, *band, align):
        _core.copy_into(place, line)
    return result


def matrix_diag(
    x: Tensor,
    k: Ints = 0,
    num_rows: Ints = -1,
    num_cols: Ints = -1,
    padding_value: Operand = 0,
    align: _Align = "RIGHT_LEFT",
) -> Tensor:
    """Return matrices with `x` as diagonal `k`, or as a band. Size -1 is the least that fits."""
    op = "MatrixDiagV3"
    low, high = _band(op, k)
    own_axes = 1 if low == high else 2
    length = require_rank(op, "x", x, own_axes, math.inf).shape[-1]
    given = [_count(op, "the size", size, -1) for size in (num_rows, num_cols)]
    least = [length - min(high, 0), length + max(low, 0)]
    if given == [-1, -1]:
        given = [max(least)] * 2
    size = [fitting if n == -1 else n for n, fitting in zip(given, least, strict=True)]
    background = x.new_full((*x.shape[:-own_axes], *size), padding_value)
    return matrix_set_diag(background, x, (low, high), align)


@_primitive
def DiagPart(input_x: Tensor) -> Tensor:
    """Return the elements whose two halves of coordinates agree. The inverse of `Diag`."""
    half = require_rank("DiagPart", "input_x", input_x, 2, math.inf).shape[: input_x.ndim // 2]
    if input_x.shape != half * 2:
        found = f"the shape must consist of two equal halves, but got {input_x.shape}"
        raise ValueError(check.rule("DiagPart", found))
    matrix = _core.flatten(_core.flatten(input_x, 0, len(half) - 1), 1, -1)
    return _core.reshape(_matrix_diag(matrix), half)


@_primitive
def FillDiagonal(input_x: Tensor, *, fill_value: float, wrap: bool = False) -> Tensor:
    """Return a copy with a value on the diagonal. With `wrap`, a tall matrix gets further ones."""
    return _fill_diagonal(input_x, fill_value, wrap)


@_primitive
def Tril(x: Tensor, *, diagonal: int = 0) -> Tensor:
    """Zero what lies above a diagonal of the last two axes."""
    return tril(x, diagonal)


@_primitive
def TrilIndices(*, row: int, col: int, offset: int = 0, dtype: DTypeLike = mstype.int32) -> Tensor:
    """Return the rows and the columns of the cells that `Tril` keeps."""
    return tril_indices(row, col, offset, dtype=dtype)


@_primitive
def TriuIndices(*, row: int, col: int, offset: int = 0, dtype: DTypeLike = mstype.int32) -> Tensor:
    """Return the rows and the columns of the cells that `Triu` keeps."""
    return triu_indices(row, col, offset, dtype=dtype)


Diag = _primitive(diag, "Diag")
MatrixDiagV3 = _primitive(matrix_diag, "MatrixDiagV3", attributes_from="align")
MatrixDiagPartV3 = _primitive(matrix_diag_part, "MatrixDiagPartV3", attributes_from="align")
MatrixSetDiagV3 = _primitive(matrix_set_diag, "MatrixSetDiagV3", attributes_from="align")
MatrixBandPart = _primitive(matrix_band_part, "MatrixBandPart")
Triu = _primitive(triu, "Triu", attributes_from="diagonal")
Diagonal = _primitive(diagonal, "Diagonal", attributes_from="offset")


class _Methods(TensorMethods):
    def diag(self: Tensor, diagonal: int | None = None) -> Tensor:
        """The same as `ops.diag` or, given `diagonal`, as `mint.diag`."""
        return diag(self) if diagonal is None else _matrix_diag(self, diagonal)

    def diagonal(self: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """Return a view in which two axes give way to a last one along their diagonal."""
        return _core.diagonal(self, offset, axis1, axis2)

    diagflat = diagflat
    diagonal_scatter = diagonal_scatter
    fill_diagonal = _fill_diagonal
    tril = tril
    triu = triu

    def fill_diagonal_(self: Tensor, fill_value: Operand, wrap: bool = False) -> Tensor:
        """The same as `fill_diagonal`, in place."""
        if self.ndim != 2 or wrap:
            return self.copy_(_fill_diagonal(self, fill_value, wrap))
        _core.copy_into(_core.diagonal(self, 0, 0, 1), fill_value)
        return self
