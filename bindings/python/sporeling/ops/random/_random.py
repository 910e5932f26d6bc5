"""Uniform, normal and Bernoulli noise. `_seeds` says what a seed does."""

from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._bounds import within
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import DeviceLike, Ints, MaybeDType, Operand, Scalar
from sporeling.common.generator import Generator
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import LIMITS, finite_range, floating, tensor
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.random._seeds import (
    _count_calls,
    _fixed_stream,
    _generator_stream,
    _operator_stream,
    _Stream,
    _stream,
    _substreams,
)
from sporeling.ops.shapes._shapes import _ints, _sizes

_DType = mstype.Type | None
_Source = Generator | None
_Kind = Literal["uniform", "normal"]


def _shape(op: str, shape: Ints) -> Ints:
    return check.typed(op, "shape", shape, tuple, list, Tensor)


def _noise(
    op: str, kind: _Kind, shape: Ints, dtype: _DType, stream: _Stream, device: DeviceLike = None
) -> Tensor:
    """Return standard 'uniform' or 'normal' floats, float32 by default."""
    if dtype is not None and dtype not in mstype.float_type:
        raise ValueError(check.rule(op, f"'dtype' must be a floating type, but got {dtype}"))
    return _core.random(kind, shape, 0, 1, dtype or mstype.float32, stream, device)


def _integers(
    op: str,
    low: Scalar,
    high: Scalar,
    shape: Ints,
    dtype: _DType,
    stream: _Stream,
    device: DeviceLike = None,
) -> Tensor:
    """Return whole numbers from `low` up to but without `high`, int64 by default."""
    (low,), (high,) = _ints(low), _ints(high)
    dtype = mstype.pytype_to_dtype(dtype or mstype.int64)
    least, most = finite_range(dtype)
    if low < least or high - 1 > most:
        raise ValueError(check.rule(op, f"the range must fit in {dtype}, but got [{low}, {high})"))
    draws = _core.random("integers", shape, low, high, mstype.int64, stream, device)
    return within(draws, low, high, dtype) if dtype in LIMITS else _core.cast(draws, dtype)


@own_precision
def _coins(like: Tensor, p: Scalar, stream: _Stream) -> Tensor:
    """Return a tensor like `like` with ones, each with probability `p`, and zeros."""
    if not isinstance(p, Tensor):
        heads = _core.random("bernoulli", like.shape, p, 0, mstype.bool_, stream, like)
    elif _core.all((p >= 0) & (p <= 1), None, False):
        draws = _core.random("uniform", like.shape, 0, 1, mstype.float32, stream, like)
        heads = draws < _core.broadcast_to(p, like.shape)
    else:
        raise ValueError(check.rule("Bernoulli", f"probabilities must be in [0, 1], but got {p}"))
    return _core.cast(heads, like.dtype)


def rand(*size: Ints, dtype: _DType = None, seed: int | None = None) -> Tensor:
    """Return floats that are uniform in [0, 1).

    The sizes come one by one or in a tuple, and `dtype` is float32 by default. `ms.set_seed` makes
    the draws repeatable. A nonzero `seed` selects a sequence of its own, which moves on with each
    call.

    >>> x = ops.rand(2, 3)
    >>> x.shape, bool(((x >= 0) & (x < 1)).all())
    ((2, 3), True)
    """
    return _noise("rand", "uniform", _sizes(size), dtype, _stream("rand", seed))


def randn(*size: Ints, dtype: _DType = None, seed: int | None = None) -> Tensor:
    """Return floats from the standard normal distribution.

    The sizes, `dtype` and `seed` are as for `rand`.

    >>> x = ops.randn(100, 100)
    >>> x.shape, round(x.mean().item()), round(x.std().item())
    ((100, 100), 0, 1)
    """
    return _noise("randn", "normal", _sizes(size), dtype, _stream("randn", seed))


def rand_like(input: Tensor, seed: int | None = None, *, dtype: _DType = None) -> Tensor:
    """Return a tensor like `input` that is uniform in [0, 1)."""
    shape, stream = tensor("rand_like", input).shape, _stream("rand_like", seed)
    return _noise("rand_like", "uniform", shape, dtype or input.dtype, stream, input)


def randn_like(input: Tensor, seed: int | None = None, *, dtype: _DType = None) -> Tensor:
    """Return standard normal floats in the shape of `input`, float32 by default."""
    shape, stream = tensor("randn_like", input).shape, _stream("randn_like", seed)
    return _noise("randn_like", "normal", shape, dtype, stream, input)


def randint(
    low: int, high: int, size: Ints, seed: int | None = None, *, dtype: _DType = None
) -> Tensor:
    """Return integers that are uniform in [low, high), int64 by default."""
    check.one_of("randint", "dtype", dtype, (None, *mstype.int_type, *mstype.uint_type))
    return _integers("randint", low, high, size, dtype, _stream("randint", seed))


def randint_like(
    input: Tensor, low: int, high: int, seed: int | None = None, *, dtype: _DType = None
) -> Tensor:
    """Return integers like `input` that are uniform in [low, high)."""
    shape = tensor("randint_like", input).shape
    return _core.to_device(randint(low, high, shape, seed, dtype=dtype or input.dtype), input)


def standard_normal(shape: Ints, seed: int | None = None, seed2: int = 0) -> Tensor:
    """Return float32 values from the standard normal distribution."""
    op = "StandardNormal"
    return _noise(op, "normal", _shape(op, shape), None, _stream(op, seed, seed2))


def normal(shape: Ints, mean: Operand, stddev: Operand, seed: int | None = None) -> Tensor:
    """Return standard normal values of `shape`, times `stddev`, plus `mean`."""
    return standard_normal(shape, seed) * stddev + mean


@own_precision
def uniform(
    shape: Ints,
    minval: Scalar,
    maxval: Scalar,
    seed: int | None = None,
    dtype: mstype.Type = mstype.float32,
) -> Tensor:
    """Return floats or integers that are uniform in [minval, maxval)."""
    shape, stream = _shape("uniform", shape), _stream("uniform", seed)
    if dtype in mstype.int_type:
        return _integers("uniform", minval, maxval, shape, dtype, stream)
    if dtype not in mstype.float_type:
        raise TypeError(check.rule("uniform", f"'dtype' must be a signed type, but got {dtype}"))
    draws = _noise("uniform", "uniform", shape, dtype if dtype.itemsize > 2 else None, stream)
    ends = minval, maxval
    low, high = (_core.tensor_like(x, draws) if isinstance(x, Tensor) else x for x in ends)
    return within(draws * (high - low) + low, minval, maxval, dtype)


@check.renamed(x="input")
def bernoulli(input: Tensor, p: Scalar = 0.5, seed: int | None = None) -> Tensor:
    """Return a tensor like `input` with ones, each with probability `p`, and zeros."""
    stream = None if seed is None else _fixed_stream(check.integer("Bernoulli", "seed", seed, -1))
    return _coins(tensor("Bernoulli", input), p, stream)


def bernoulli_(input: Tensor, p: Scalar = 0.5, *, generator: _Source = None) -> Tensor:
    """Overwrite with ones, each with probability `p`, and zeros. Return the tensor."""
    return tensor("bernoulli_", input).copy_(_coins(input, p, _generator_stream(generator)))


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: _Source = None) -> Tensor:
    """Overwrite with values from a normal distribution, and return the tensor."""
    shape, stream = tensor("normal_", input).shape, _generator_stream(generator)
    return input.copy_(_core.random("normal", shape, mean, std, input.dtype, stream, input))


def _uniform_like(
    x: Tensor, from_: float = 0.0, to: float = 1.0, generator: _Source = None
) -> Tensor:
    """Return a tensor like this one that is uniform in [from_, to)."""
    return _core.random("uniform", x.shape, from_, to, x.dtype, _generator_stream(generator), x)


def uniform_(
    input: Tensor, from_: float = 0, to: float = 1, *, generator: _Source = None
) -> Tensor:
    """Overwrite with values that are uniform in [from_, to), and return the tensor."""
    return tensor("uniform_", input).copy_(_uniform_like(input, from_, to, generator))


def random_(
    input: Tensor, from_: int = 0, to: int | None = None, *, generator: _Source = None
) -> Tensor:
    """Overwrite with whole numbers in [from_, to), by default as high as the dtype is exact."""
    dtype, stream = tensor("random_", input).dtype, _generator_stream(generator)
    if to is None:
        exact = int(2 / LIMITS[dtype][0]) if dtype in LIMITS else finite_range(dtype)[1]
        to = min(exact + 1, 2**63 - 1)
    return input.copy_(_integers("random_", from_, to, input.shape, dtype, stream, input))


@_primitive(check=_count_calls)
def StandardNormal(shape: Ints, *, seed: int = 0, seed2: int = 0) -> Tensor:
    """Return float32 values from the standard normal distribution.

    `shape` is a tuple, a list or a tensor. With both seeds 0, the draws follow `ms.set_seed`.
    Otherwise the operator has a sequence of its own, which is the same in every run and moves on
    with each call.

    >>> first, second = ops.StandardNormal(seed=7), ops.StandardNormal(seed=7)
    >>> first((2, 3)).tolist() == second((2, 3)).tolist()
    True
    """
    op = "StandardNormal"
    return _noise(op, "normal", _shape(op, shape), None, _operator_stream(seed, seed2))


@_primitive(check=_count_calls)
def UniformReal(shape: Ints, *, seed: int = 0, seed2: int = 0) -> Tensor:
    """Return float32 values that are uniform in [0, 1).

    `shape` and the seeds are as for `StandardNormal`.

    >>> x = ops.UniformReal()((2, 3))
    >>> x.shape, bool(((x >= 0) & (x < 1)).all())
    ((2, 3), True)
    """
    op = "UniformReal"
    return _noise(op, "uniform", _shape(op, shape), None, _operator_stream(seed, seed2))


@_primitive(check=_count_calls)
def UniformInt(
    shape: Ints, minval: Scalar, maxval: Scalar, *, seed: int = 0, seed2: int = 0
) -> Tensor:
    """Return int32 values that are uniform in [minval, maxval)."""
    op, stream = "UniformInt", _operator_stream(seed, seed2)
    return _integers(op, minval, maxval, _shape(op, shape), mstype.int32, stream)


@_primitive(check=_count_calls)
def TruncatedNormal(
    shape: Ints, *, dtype: MaybeDType = mstype.float32, seed: int = 0, seed2: int = 0
) -> Tensor:
    """Return standard normal values that lie within two deviations."""
    stream = _operator_stream(seed, seed2)
    return _core.random("truncated_normal", shape, -2, 2, dtype, stream, None)


@_primitive(check=_count_calls)
@own_precision
def ParameterizedTruncatedNormal(
    shape: Ints,
    mean: Operand,
    stdevs: Operand,
    min: Operand,
    max: Operand,
    *,
    seed: int = 0,
    seed2: int = 0,
) -> Tensor:
    """Return normal values within [min, max]. Each parameter is one number, or one per sample."""
    op, sizes = "ParameterizedTruncatedNormal", _ints(shape)
    given = [to_tensor(x, mstype.float64).reshape(-1) for x in (mean, stdevs, min, max)]
    dtype = floating(op, to_tensor(mean)).dtype
    shared = all(x.size == 1 for x in given)
    columns = [_core.broadcast_to(x, 1 if shared else sizes[0]).tolist() for x in given]
    streams, samples = _substreams(_operator_stream(seed, seed2)), []
    for centre, deviation, low, high in zip(*columns, strict=True):
        a, b = ((bound - centre) / check.positive(op, "stdevs", deviation) for bound in (low, high))
        part = sizes if shared else [1, *sizes[1:]]
        draws = _core.random("truncated_normal", part, a, b, mstype.float64, next(streams), None)
        samples.append(within(draws * deviation + centre, low, high, dtype, closed=True))
    return _core.concat(samples, 0)


@_primitive
def Bernoulli(x: Tensor, p: Scalar, *, seed: int = -1, offset: int = 0) -> Tensor:
    """Return a tensor like `x` with ones, each with probability `p`, and zeros."""
    return _coins(tensor("Bernoulli", x), p, _fixed_stream(seed, offset))


@_primitive(check=lambda op: check.number(op, "minval", op.minval, high=op.maxval))
def Uniform(
    x: Tensor, *, minval: float = 0.0, maxval: float = 1.0, seed: int = 0, offset: int = 0
) -> Tensor:
    """Return a tensor like `x` that is uniform in [minval, maxval). A positive seed fixes it."""
    shape, stream = floating("Uniform", x).shape, _fixed_stream(seed, offset)
    return _core.random("uniform", shape, minval, maxval, x.dtype, stream, x)


def _check_whole(op: _Described) -> None:
    if op.dtype not in (*mstype.int_type, *mstype.uint_type):
        raise TypeError(check.rule(op, f"'dtype' must be an integer type, but got {op.dtype}"))


@_primitive(check=_check_whole)
def NonDeterministicInts(shape: Ints, *, dtype: mstype.Type = mstype.int64) -> Tensor:
    """Return integers from the whole range of `dtype`."""
    low, high = finite_range(mstype.int64)
    return _core.cast(_integers("NonDeterministicInts", low, high, shape, None, None), dtype)


class _Methods(TensorMethods):
    def bernoulli(
        self: Tensor, p: Scalar | None = None, seed: int | None = None, *, generator: _Source = None
    ) -> Tensor:
        """Return ones and zeros. The probability of a one is `p`, or else this tensor's element."""
        if generator is None:
            return bernoulli(self, self if p is None else p, seed)
        return _coins(self, self if p is None else p, _generator_stream(generator))

    bernoulli_ = bernoulli_
    normal_ = normal_
    random_ = random_
    uniform = _uniform_like
    uniform_ = uniform_
