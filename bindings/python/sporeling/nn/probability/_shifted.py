"""Distributions that are one standard shape, scaled and shifted."""

import math

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.probability._base import Family, Shape, Value, spread, stored
from sporeling.ops.machinery._layer_support import pull_back, with_gradient
from sporeling.ops.machinery._numeric import precise
from sporeling.ops.random._distributions import _gamma, _parameter

_LOG_ROOT_TAU = math.log(math.tau) / 2
_EULER = 0.5772156649015329


def gamma_draws(owner: Family, shape: Shape, concentration: Tensor) -> Tensor:
    """Draw with the rate 1. For the gradient, a draw keeps its place in the cdf."""
    a = _core.broadcast_to(precise(concentration), (*shape, *concentration.shape))
    draws = _gamma(_parameter(owner._kind, "concentration", a, a.shape), owner._next_stream())
    draws = _core.maximum(draws, 1e-300)

    def gradient(g: Tensor, a: Tensor) -> tuple[Tensor, ...]:
        density = _core.exp((a - 1) * _core.log(draws) - draws - ops.lgamma(a))
        return pull_back(lambda a: ops.igamma(a, draws), -g / density, a)

    return with_gradient("Gamma", draws, gradient, a)


class _Shifted(Family):
    """`loc + scale * z`. A subclass describes z, which is symmetric unless it says otherwise."""

    # The mean, variance and entropy of z
    _moments: tuple[float, float, float]

    def _draw(self, shape: Shape, like: Tensor) -> Tensor:
        raise NotImplementedError

    def _log_density(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _below(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _above(self, z: Tensor) -> Tensor:
        # By symmetry, since `1 - cdf` would lose the tail.
        return self._below(-z)

    def _sample(self, shape: Shape, loc: Tensor, scale: Tensor) -> Tensor:
        return loc + scale * self._draw(shape, spread(loc, scale))

    def _log_prob(self, x: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        return self._log_density((x - loc) / scale) - _core.log(scale)

    def _cdf(self, x: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        return self._below((x - loc) / scale)

    def _survival_function(self, x: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        return self._above((x - loc) / scale)

    def _mean(self, loc: Tensor, scale: Tensor) -> Tensor:
        return loc + scale * self._moments[0]

    def _var(self, loc: Tensor, scale: Tensor) -> Tensor:
        return spread(_core.square(scale) * self._moments[1], loc)

    def _mode(self, loc: Tensor, scale: Tensor) -> Tensor:
        return spread(loc, scale)

    def _entropy(self, loc: Tensor, scale: Tensor) -> Tensor:
        return spread(_core.log(scale) + self._moments[2], loc)

    def _divergence(self, gap: Tensor, ratio: Tensor) -> Tensor:
        """Return KL(`gap + ratio * z`, z)."""
        raise NotImplementedError(check.rule(self, "there is no formula for 'kl_loss'"))

    def _kl_loss(self, loc_b: Tensor, scale_b: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        return self._divergence((loc - loc_b) / scale_b, scale / scale_b)


class Normal(_Shifted):
    """Normal distributions.

    >>> print(nn.probability.distribution.Normal(1.0, 2.0).var())
    4.0
    """

    _kind = "Normal"
    _parameter_names = ("mean", "sd")
    _moments = 0, 1, _LOG_ROOT_TAU + 0.5

    def __init__(
        self,
        mean: Value = None,
        sd: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Normal",
    ) -> None:
        super().__init__(seed, dtype, name, mean, sd)
        self._require_positive(sd=sd)

    def _draw(self, shape: Shape, like: Tensor) -> Tensor:
        return self._noise("normal", shape, like)

    def _log_density(self, z: Tensor) -> Tensor:
        return _core.square(z) / -2 - _LOG_ROOT_TAU

    def _below(self, z: Tensor) -> Tensor:
        return ops.erfc(z / -math.sqrt(2)) / 2

    def _divergence(self, gap: Tensor, ratio: Tensor) -> Tensor:
        return (_core.square(ratio) + _core.square(gap) - 1) / 2 - _core.log(ratio)


class HalfNormal(_Shifted):
    """`mean` plus the magnitude of a normal value around 0 with the deviation `sd`.

    >>> print(nn.probability.distribution.HalfNormal(1.0, 2.0).cdf(Tensor(1.0)))
    0.0
    """

    _kind = "HalfNormal"
    _parameter_names = ("mean", "sd")
    _moments = math.sqrt(2 / math.pi), 1 - 2 / math.pi, _LOG_ROOT_TAU + 0.5 - math.log(2)

    def __init__(
        self,
        mean: Value = None,
        sd: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "HalfNormal",
    ) -> None:
        super().__init__(seed, dtype, name, mean, sd)
        self._require_positive(sd=sd)

    def _draw(self, shape: Shape, like: Tensor) -> Tensor:
        return abs(self._noise("normal", shape, like))

    def _log_density(self, z: Tensor) -> Tensor:
        return _core.where(z < 0, -math.inf, _core.square(z) / -2 + (math.log(2) - _LOG_ROOT_TAU))

    def _below(self, z: Tensor) -> Tensor:
        return _core.erf(_core.maximum(z, 0) / math.sqrt(2))

    def _above(self, z: Tensor) -> Tensor:
        return ops.erfc(_core.maximum(z, 0) / math.sqrt(2))


class Laplace(_Shifted):
    """Laplace distributions. `sd` is their scale, so the variance is twice its square.

    >>> print(nn.probability.distribution.Laplace(1.0, 2.0).prob(Tensor(1.0)))
    0.25
    """

    _kind = "Laplace"
    _parameter_names = ("mean", "sd")
    _moments = 0, 2, 1 + math.log(2)

    def __init__(
        self,
        mean: Value = None,
        sd: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Laplace",
    ) -> None:
        super().__init__(seed, dtype, name, mean, sd)
        self._require_positive(sd=sd)

    def _draw(self, shape: Shape, like: Tensor) -> Tensor:
        u = self._shares(shape, like)
        return _core.sign(0.5 - u) * _core.log(2 * _core.minimum(u, 1 - u))

    def _log_density(self, z: Tensor) -> Tensor:
        return -abs(z) - math.log(2)

    def _below(self, z: Tensor) -> Tensor:
        tail = _core.exp(_core.where(z < 0, z, -z)) / 2
        return _core.where(z < 0, tail, 1 - tail)

    def _divergence(self, gap: Tensor, ratio: Tensor) -> Tensor:
        return ratio * _core.exp(-abs(gap) / ratio) + abs(gap) - _core.log(ratio) - 1


class Logistic(_Shifted):
    """Logistic distributions, whose cdf is a sigmoid.

    >>> print(nn.probability.distribution.Logistic(1.0, 2.0).cdf(Tensor(1.0)))
    0.5
    """

    _kind = "Logistic"
    _parameter_names = ("loc", "scale")
    _moments = 0, math.pi**2 / 3, 2
    loc = stored("loc")
    scale = stored("scale")

    def __init__(
        self,
        loc: Value = None,
        scale: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Logistic",
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)
        self._require_positive(scale=scale)

    def _draw(self, shape: Shape, like: Tensor) -> Tensor:
        u = self._shares(shape, like)
        return _core.log(u) - _core.log1p(-u)

    def _log_density(self, z: Tensor) -> Tensor:
        return ops.logsigmoid(z) + ops.logsigmoid(-z)

    def _below(self, z: Tensor) -> Tensor:
        return _core.sigmoid(z)


class Cauchy(_Shifted):
    """Cauchy distributions. They have no mean and no variance.

    >>> print(nn.probability.distribution.Cauchy(1.0, 2.0).cdf(Tensor(3.0)))
    0.75
    """

    _kind = "Cauchy"
    _parameter_names = ("loc", "scale")
    _moments = math.nan, math.nan, math.log(4 * math.pi)
    loc = stored("loc")
    scale = stored("scale")

    def __init__(
        self,
        loc: Value = None,
        scale: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Cauchy",
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)
        self._require_positive(scale=scale)

    def _draw(self, shape: Shape, like: Tensor) -> Tensor:
        return _core.tan(math.pi * (self._shares(shape, like) - 0.5))

    def _log_density(self, z: Tensor) -> Tensor:
        return -_core.log1p(_core.square(z)) - math.log(math.pi)

    def _below(self, z: Tensor) -> Tensor:
        return ops.atan2(_core.full_like(z, 1), -z) / math.pi

    def _divergence(self, gap: Tensor, ratio: Tensor) -> Tensor:
        return _core.log((_core.square(ratio + 1) + _core.square(gap)) / (4 * ratio))

    def _mean(self, loc: Tensor, scale: Tensor) -> Tensor:
        raise ValueError(check.rule(self, "there is no mean and no variance"))

    _var = _mean


class Gumbel(_Shifted):
    """Gumbel distributions, of the largest of many values.

    >>> print(nn.probability.distribution.Gumbel([1.0, 2.0], 1.0).sample((3,)).shape)
    (3, 2)
    """

    _kind = "Gumbel"
    _parameter_names = ("loc", "scale")
    _moments = _EULER, math.pi**2 / 6, _EULER + 1
    loc = stored("loc")
    scale = stored("scale")

    def __init__(
        self,
        loc: Value,
        scale: Value,
        seed: int | None = 0,
        dtype: mstype.Type = mstype.float32,
        name: str = "Gumbel",
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)
        self._require_positive(scale=scale)

    def _draw(self, shape: Shape, like: Tensor) -> Tensor:
        return -_core.log(-_core.log(self._shares(shape, like)))

    def _log_density(self, z: Tensor) -> Tensor:
        return -z - _core.exp(-z)

    def _below(self, z: Tensor) -> Tensor:
        return _core.exp(-_core.exp(-z))

    def _above(self, z: Tensor) -> Tensor:
        return -_core.expm1(-_core.exp(-z))

    def _divergence(self, gap: Tensor, ratio: Tensor) -> Tensor:
        tail = _core.expm1(ops.lgamma(ratio + 1) - gap)
        return _EULER * (ratio - 1) - _core.log(ratio) + gap + tail


class StudentT(Family):
    """Student's distributions with `df` degrees of freedom, scaled by `sd` and shifted by `mean`.

    >>> print(nn.probability.distribution.StudentT(4.0, 0.0, 1.0).var())
    2.0
    """

    _kind = "StudentT"
    _parameter_names = ("df", "mean", "sd")

    def __init__(
        self,
        df: Value = None,
        mean: Value = None,
        sd: Value = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "StudentT",
    ) -> None:
        super().__init__(seed, dtype, name, df, mean, sd)
        self._require_positive(df=df, sd=sd)

    def _sample(self, shape: Shape, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        half = spread(df, mean, sd) / 2
        z = self._noise("normal", shape, half) * _core.sqrt(half / gamma_draws(self, shape, half))
        return mean + sd * z

    @staticmethod
    def _log_peak(df: Tensor, sd: Tensor) -> Tensor:
        half = precise(df) / 2
        of_gammas = _core.cast(ops.lgamma(half + 0.5) - ops.lgamma(half), df.dtype)
        return of_gammas - _core.log(df * math.pi) / 2 - _core.log(sd)

    def _log_prob(self, x: Tensor, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        fall = (df + 1) / 2 * _core.log1p(_core.square((x - mean) / sd) / df)
        return self._log_peak(df, sd) - fall

    def _cdf(self, x: Tensor, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        share = precise(df) / (df + _core.square(precise((x - mean) / sd)))
        tail = ops.Betainc()(spread(df / 2, share), _core.full_like(share, 0.5), share) / 2
        # At the centre `share` has no slope, so the tangent stands in for the gradient.
        tangent = 0.5 + (x - mean) * _core.exp(self._log_peak(df, sd))
        found = _core.where(share == 1, tangent, _core.where(x < mean, tail, 1 - tail))
        return _core.cast(found, _core.result_type(x, mean))

    def _survival_function(self, x: Tensor, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        return self._cdf(-x, df, -mean, sd)

    def _mean(self, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        return _core.where(df > 1, spread(mean, sd), math.nan)

    def _var(self, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        finite = _core.where(df > 2, spread(_core.square(sd), mean) * df / (df - 2), math.inf)
        return _core.where(df > 1, finite, math.nan)

    def _mode(self, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        return spread(mean, df, sd)

    def _entropy(self, df: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        fall = (df + 1) / 2 * (ops.digamma((df + 1) / 2) - ops.digamma(df / 2))
        return spread(fall - self._log_peak(df, sd), mean)
