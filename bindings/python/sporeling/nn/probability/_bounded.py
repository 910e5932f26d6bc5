"""Distributions on an interval, or on the positive numbers."""

import math

from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.probability._base import Family, Shape, Value, require, spread, stored
from sporeling.nn.probability._shifted import Normal, gamma_draws
from sporeling.ops.machinery._numeric import promoted, wide
from sporeling.ops.random._random import within

_NORMAL = Normal()


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    return ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b)


class Uniform(Family):
    """Uniform distributions from `low` to `high`. Gradients flow through a sample to both."""

    _kind = "Uniform"
    _parameter_names = ("low", "high")
    low = stored("low")
    high = stored("high")

    def __init__(
        self,
        low: Value = None,
        high: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Uniform",
    ) -> None:
        super().__init__(seed, dtype, name, low, high)
        require(self, _core.less, "'low' must be below 'high'", low, high)

    def _sample(self, shape: Shape, low: Tensor, high: Tensor) -> Tensor:
        draws = low + (wide(high) - low) * self._noise("uniform", shape, low, high)
        return within(draws, low, high, self.dtype)

    def _log_prob(self, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return _core.where((x < low) | (x > high), -math.inf, -_core.log(high - low))

    def _cdf(self, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return _core.clamp((x - low) / (high - low), 0, 1)

    def _mean(self, low: Tensor, high: Tensor) -> Tensor:
        return (low + high) / 2

    def _var(self, low: Tensor, high: Tensor) -> Tensor:
        return _core.square(high - low) / 12

    def _entropy(self, low: Tensor, high: Tensor) -> Tensor:
        return _core.log(high - low)

    def _kl_loss(self, low_b: Tensor, high_b: Tensor, low: Tensor, high: Tensor) -> Tensor:
        is_covered = (low_b <= low) & (high <= high_b)
        return _core.where(is_covered, _core.log((high_b - low_b) / (high - low)), math.inf)


class Exponential(Family):
    """Waiting times between events that come at `rate`.

    >>> print(nn.probability.distribution.Exponential(4.0).mean())
    0.25
    """

    _kind = "Exponential"
    _parameter_names = ("rate",)
    rate = stored("rate")

    def __init__(
        self,
        rate: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Exponential",
    ) -> None:
        super().__init__(seed, dtype, name, rate)
        self._require_positive(rate=rate)

    def _sample(self, shape: Shape, rate: Tensor) -> Tensor:
        return -_core.log(self._shares(shape, rate)) / rate

    def _log_prob(self, x: Tensor, rate: Tensor) -> Tensor:
        return _core.where(x < 0, -math.inf, _core.log(rate) - rate * x)

    def _log_survival(self, x: Tensor, rate: Tensor) -> Tensor:
        return -rate * _core.maximum(x, 0)

    def _mean(self, rate: Tensor) -> Tensor:
        return 1 / rate

    _sd = _mean

    def _mode(self, rate: Tensor) -> Tensor:
        return _core.full_like(rate, 0)

    def _entropy(self, rate: Tensor) -> Tensor:
        return 1 - _core.log(rate)

    def _kl_loss(self, rate_b: Tensor, rate: Tensor) -> Tensor:
        return rate_b / rate - _core.log(rate_b / rate) - 1


class Gamma(Family):
    """Gamma distributions. The mode is NaN unless `concentration` is above 1.

    >>> print(nn.probability.distribution.Gamma(3.0, 2.0).mean())
    1.5
    """

    _kind = "Gamma"
    _parameter_names = ("concentration", "rate")
    concentration = stored("concentration")
    rate = stored("rate")

    def __init__(
        self,
        concentration: Value = None,
        rate: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Gamma",
    ) -> None:
        super().__init__(seed, dtype, name, concentration, rate)
        self._require_positive(concentration=concentration, rate=rate)

    def _sample(self, shape: Shape, a: Tensor, rate: Tensor) -> Tensor:
        return gamma_draws(self, shape, spread(a, rate)) / rate

    def _log_prob(self, x: Tensor, a: Tensor, rate: Tensor) -> Tensor:
        scaled = rate * _core.maximum(x, 0)
        found = ops.xlogy(a - 1, scaled) - scaled + _core.log(rate) - ops.lgamma(a)
        return _core.where(x < 0, -math.inf, found)

    def _cdf(self, x: Tensor, a: Tensor, rate: Tensor) -> Tensor:
        return ops.igamma(a, rate * _core.maximum(x, 0))

    def _survival_function(self, x: Tensor, a: Tensor, rate: Tensor) -> Tensor:
        return ops.igammac(a, rate * _core.maximum(x, 0))

    def _mean(self, a: Tensor, rate: Tensor) -> Tensor:
        return a / rate

    def _var(self, a: Tensor, rate: Tensor) -> Tensor:
        return a / _core.square(rate)

    def _mode(self, a: Tensor, rate: Tensor) -> Tensor:
        return _core.where(a > 1, (a - 1) / rate, math.nan)

    def _entropy(self, a: Tensor, rate: Tensor) -> Tensor:
        return a - _core.log(rate) + ops.lgamma(a) + (1 - a) * ops.digamma(a)

    def _kl_loss(self, b: Tensor, rate_b: Tensor, a: Tensor, rate: Tensor) -> Tensor:
        of_shapes = (a - b) * ops.digamma(a) - ops.lgamma(a) + ops.lgamma(b)
        return of_shapes + b * _core.log(rate / rate_b) + a * (rate_b / rate - 1)


class Beta(Family):
    """Beta distributions on [0, 1]. The mode is NaN unless both concentrations are above 1.

    >>> print(nn.probability.distribution.Beta(3.0, 1.0).mean())
    0.75
    """

    _kind = "Beta"
    _parameter_names = ("concentration1", "concentration0")
    concentration1 = stored("concentration1")
    concentration0 = stored("concentration0")

    def __init__(
        self,
        concentration1: Value = None,
        concentration0: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Beta",
    ) -> None:
        super().__init__(seed, dtype, name, concentration1, concentration0)
        self._require_positive(concentration1=concentration1, concentration0=concentration0)

    def _sample(self, shape: Shape, a: Tensor, b: Tensor) -> Tensor:
        x, y = gamma_draws(self, shape, spread(a, b)), gamma_draws(self, shape, spread(b, a))
        return x / (x + y)

    def _log_prob(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        t = _core.clamp(promoted(x, a)[0], 0, 1)
        found = ops.xlogy(a - 1, t) + ops.xlogy(b - 1, 1 - t) - _log_beta(a, b)
        return _core.where((x < 0) | (x > 1), -math.inf, found)

    def _cdf(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        t = _core.clamp(spread(x, a, b), 0, 1)
        return ops.Betainc()(spread(a, t), spread(b, t), t)

    def _survival_function(self, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return self._cdf(1 - x, b, a)

    def _mean(self, a: Tensor, b: Tensor) -> Tensor:
        return a / (a + b)

    def _var(self, a: Tensor, b: Tensor) -> Tensor:
        return a * b / (_core.square(a + b) * (a + b + 1))

    def _mode(self, a: Tensor, b: Tensor) -> Tensor:
        return _core.where((a > 1) & (b > 1), (a - 1) / (a + b - 2), math.nan)

    def _entropy(self, a: Tensor, b: Tensor) -> Tensor:
        one = _core.full_like(a, 1)
        return -self._kl_loss(one, one, a, b)

    def _kl_loss(self, c: Tensor, d: Tensor, a: Tensor, b: Tensor) -> Tensor:
        both = ops.digamma(a + b)
        of_logs = (a - c) * (ops.digamma(a) - both) + (b - d) * (ops.digamma(b) - both)
        return of_logs + _log_beta(c, d) - _log_beta(a, b)


class LogNormal(Family):
    """The exponentials of normal values with the mean `loc` and the deviation `scale`.

    >>> print(nn.probability.distribution.LogNormal(0.0, 1.0).cdf(Tensor(1.0)))
    0.5
    """

    _kind = "LogNormal"
    _parameter_names = ("loc", "scale")
    loc = stored("loc")
    scale = stored("scale")

    def __init__(
        self,
        loc: Value = None,
        scale: Value = None,
        seed: int | None = 0,
        dtype: mstype.Type = mstype.float32,
        name: str = "LogNormal",
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)
        self._require_positive(scale=scale)

    def _sample(self, shape: Shape, loc: Tensor, scale: Tensor) -> Tensor:
        return _core.exp(loc + scale * self._noise("normal", shape, loc, scale))

    @staticmethod
    def _of_logarithm(name: str, x: Tensor, loc: Tensor, scale: Tensor, below: float) -> Tensor:
        logarithm = _core.log(_core.where(x <= 0, 1, promoted(x, loc)[0]))
        found = getattr(_NORMAL, name)(logarithm, loc, scale)
        return _core.where(x <= 0, below, found - logarithm if name == "log_prob" else found)

    def _log_prob(self, x: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        return self._of_logarithm("log_prob", x, loc, scale, -math.inf)

    def _cdf(self, x: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        return self._of_logarithm("cdf", x, loc, scale, 0)

    def _survival_function(self, x: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        return self._of_logarithm("survival_function", x, loc, scale, 1)

    def _mean(self, loc: Tensor, scale: Tensor) -> Tensor:
        return _core.exp(loc + _core.square(scale) / 2)

    def _var(self, loc: Tensor, scale: Tensor) -> Tensor:
        return _core.expm1(_core.square(scale)) * _core.square(self._mean(loc, scale))

    def _mode(self, loc: Tensor, scale: Tensor) -> Tensor:
        return _core.exp(loc - _core.square(scale))

    def _entropy(self, loc: Tensor, scale: Tensor) -> Tensor:
        return _NORMAL.entropy(loc, scale) + loc

    def _kl_loss(self, *parameters: Tensor) -> Tensor:
        return _NORMAL.kl_loss("Normal", *parameters)
