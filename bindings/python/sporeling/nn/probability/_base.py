"""What distributions share: their parameters, and the results that follow from a few formulas."""

from collections.abc import Callable
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import MaybeOperand
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.ops.random._seeds import _stream

# A parameter of a distribution. None leaves it to each call, or in a call to the distribution.
Value = MaybeOperand
_Args = tuple[Value, ...]
_Keywords = dict[str, Value]
_Formula = Callable[..., Tensor]


class DistributionBase(Cell):
    """A batch of distributions, whose parameters broadcast.

    Each method also takes the parameters, after its own arguments, in place of those that the
    distribution was made with. `distribution("mean")` is `distribution.mean()`.

    A subclass gives the formulas `_sample`, `_log_prob`, `_cdf`, `_mean`, `_var`, `_mode`,
    `_entropy` and `_kl_loss`, which get every parameter as a floating tensor.
    """

    _kind: str
    # As calls spell them
    _parameter_names: tuple[str, ...]
    _sample_types: tuple[mstype.Type, ...] = mstype.float_type
    _sample: _Formula
    _log_prob: _Formula
    _cdf: _Formula
    _mean: _Formula
    _var: _Formula
    _mode: _Formula
    _entropy: _Formula
    _kl_loss: _Formula

    def __init__(self, seed: int | None, dtype: mstype.Type, name: str, *values: Value) -> None:
        super().__init__()
        self.seed = 0 if seed is None else check.integer(self, "seed", seed)
        self.name = check.typed(self, "name", name, str)
        if dtype not in self._sample_types:
            rule = f"'dtype' must be one of {self._sample_types}, but got {dtype}"
            raise TypeError(check.rule(self, rule))
        self.dtype = dtype
        for key, value in zip(self._parameter_names, values, strict=True):
            setattr(self, f"_{key}_value", None if value is None else self._floats(key, value))

    def _floats(self, name: str, value: Value) -> Tensor:
        if isinstance(value, Tensor) and value.dtype.is_floating_point:
            return value
        if isinstance(value, bool):
            raise TypeError(check.rule(self, f"'{name}' must hold numbers, but got {value}"))
        return Tensor(value, mstype.float32)

    def _require(self, holds: _Formula, rule: str, *given: Value) -> None:
        """Check first values, unless one is left for the calls or is a Parameter, to be learnt."""
        if any(isinstance(value, Parameter | None) for value in given):
            return
        if not holds(*(self._floats("each parameter", value) for value in given)).all():
            raise ValueError(check.rule(self, f"{rule}, but got {', '.join(map(str, given))}"))

    def _bind(self, names: tuple[str, ...], args: _Args, kwargs: _Keywords) -> list[Tensor]:
        if len(args) > len(names) or not kwargs.keys() <= set(names[len(args) :]):
            found = f"{len(args)} by position and {list(kwargs)}"
            raise TypeError(check.rule(self, f"the parameters are {names}, but got {found}"))
        given = dict(zip(names, args, strict=False)) | kwargs
        values = []
        for name in names:
            value = given.get(name)
            value = getattr(self, f"_{name}_value", None) if value is None else value
            if value is None:
                raise TypeError(check.rule(self, f"'{name}' is needed, but got None"))
            values.append(self._floats(name, value))
        return values

    def _noise(
        self, kind: Literal["uniform", "normal"], shape: tuple[int, ...], *parameters: Tensor
    ) -> Tensor:
        """Return standard 'uniform' or 'normal' values: `shape` of them for each distribution."""
        like = spread(*parameters)
        dtype = mstype.float64 if like.dtype is mstype.float64 else mstype.float32
        stream = _stream(self._kind, self.seed)
        return _core.random(kind, (*shape, *like.shape), 0, 1, dtype, stream, like)

    def _survival_function(self, value: Tensor, *parameters: Tensor) -> Tensor:
        return 1 - self._cdf(value, *parameters)

    def _at(self, formula: _Formula, value: Tensor, args: _Args, kwargs: _Keywords) -> Tensor:
        parameters = self.get_dist_args(*args, **kwargs)
        return formula(check.typed(self, "value", value, Tensor), *parameters)

    def _with_other(self, dist: str, args: _Args, kwargs: _Keywords) -> list[Tensor]:
        """Return the parameters of the other distribution, then those of this one."""
        check.one_of(self, "dist", dist, [self._kind])
        others = (f"{name}_b" for name in self._parameter_names)
        return self._bind((*others, *self._parameter_names), args, kwargs)

    def get_dist_type(self) -> str:
        """Return the name of the family, such as 'Normal'."""
        return self._kind

    def get_dist_args(self, *args: Value, **kwargs: Value) -> tuple[Tensor, ...]:
        """Return the parameters."""
        return tuple(self._bind(self._parameter_names, args, kwargs))

    @own_precision
    def sample(self, shape: tuple[int, ...] = (), *args: Value, **kwargs: Value) -> Tensor:
        """Draw `shape` values from each distribution. The batch's axes come last."""
        check.typed(self, "shape", shape, tuple)
        return _core.cast(self._sample(shape, *self.get_dist_args(*args, **kwargs)), self.dtype)

    def log_prob(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of `prob`."""
        return self._at(self._log_prob, value, args, kwargs)

    def prob(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the density at `value`, or for a discrete distribution its probability."""
        return _core.exp(self.log_prob(value, *args, **kwargs))

    def cdf(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the probability of a draw that is at most `value`."""
        return self._at(self._cdf, value, args, kwargs)

    def log_cdf(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of `cdf`."""
        return _core.log(self.cdf(value, *args, **kwargs))

    def survival_function(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the probability of a draw above `value`."""
        return self._at(self._survival_function, value, args, kwargs)

    def log_survival(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of `survival_function`."""
        return _core.log(self.survival_function(value, *args, **kwargs))

    def mean(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the expected value."""
        return self._mean(*self.get_dist_args(*args, **kwargs))

    def var(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the variance."""
        return self._var(*self.get_dist_args(*args, **kwargs))

    def sd(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the standard deviation."""
        return _core.sqrt(self.var(*args, **kwargs))

    def mode(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the likeliest value."""
        return self._mode(*self.get_dist_args(*args, **kwargs))

    def entropy(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the entropy, in nats."""
        return self._entropy(*self.get_dist_args(*args, **kwargs))

    def kl_loss(self, dist: str, *args: Value, **kwargs: Value) -> Tensor:
        """Return KL(this, other). The other's parameters come first, with `_b` on their names."""
        return self._kl_loss(*self._with_other(dist, args, kwargs))

    def cross_entropy(self, dist: str, *args: Value, **kwargs: Value) -> Tensor:
        """Return `entropy` plus `kl_loss`, whose arguments it takes."""
        both = self._with_other(dist, args, kwargs)
        return self._entropy(*both[len(both) // 2 :]) + self._kl_loss(*both)

    def construct(self, name: str, *args: Value, **kwargs: Value) -> Any:
        return getattr(self, name)(*args, **kwargs)


def spread(x: Tensor, *others: Tensor) -> Tensor:
    """Return `x` in the shape of the whole batch."""
    return sum((_core.full_like(other, 0) for other in others), x)
