"""Reshaping, joining, indexing and sorting."""

from collections.abc import Sequence
from typing import Any

from sporeling import _core, ops
from sporeling.common._types import Axes, Ints, Operand, ShapeLike, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import tensor


def clone(input: Tensor) -> Tensor:
    """Return the values in new memory."""
    return _core.clone(input)


def item(input: Tensor) -> Any:
    """Return the only element as a Python number."""
    return _core.item(input)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`."""
    return _core.flatten(input, start_dim, end_dim)


def squeeze(input: Tensor, dim: Axes = None) -> Tensor:
    """Drop those of the given axes, or of all, that have size 1."""
    return ops.squeeze(input, dim)


def permute(input: Tensor, dims: ShapeLike) -> Tensor:
    """Return the axes in the order `dims`."""
    return _core.permute(input, dims)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    return _core.concat(tensors, dim)


concat = cat


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return _core.stack(tensors, dim)


def split(tensor: Tensor, split_size_or_sections: Ints, dim: int = 0) -> Tensors:
    """Cut an axis into pieces of one size, the last perhaps smaller, or of the listed sizes."""
    return ops.split(tensor, split_size_or_sections, dim)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> Tensors:
    """Cut an axis into at most `chunks` pieces of one size, the last perhaps smaller."""
    return ops.chunk(input, chunks, dim)


def repeat_interleave(
    input: Tensor, repeats: Ints, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each slice along `dim`, or each element, a number of times or its own number."""
    x = tensor("repeat_interleave", input)
    return x.repeat_interleave(repeats, dim, output_size=output_size)


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return a view of `length` positions along `dim`, from `start` on."""
    return _core.narrow(input, dim, start, length)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return a view of position `index` along `dim`, without that axis."""
    return _core.select(input, dim, index)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick the slices along `dim` that `index` lists."""
    return ops.index_select(input, dim, ops.atleast_1d(index))


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    """Return a copy with `alpha * source` added to the slices `index` along `dim`."""
    return _core.clone(input).index_add_(dim, index, source, alpha=alpha)


def scatter(input: Tensor, dim: int, index: Tensor, src: Operand) -> Tensor:
    """Return a copy with `src` at the elements that `index` names along `dim`."""
    return ops.scatter(input, dim, index, src)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Return a copy with `src` added to the elements that `index` names along `dim`."""
    return _core.clone(input).scatter_add_(dim, index, src)


def sort(
    input: Tensor, *, dim: int = -1, descending: bool = False, stable: bool = False
) -> Tensors:
    """Return the values in order along `dim`, and their positions. The order is always stable."""
    return _core.sort(input, dim, descending)


def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """Return the positions that put the values in order along `dim`, always stably."""
    return _core.sort(input, dim, descending)[1]


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Tensors:
    """Return the `k` largest or smallest values along `dim` in order, and their positions."""
    return _core.topk(input, k, dim, largest)
