"""Distributions of whole numbers."""

import math

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.probability._base import Family, Shape, Value, require, stored
from sporeling.ops.machinery._numeric import positions, precise
from sporeling.ops.random._distributions import _parameter, _poisson
from sporeling.ops.random._sampling import _draw

_REAL_TYPES = (*mstype.int_type, *mstype.uint_type, *mstype.float_type)


def _divergences(p: Tensor, q: Tensor) -> Tensor:
    return ops.xlogy(p, p) - ops.xlogy(p, q)


class Bernoulli(Family):
    """Draws 1 with the probability `probs`, and else 0. Its methods call that `probs1`."""

    _kind = "Bernoulli"
    _parameter_names = ("probs1",)
    _sample_types = (*_REAL_TYPES, mstype.bool_)
    probs = stored("probs1")

    def __init__(
        self,
        probs: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.int32,
        name: str = "Bernoulli",
    ) -> None:
        super().__init__(seed, dtype, name, probs)
        require(self, lambda p: (p > 0) & (p < 1), "'probs' must be in (0, 1)", probs)

    def _sample(self, shape: Shape, p: Tensor) -> Tensor:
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


class Categorical(Family):
    """Draws positions along the last axis of `probs`. `mean`, `var` and `sd` keep that axis."""

    _kind = "Categorical"
    _parameter_names = ("probs",)
    _sample_types = _REAL_TYPES
    probs = stored("probs")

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
        require(self, lambda p: (p > 0) & (p < 1), "'probs' must be in (0, 1)", probs)
        require(self, lambda p: abs(p.sum(-1) - 1) < 1e-3, "'probs' must sum to 1", probs)

    @property
    def broadcast_shape(self) -> Shape | None:
        """The shape of one draw from the whole batch, or None if the calls decide it."""
        return None if self.batch_shape is None else self.batch_shape[:-1]

    @staticmethod
    def _classes(p: Tensor) -> Tensor:
        return positions(p.shape[-1], p)

    def _sample(self, shape: Shape, p: Tensor) -> Tensor:
        rows = _core.reshape(_core.stop_gradient(p), (-1, p.shape[-1]))
        drawn = _draw(self._kind, rows, math.prod(shape), True, self._next_stream())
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


class Geometric(Family):
    """Counts the failures before a success of probability `probs`. Its methods call that `probs1`.

    >>> print(nn.probability.distribution.Geometric(0.25).mean())
    3.0
    """

    _kind = "Geometric"
    _parameter_names = ("probs1",)
    _sample_types = _REAL_TYPES
    probs = stored("probs1")

    def __init__(
        self,
        probs: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.int32,
        name: str = "Geometric",
    ) -> None:
        super().__init__(seed, dtype, name, probs)
        require(self, lambda p: (p > 0) & (p < 1), "'probs' must be in (0, 1)", probs)

    def _sample(self, shape: Shape, p: Tensor) -> Tensor:
        return _core.floor(_core.log(self._shares(shape, p)) / _core.log1p(-p))

    def _log_prob(self, x: Tensor, p: Tensor) -> Tensor:
        failures = _core.cast(x // 1, p.dtype)
        return _core.where(x < 0, -math.inf, ops.xlogy(failures, 1 - p) + _core.log(p))

    def _log_survival(self, x: Tensor, p: Tensor) -> Tensor:
        return _core.maximum(x // 1 + 1, 0) * _core.log1p(-p)

    def _mean(self, p: Tensor) -> Tensor:
        return (1 - p) / p

    def _var(self, p: Tensor) -> Tensor:
        return (1 - p) / _core.square(p)

    def _mode(self, p: Tensor) -> Tensor:
        return _core.full(p.shape, 0, self.dtype, p)

    def _entropy(self, p: Tensor) -> Tensor:
        return -(ops.xlogy(p, p) + ops.xlogy(1 - p, 1 - p)) / p

    def _kl_loss(self, q: Tensor, p: Tensor) -> Tensor:
        return (_divergences(p, q) + _divergences(1 - p, 1 - q)) / p


class Poisson(Family):
    """Counts events that come independently, `rate` of them on average.

    >>> print(nn.probability.distribution.Poisson(2.5).mode())
    2.0
    """

    _kind = "Poisson"
    _parameter_names = ("rate",)
    _sample_types = _REAL_TYPES
    rate = stored("rate")

    def __init__(
        self,
        rate: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Poisson",
    ) -> None:
        super().__init__(seed, dtype, name, rate)
        self._require_positive(rate=rate)

    def _sample(self, shape: Shape, rate: Tensor) -> Tensor:
        rates = _parameter(self._kind, "rate", rate, (*shape, *rate.shape))
        return _poisson(rates, self._next_stream())

    def _log_prob(self, x: Tensor, rate: Tensor) -> Tensor:
        # The terms grow with the count, and nearly cancel.
        k, wide = precise(_core.maximum(x, 0)), precise(rate)
        found = _core.cast(
            ops.xlogy(k, wide) - wide - ops.lgamma(k + 1), _core.result_type(x, rate)
        )
        return _core.where(x < 0, -math.inf, found)

    def _cdf(self, x: Tensor, rate: Tensor) -> Tensor:
        return _core.where(x < 0, 0, ops.igammac(_core.maximum(x // 1, 0) + 1, rate))

    def _survival_function(self, x: Tensor, rate: Tensor) -> Tensor:
        return _core.where(x < 0, 1, ops.igamma(_core.maximum(x // 1, 0) + 1, rate))

    def _mean(self, rate: Tensor) -> Tensor:
        return rate

    _var = _mean

    def _mode(self, rate: Tensor) -> Tensor:
        return _core.floor(rate)
