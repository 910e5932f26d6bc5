"""Distributions that are worked out, in float64, from uniform and normal noise."""

import math
from collections.abc import Callable, Iterator

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import autocast, own_precision
from sporeling.common._types import DeviceLike, DTypeLike, Ints, Operand
from sporeling.common.generator import Generator
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import FLOATS, floating, holding, positions
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.random._random import _shape
from sporeling.ops.random._seeds import (
    _count_calls,
    _generator_stream,
    _operator_stream,
    _Stream,
    _stream,
    _substreams,
)
from sporeling.ops.shapes._shapes import _ints

_Streams = Iterator[_Stream]
# Hörmann's rejection method for Poisson counts holds from this rate on.
_HIGH_RATE = 10


def _unit(shape: Ints, stream: _Stream, device: DeviceLike = None) -> Tensor:
    """Return float64 values that are uniform strictly between 0 and 1."""
    return _core.random("uniform", shape, 2.0**-54, 1, mstype.float64, stream, device)


@autocast(None)
def _parameter(op: str, name: str, value: Operand, shape: Ints) -> Tensor:
    """Return a parameter that must not be negative as a float64 constant broadcast to `shape`."""
    wide = _core.stop_gradient(to_tensor(value, mstype.float64))
    if not _core.all((wide >= 0) & (wide < math.inf), None, False):
        raise ValueError(check.rule(op, f"'{name}' must be finite and at least 0, but got {value}"))
    return _core.broadcast_to(wide, _core.broadcast_shapes(op, shape, wide.shape))


def _accepted(parameters: Tensor, attempt: Callable[[Tensor], tuple[Tensor, Tensor]]) -> Tensor:
    """Draw for each parameter until `attempt`, which gives (values, accepted), accepts."""
    flat = _core.reshape(parameters, -1)
    result, pending = _core.full_like(flat, 0), positions(flat.size, flat)
    while pending.size:
        result[pending], accepted = attempt(flat[pending])
        pending = pending[~accepted]
    return _core.reshape(result, parameters.shape)


@autocast(None)
def _gamma(alpha: Tensor, stream: _Stream) -> Tensor:
    """Marsaglia and Tsang's method for `alpha + 1`, scaled down to `alpha`."""
    streams = _substreams(stream)

    def attempt(d: Tensor) -> tuple[Tensor, Tensor]:
        x = _core.random("normal", d.shape, 0, 1, d.dtype, next(streams), d)
        v = (1 + x / _core.sqrt(9 * d)) ** 3
        bound = x * x / 2 + d * (1 - v + _core.log(v))
        return d * v, _core.log(_unit(d.shape, next(streams), d)) < bound

    draws = _accepted(alpha + 2 / 3, attempt)
    return draws * _unit(alpha.shape, next(streams), alpha) ** (1 / alpha)


def _log_factorial(k: Tensor) -> Tensor:
    """Stirling's series, taken three steps further up, where it is good to 1e-6."""
    z = k + 4
    tail = (1 - 1 / (30 * z * z)) / (12 * z)
    series = (z - 0.5) * _core.log(z) - z + math.log(math.tau) / 2 + tail
    return series - _core.log((k + 1) * (k + 2) * (k + 3))


def _poisson_by_rejection(rates: Tensor, streams: _Streams) -> Tensor:
    def attempt(rate: Tensor) -> tuple[Tensor, Tensor]:
        u, v = (_unit(rate.shape, next(streams), rate) for _ in range(2))
        b = 0.931 + 2.53 * _core.sqrt(rate)
        a, margin = 0.02483 * b - 0.059, 0.5 - abs(u - 0.5)
        k = _core.floor((2 * a / margin + b) * (u - 0.5) + rate + 0.43)
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
        below = _core.log(height) <= k * _core.log(rate) - rate - _log_factorial(k)
        surely = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        return k, surely | (below & (k >= 0))

    return _accepted(rates, attempt)


def _poisson_by_inversion(rate: Tensor, stream: _Stream) -> Tensor:
    count, mass = _core.full_like(rate, 0), _core.exp(-rate)
    rest = _unit(rate.shape, stream, rate) - mass
    # Below _HIGH_RATE, a count past 50 is less likely than float64 can tell.
    for k in range(1, 50):
        if not _core.any(beyond := rest > 0, None, False):
            break
        mass = mass * rate / k
        count, rest = count + beyond, rest - mass
    return count


@autocast(None)
def _poisson(rate: Tensor, stream: _Stream) -> Tensor:
    streams, flat = _substreams(stream), _core.reshape(rate, -1)
    high = flat >= _HIGH_RATE
    counts = _poisson_by_inversion(_core.where(high, 0, flat), next(streams))
    counts[high] = _poisson_by_rejection(flat[high], streams)
    return _core.reshape(counts, rate.shape)


def _per_parameter(op: str, name: str, shape: Ints, value: Tensor) -> Tensor:
    """Return `value` repeated so that each of its elements gets samples of `shape`."""
    own = check.typed(op, name, value, Tensor).shape
    if isinstance(shape := _shape(op, shape), Tensor) and shape.ndim != 1:
        raise ValueError(check.rule(op, f"'shape' must be a vector, but got {shape.shape}"))
    return _parameter(op, name, value, [*_ints(shape), *own])


@autocast(None)
def _scaled_gamma(shape: Ints, alpha: Operand, beta: Operand, stream: _Stream) -> Tensor:
    scale = _parameter("Gamma", "beta", beta, _shape("Gamma", shape))
    draws = _gamma(_parameter("Gamma", "alpha", alpha, scale.shape), stream)
    return _core.cast(draws * scale, mstype.float32)


def gamma(shape: Ints, alpha: Operand, beta: Operand, seed: int | None = None) -> Tensor:
    """Return float32 gamma values of concentration `alpha` and scale `beta`, all broadcast."""
    return _scaled_gamma(shape, alpha, beta, _stream("gamma", seed))


def random_gamma(shape: Ints, alpha: Tensor, seed: int | None = None, seed2: int = 0) -> Tensor:
    """Return gamma values of scale 1: samples of `shape`, in front, for each concentration."""
    alphas = _per_parameter("RandomGamma", "alpha", shape, floating("RandomGamma", alpha))
    return _core.cast(_gamma(alphas, _stream("random_gamma", seed, seed2)), alpha.dtype)


def poisson(shape: Ints, mean: Operand, seed: int | None = None) -> Tensor:
    """Return int32 Poisson counts, with `mean` and `shape` broadcast together."""
    rate = _parameter("Poisson", "mean", mean, _shape("Poisson", shape))
    return _core.cast(_poisson(rate, _stream("poisson", seed)), mstype.int32)


def _require_counts(dtype: DTypeLike) -> DTypeLike:
    """Require a dtype that holds any likely count: narrow integers would wrap around."""
    if holding("RandomPoisson", dtype, 0) not in FLOATS | {mstype.int32, mstype.int64}:
        rule = f"'dtype' must be int32, int64 or a floating type, but got {dtype}"
        raise TypeError(check.rule("RandomPoisson", rule))
    return dtype


def random_poisson(
    shape: Ints, rate: Tensor, seed: int | None = None, dtype: DTypeLike = mstype.float32
) -> Tensor:
    """Return Poisson counts: samples of `shape`, in front, for each rate."""
    rates = _per_parameter("RandomPoisson", "rate", shape, rate)
    return _core.cast(_poisson(rates, _stream("random_poisson", seed)), _require_counts(dtype))


@autocast(None)
def standard_laplace(shape: Ints, seed: int | None = None, seed2: int = 0) -> Tensor:
    """Return float32 values with the density exp(-|x|) / 2."""
    stream = _stream("standard_laplace", seed, seed2)
    u = _unit(_shape("StandardLaplace", shape), stream)
    return _core.cast(_core.where(u < 0.5, _core.log(2 * u), -_core.log(2 - 2 * u)), mstype.float32)


def laplace(shape: Ints, mean: Operand, lambda_param: Operand, seed: int | None = None) -> Tensor:
    """Return standard Laplace values of `shape`, times `lambda_param`, plus `mean`."""
    return standard_laplace(shape, seed) * lambda_param + mean


@autocast(None)
def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Overwrite with exponential values of the rate `lambd`, and return the tensor."""
    u = _unit(floating("exponential_", input).shape, _generator_stream(generator), input)
    return input.copy_(_core.log(u) / -check.positive("exponential_", "lambd", lambd))


@_primitive(check=_count_calls)
def Gamma(shape: Ints, alpha: Operand, beta: Operand, *, seed: int = 0, seed2: int = 0) -> Tensor:
    """Return float32 gamma values of concentration `alpha` and scale `beta`, all broadcast."""
    return _scaled_gamma(shape, alpha, beta, _operator_stream(seed, seed2))


@_primitive(check=_count_calls)
def RandomGamma(shape: Ints, alpha: Tensor, *, seed: int = 0, seed2: int = 0) -> Tensor:
    """Return gamma values of scale 1: samples of `shape`, in front, for each concentration."""
    return random_gamma(shape, alpha, seed, seed2)


@_primitive(check=_count_calls)
def Poisson(shape: Ints, mean: Operand, *, seed: int = 0, seed2: int = 0) -> Tensor:
    """Return int32 Poisson counts, with `mean` and `shape` broadcast together."""
    rate = _parameter("Poisson", "mean", mean, _shape("Poisson", shape))
    return _core.cast(_poisson(rate, _operator_stream(seed, seed2)), mstype.int32)


def _check_poisson(op: _Described) -> None:
    _require_counts(op.dtype)
    _count_calls(op)


@_primitive(check=_check_poisson)
def RandomPoisson(
    shape: Ints, rate: Tensor, *, seed: int = 0, seed2: int = 0, dtype: DTypeLike = mstype.int64
) -> Tensor:
    """Return Poisson counts: samples of `shape`, in front, for each rate."""
    rates = _per_parameter("RandomPoisson", "rate", shape, rate)
    return _core.cast(_poisson(rates, _operator_stream(seed, seed2)), dtype)


@_primitive(check=_count_calls)
def StandardLaplace(shape: Ints, *, seed: int = 0, seed2: int = 0) -> Tensor:
    """Return float32 values with the density exp(-|x|) / 2."""
    return standard_laplace(shape, seed, seed2)


@_primitive
@own_precision
def Cauchy(*, size: tuple[int, ...], median: float = 0.0, sigma: float = 1.0) -> Tensor:
    """Return float32 values from a Cauchy distribution."""
    standard = _core.tan((_unit(size, None) - 0.5) * math.pi)
    return _core.cast(standard * sigma + median, mstype.float32)


@_primitive
def LogNormalReverse(input: Tensor, *, mean: float = 1.0, std: float = 2.0) -> Tensor:
    """Return a tensor like `input` whose logarithm is normal."""
    return _core.exp(_core.random("normal", input.shape, mean, std, input.dtype, None, input))


class _Methods(TensorMethods):
    def cauchy(self: Tensor, median: float = 0.0, sigma: float = 1.0) -> Tensor:
        """Return a tensor like this one from a Cauchy distribution."""
        return Cauchy(self.shape, median, sigma)().to(self)

    def log_normal(self: Tensor, mean: float = 1.0, std: float = 2.0) -> Tensor:
        """Return a tensor like this one whose logarithm is normal."""
        return LogNormalReverse(mean, std)(self)

    exponential_ = exponential_
