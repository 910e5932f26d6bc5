"""The normal, uniform, Bernoulli and categorical distributions."""

import math

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.probability._base import DistributionBase, Value, spread
from sporeling.ops.machinery._numeric import positions, wide
from sporeling.ops.random._random import within
from sporeling.ops.random._sampling import _draw
from sporeling.ops.random._seeds import _stream

__all__ = ["Bernoulli", "Categorical", "Normal", "Uniform"]

_LOG_ROOT_TAU = math.log(math.tau) / 2
_REAL_TYPES = (*mstype.int_type, *mstype.uint_type, *mstype.float_type)


def _divergences(p: Tensor, q: Tensor) -> Tensor:
    return ops.xlogy(p, p) - ops.xlogy(p, q)


class Normal(DistributionBase):
    """Normal distributions. Gradients flow through a sample to `mean` and `sd`."""

    _kind = "Normal"
    _parameter_names = ("mean", "sd")

    def __init__(
        self,
        mean: Value = None,
        sd: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Normal",
    ) -> None:
        super().__init__(seed, dtype, name, mean, sd)
        self._require(lambda sd: sd > 0, "'sd' must be positive", sd)

    def _sample(self, shape: tuple[int, ...], mean: Tensor, sd: Tensor) -> Tensor:
        return mean + sd * self._noise("normal", shape, mean, sd)

    def _log_prob(self, x: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        return _core.square((x - mean) / sd) / -2 - _core.log(sd) - _LOG_ROOT_TAU

    def _cdf(self, x: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        return ops.erfc((mean - x) / (sd * math.sqrt(2))) / 2

    def _survival_function(self, value: Tensor, *parameters: Tensor) -> Tensor:
        # By symmetry, since `1 - cdf` would lose the tail.
        mean, sd = parameters
        return self._cdf(mean, value, sd)

    def _mean(self, mean: Tensor, sd: Tensor) -> Tensor:
        return spread(mean, sd)

    _mode = _mean

    def _var(self, mean: Tensor, sd: Tensor) -> Tensor:
        return spread(_core.square(sd), mean)

    def _entropy(self, mean: Tensor, sd: Tensor) -> Tensor:
        return spread(_core.log(sd) + (_LOG_ROOT_TAU + 0.5), mean)

    def _kl_loss(self, mean_b: Tensor, sd_b: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        ratio, gap = sd / sd_b, (mean - mean_b) / sd_b
        return (_core.square(ratio) + _core.square(gap) - 1) / 2 - _core.log(ratio)


class Uniform(DistributionBase):
    """Uniform distributions from `low` to `high`. Gradients flow through a sample to both."""

    _kind = "Uniform"
    _parameter_names = ("low", "high")
    low = property(lambda self: self._low_value, doc="The lower end, if it was given.")
    high = property(lambda self: self._high_value, doc="The upper end, if it was given.")

    def __init__(
        self,
        low: Value = None,
        high: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Uniform",
    ) -> None:
        super().__init__(seed, dtype, name, low, high)
        self._require(_core.less, "'low' must be below 'high'", low, high)

    def _sample(self, shape: tuple[int, ...], low: Tensor, high: Tensor) -> Tensor:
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

    def _mode(self, low: Tensor, high: Tensor) -> Tensor:
        raise NotImplementedError(check.rule(self, "there is no mode: all values are as likely"))

    def _entropy(self, low: Tensor, high: Tensor) -> Tensor:
        return _core.log(high - low)

    def _kl_loss(self, low_b: Tensor, high_b: Tensor, low: Tensor, high: Tensor) -> Tensor:
        is_covered = (low_b <= low) & (high <= high_b)
        return _core.where(is_covered, _core.log((high_b - low_b) / (high - low)), math.inf)


class Bernoulli(DistributionBase):
    """Draws 1 with the probability `probs`, and else 0. Its methods call that `probs1`."""

    _kind = "Bernoulli"
    _parameter_names = ("probs1",)
    _sample_types = (*_REAL_TYPES, mstype.bool_)
    probs = property(lambda self: self._probs1_value, doc="The probabilities, if they were given.")

    def __init__(
        self,
        probs: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.int32,
        name: str = "Bernoulli",
    ) -> None:
        super().__init__(seed, dtype, name, probs)
        self._require(lambda p: (p > 0) & (p < 1), "'probs' must be in (0, 1)", probs)

    def _sample(self, shape: tuple[int, ...], p: Tensor) -> Tensor:
        return self._noise("uniform", shape, p) < p

    def _log_prob(self, x: Tensor, p: Tensor) -> Tensor:
        x = _core.cast(x, p.dtype)
        return ops.xlogy(x, p) + ops.xlogy(1 - x, 1 - p)

    def _cdf(self, x: Tensor, p: Tensor) -> Tensor:
        return _core.where(x < 0, 0, _core.where(x < 1, 1 - p, 1))

    def _mean(self, p: Tensor) -> Tensor:
        return p

    def _var(self, p: Tensor) -> Tensor:
        return p * (1 - p)

    def _mode(self, p: Tensor) -> Tensor:
        return _core.cast(p > 0.5, self.dtype)

    def _entropy(self, p: Tensor) -> Tensor:
        return -self._log_prob(p, p)

    def _kl_loss(self, q: Tensor, p: Tensor) -> Tensor:
        return _divergences(p, q) + _divergences(1 - p, 1 - q)


class Categorical(DistributionBase):
    """Draws positions along the last axis of `probs`. `mean`, `var` and `sd` keep that axis."""

    _kind = "Categorical"
    _parameter_names = ("probs",)
    _sample_types = _REAL_TYPES
    probs = property(lambda self: self._probs_value, doc="The probabilities, if they were given.")

    def __init__(
        self,
        probs: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.int32,
        name: str = "Categorical",
    ) -> None:
        super().__init__(seed, dtype, name, probs)
        if probs is not None:
            check.integer(self, "the rank of 'probs'", self.probs.ndim, 1)
        self._require(lambda p: (p > 0) & (p < 1), "'probs' must be in (0, 1)", probs)
        self._require(lambda p: abs(p.sum(-1) - 1) < 1e-3, "'probs' must sum to 1", probs)

    @staticmethod
    def _classes(p: Tensor) -> Tensor:
        return positions(p.shape[-1], p)

    def _sample(self, shape: tuple[int, ...], p: Tensor) -> Tensor:
        rows = _core.reshape(_core.stop_gradient(p), (-1, p.shape[-1]))
        drawn = _draw(self._kind, rows, math.prod(shape), True, _stream(self._kind, self.seed))
        return _core.reshape(drawn.T, (*shape, *p.shape[:-1]))

    def _log_prob(self, x: Tensor, p: Tensor) -> Tensor:
        picked = _core.where(self._classes(p) == (x // 1)[..., None], p, 0)
        is_class = (x >= 0) & (x < p.shape[-1])
        return _core.where(is_class, _core.log(_core.where(is_class, picked.sum(-1), 1)), math.nan)

    def _cdf(self, x: Tensor, p: Tensor) -> Tensor:
        return _core.where(self._classes(p) <= x[..., None], p, 0).sum(-1)

    def _mean(self, p: Tensor) -> Tensor:
        return _core.sum(p * self._classes(p), -1, True)

    def _var(self, p: Tensor) -> Tensor:
        return _core.sum(p * _core.square(self._classes(p) - self._mean(p)), -1, True)

    def _mode(self, p: Tensor) -> Tensor:
        return _core.cast(ops.argmax(p, -1), self.dtype)

    def _entropy(self, p: Tensor) -> Tensor:
        return -ops.xlogy(p, p).sum(-1)

    def _kl_loss(self, q: Tensor, p: Tensor) -> Tensor:
        return _divergences(p, q).sum(-1)
