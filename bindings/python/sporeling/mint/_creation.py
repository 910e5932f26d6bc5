"""New tensors, constant or random."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._types import DeviceLike, MaybeDType, Operand, ShapeLike, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import tensor
from sporeling.ops.random._random import _DType, _integers, _noise, _Source
from sporeling.ops.random._sampling import _draw, _ordering
from sporeling.ops.random._seeds import _generator_stream
from sporeling.ops.shapes._creation import _natural_dtype, _spaced_as
from sporeling.ops.shapes._shapes import _sizes

_Size: TypeAlias = ShapeLike | None


def empty(
    *sizes: ShapeLike,
    size: _Size = None,
    dtype: MaybeDType = None,
    device: DeviceLike = None,
    pin_memory: bool = False,
) -> Tensor:
    """Return an uninitialised tensor, float32 by default."""
    return _core.empty(_sizes(sizes) if size is None else size, dtype or mstype.float32, device)


def empty_like(
    input: Tensor, *, dtype: MaybeDType = None, device: DeviceLike = None, pin_memory: bool = False
) -> Tensor:
    """Return an uninitialised tensor like `input`."""
    return tensor("empty_like", input).new_empty(input.shape, dtype=dtype, device=device)


def zeros(size: ShapeLike, *, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor of zeros, float32 by default."""
    return _core.full(size, 0, dtype or mstype.float32, None)


def ones(size: ShapeLike, *, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor of ones, float32 by default."""
    return _core.full(size, 1, dtype or mstype.float32, None)


def full(size: ShapeLike, fill_value: Operand, *, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor filled with a number, by default in that number's dtype."""
    return ops.full(size, fill_value, dtype=dtype or _natural_dtype(fill_value))


def linspace(start: Operand, end: Operand, steps: int, *, dtype: MaybeDType = None) -> Tensor:
    """Return `steps` evenly spaced numbers from `start` to `end`, float32 by default."""
    return _spaced_as(dtype or mstype.float32, start, end, steps)


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> Tensors:
    """Return coordinate grids for the vectors. With 'xy', the first two axes are swapped."""
    return ops.meshgrid(*tensors, indexing=indexing or "ij")


def rand(
    *size: ShapeLike, generator: _Source = None, dtype: _DType = None, device: DeviceLike = None
) -> Tensor:
    """Return floats that are uniform in [0, 1)."""
    return _noise("rand", "uniform", _sizes(size), dtype, _generator_stream(generator), device)


def randn(
    *size: ShapeLike, generator: _Source = None, dtype: _DType = None, device: DeviceLike = None
) -> Tensor:
    """Return floats from the standard normal distribution."""
    return _noise("randn", "normal", _sizes(size), dtype, _generator_stream(generator), device)


def rand_like(input: Tensor, *, dtype: _DType = None, device: DeviceLike = None) -> Tensor:
    """Return a tensor like `input` that is uniform in [0, 1)."""
    return _core.to_device(ops.rand_like(input, dtype=dtype), device or input)


def randn_like(input: Tensor, *, dtype: _DType = None, device: DeviceLike = None) -> Tensor:
    """Return a tensor like `input` from the standard normal distribution."""
    dtype = dtype or tensor("randn_like", input).dtype
    return _core.to_device(ops.randn_like(input, dtype=dtype), device or input)


def _bounds(op: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(args) not in (1, 2):
        raise TypeError(check.rule(op, f"the bounds are `[low,] high`, but got {args}"))
    return (0, *args)[-2:]


def randint(
    *args: ShapeLike, generator: _Source = None, dtype: _DType = None, device: DeviceLike = None
) -> Tensor:
    """Given `([low,] high, size)`, return whole numbers that are uniform in [low, high)."""
    low, high = _bounds("randint", args[:-1])
    return _integers("randint", low, high, args[-1], dtype, _generator_stream(generator), device)


def randint_like(*args: ShapeLike, dtype: _DType = None, device: DeviceLike = None) -> Tensor:
    """Given `(input, [low,] high)`, return whole numbers like `input` in [low, high)."""
    (low, high), like = _bounds("randint_like", args[1:]), tensor("randint_like", args[0])
    dtype, device = dtype or like.dtype, device or like
    return _integers("randint_like", low, high, like.shape, dtype, None, device)


def randperm(n: int, *, generator: _Source = None, dtype: mstype.Type = mstype.int64) -> Tensor:
    """Return the numbers below `n` in a random order."""
    return _ordering(n, dtype, _generator_stream(generator))


def normal(
    mean: Operand = 0.0, std: Operand = 1.0, size: _Size = None, generator: _Source = None
) -> Tensor:
    """Return independent normal values, in the shape `size` or in that of the parameters."""
    stream = _generator_stream(generator)
    given = [x for x in (mean, std) if isinstance(x, Tensor)]
    if not given:
        return _core.random("normal", size, mean, std, mstype.float32, stream, None)
    shape = _core.broadcast_shapes("normal", given[0].shape, given[-1].shape)
    if not _core.all(_core.tensor_like(std, given[-1]) >= 0, None, False):
        raise ValueError(check.rule("normal", f"'std' must not be negative, but got {std}"))
    return _noise("normal", "normal", shape, given[0].dtype, stream, given[0]) * std + mean


def bernoulli(input: Tensor, *, generator: _Source = None) -> Tensor:
    """Return ones and zeros, with `input` as the probabilities of a one."""
    return tensor("bernoulli", input).bernoulli(generator=generator)


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: _Source = None
) -> Tensor:
    """Return `num_samples` positions per row, each as likely as its weight."""
    return _draw("multinomial", input, num_samples, replacement, _generator_stream(generator))
