"""What distributions share: their parameters, and the results that follow from a few formulas."""

import types
from collections.abc import Callable, Mapping
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import MaybeOperand, Tensors
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.ops.random._distributions import _unit
from sporeling.ops.random._seeds import _Stream, _stream

# A parameter of a distribution. None leaves it to each call, or in a call to the distribution.
Value = MaybeOperand
Shape = tuple[int, ...]
_Args = tuple[Value, ...]
_Keywords = dict[str, Value]
_Formula = Callable[..., Tensor]

# result -> the formulas that it follows from, and how, in the order in which they are preferred
_DERIVED: dict[str, dict[str, _Formula]] = {
    "prob": {"log_prob": _core.exp},
    "log_prob": {"prob": _core.log},
    "cdf": {
        "log_cdf": _core.exp,
        "survival_function": lambda p: 1 - p,
        "log_survival": lambda x: -_core.expm1(x),
    },
    "log_cdf": {
        "cdf": _core.log,
        "survival_function": lambda p: _core.log1p(-p),
        "log_survival": lambda x: _core.log(-_core.expm1(x)),
    },
    "survival_function": {
        "log_survival": _core.exp,
        "cdf": lambda p: 1 - p,
        "log_cdf": lambda x: -_core.expm1(x),
    },
    "log_survival": {
        "survival_function": _core.log,
        "cdf": lambda p: _core.log1p(-p),
        "log_cdf": lambda x: _core.log(-_core.expm1(x)),
    },
    "sd": {"var": _core.sqrt},
    "var": {"sd": _core.square},
}


def floats(owner: object, name: str, value: Value) -> Tensor:
    """Return a parameter as a floating tensor."""
    if isinstance(value, Tensor) and value.dtype.is_floating_point:
        return value
    if isinstance(value, bool | None) or (isinstance(value, Tensor) and value.dtype.is_complex):
        raise TypeError(check.rule(owner, f"'{name}' must hold real numbers, but got {value}"))
    return Tensor(value, mstype.float32)


def require(owner: object, holds: _Formula, rule: str, *given: Value) -> None:
    """Check first values, unless one is left for the calls or is a Parameter, to be learnt."""
    if any(isinstance(value, Parameter | None) for value in given):
        return
    if not holds(*(floats(owner, "each parameter", value) for value in given)).all():
        raise ValueError(check.rule(owner, f"{rule}, but got {', '.join(map(str, given))}"))


def spread(x: Tensor, *others: Tensor) -> Tensor:
    """Return `x` in the shape of the whole batch."""
    return sum((_core.full_like(other, 0) for other in others), x)


def stored(name: str) -> property:
    """Return the property for a parameter of a Family."""
    return property(lambda self: getattr(self, f"_{name}_value"), doc="As given, or None.")


class Batched(Cell):
    """A distribution or a bijector, whose methods a call can also name."""

    _shapes: tuple[Shape | None, ...] = ()
    parameters: Mapping[str, object] = types.MappingProxyType({})

    def _describe(self, name: str, param: Mapping[str, object] | None) -> None:
        self.name = check.typed(self, "name", name, str)
        self.parameters = {k: v for k, v in (param or {}).items() if k != "self" and k[0] != "_"}
        given = self.parameters.get("param_dict")
        if isinstance(given, dict):
            self._shapes = tuple(
                x if x is None else floats(self, k, x).shape for k, x in given.items()
            )

    @property
    def batch_shape(self) -> Shape | None:
        """The shape that the parameters broadcast to, or None if one is left to the calls."""
        whole: Shape = ()
        for shape in self._shapes:
            if shape is None:
                return None
            whole = _core.broadcast_shapes(self.name, whole, shape)
        return whole

    @property
    def is_scalar_batch(self) -> bool:
        """Whether no parameter has axes."""
        return not any(self._shapes)

    def construct(self, name: str, *args: Value, **kwargs: Value) -> Any:
        return getattr(self, name)(*args, **kwargs)


class Distribution(Batched):
    """A batch of distributions, whose parameters broadcast.

    Each method also takes the parameters, after its own arguments, in place of those that the
    distribution was made with. `distribution("mean")` is `distribution.mean()`.

    A subclass gives a formula under its method's name with an underscore before it. One of `_prob`
    and `_log_prob` is enough, as is one of `_sd` and `_var`, and one of the four cumulative ones.

    >>> class Ramp(nn.probability.distribution.Distribution):
    ...     def _cdf(self, x):
    ...         return x * x
    >>> print(Ramp(0, ms.float32, "Ramp", {}).survival_function(Tensor(0.5)))
    0.75
    """

    def __init__(
        self, seed: int | None, dtype: mstype.Type, name: str, param: Mapping[str, object]
    ) -> None:
        super().__init__()
        self.seed = 0 if seed is None else check.integer(self, "seed", seed)
        self.dtype = dtype
        self._describe(name, param)

    @property
    def broadcast_shape(self) -> Shape | None:
        """The shape of one draw from the whole batch, or None if the calls decide it."""
        return self.batch_shape

    def _formula(self, name: str) -> _Formula:
        if own := getattr(self, f"_{name}", None):
            return own
        for source, convert in _DERIVED.get(name, {}).items():
            if own := getattr(self, f"_{source}", None):
                return lambda *args, **kwargs: convert(own(*args, **kwargs))
        raise NotImplementedError(check.rule(self, f"there is no formula for '{name}'"))

    def _run(self, name: str, first: tuple[object, ...], args: _Args, kwargs: _Keywords) -> Tensor:
        return self._formula(name)(*first, *args, **kwargs)

    def _at(self, name: str, value: Tensor, args: _Args, kwargs: _Keywords) -> Tensor:
        return self._run(name, (check.typed(self, "value", value, Tensor),), args, kwargs)

    def get_dist_type(self) -> str:
        """Return the name of the family, such as 'Normal'."""
        return str(self._formula("get_dist_type")())

    def get_dist_args(self, *args: Value, **kwargs: Value) -> Tensors:
        """Return the parameters."""
        return tuple(self._formula("get_dist_args")(*args, **kwargs))

    @own_precision
    def sample(self, shape: Shape = (), *args: Value, **kwargs: Value) -> Tensor:
        """Draw `shape` values from each distribution. The batch's axes come last."""
        check.typed(self, "shape", shape, tuple)
        return _core.cast(self._run("sample", (shape,), args, kwargs), self.dtype)

    def log_prob(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of `prob`."""
        return self._at("log_prob", value, args, kwargs)

    def prob(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the density at `value`, or for a discrete distribution its probability."""
        return self._at("prob", value, args, kwargs)

    def cdf(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the probability of a draw that is at most `value`."""
        return self._at("cdf", value, args, kwargs)

    def log_cdf(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of `cdf`."""
        return self._at("log_cdf", value, args, kwargs)

    def survival_function(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the probability of a draw above `value`."""
        return self._at("survival_function", value, args, kwargs)

    def log_survival(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of `survival_function`."""
        return self._at("log_survival", value, args, kwargs)

    def mean(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the expected value."""
        return self._run("mean", (), args, kwargs)

    def var(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the variance."""
        return self._run("var", (), args, kwargs)

    def sd(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the standard deviation."""
        return self._run("sd", (), args, kwargs)

    def mode(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the likeliest value."""
        return self._run("mode", (), args, kwargs)

    def entropy(self, *args: Value, **kwargs: Value) -> Tensor:
        """Return the entropy, in nats."""
        return self._run("entropy", (), args, kwargs)

    def kl_loss(self, dist: str, *args: Value, **kwargs: Value) -> Tensor:
        """Return KL(this, other). The other's parameters come first, with `_b` on their names."""
        return self._formula("kl_loss")(dist, *args, **kwargs)

    def cross_entropy(self, dist: str, *args: Value, **kwargs: Value) -> Tensor:
        """Return `entropy` plus `kl_loss`, whose arguments it takes."""
        if own := getattr(self, "_cross_entropy", None):
            return own(dist, *args, **kwargs)
        return self.entropy() + self.kl_loss(dist, *args, **kwargs)


class Family(Distribution):
    """A distribution whose formulas get every parameter as a floating tensor, and all in order."""

    _kind: str
    # As calls spell them
    _parameter_names: tuple[str, ...]
    _sample_types: tuple[mstype.Type, ...] = mstype.float_type
    _entropy: _Formula

    def __init__(self, seed: int | None, dtype: mstype.Type, name: str, *values: Value) -> None:
        given = dict(zip(self._parameter_names, values, strict=True))
        super().__init__(seed, dtype, name, given | {"seed": seed, "dtype": dtype, "name": name})
        if dtype not in self._sample_types:
            rule = f"'dtype' must be one of {self._sample_types}, but got {dtype}"
            raise TypeError(check.rule(self, rule))
        for key, value in given.items():
            setattr(self, f"_{key}_value", None if value is None else floats(self, key, value))

    @property
    def _shapes(self) -> tuple[Shape | None, ...]:  # type: ignore[override]
        values = (getattr(self, f"_{name}_value") for name in self._parameter_names)
        return tuple(None if x is None else tuple(x.shape) for x in values)

    def _require_positive(self, **given: Value) -> None:
        for name, value in given.items():
            require(self, lambda x: x > 0, f"'{name}' must be positive", value)

    def _bind(self, names: tuple[str, ...], args: _Args, kwargs: _Keywords) -> list[Tensor]:
        if len(args) > len(names) or not kwargs.keys() <= set(names[len(args) :]):
            found = f"{len(args)} by position and {list(kwargs)}"
            raise TypeError(check.rule(self, f"the parameters are {names}, but got {found}"))
        given = dict(zip(names, args, strict=False)) | kwargs
        return [
            floats(
                self,
                name,
                getattr(self, f"_{name}_value", None) if given.get(name) is None else given[name],
            )
            for name in names
        ]

    def _run(self, name: str, first: tuple[object, ...], args: _Args, kwargs: _Keywords) -> Tensor:
        return self._formula(name)(*first, *self.get_dist_args(*args, **kwargs))

    def _next_stream(self) -> _Stream:
        return _stream(self._kind, self.seed)

    def _noise(
        self, kind: Literal["uniform", "normal"], shape: Shape, *parameters: Tensor
    ) -> Tensor:
        """Return standard 'uniform' or 'normal' values: `shape` of them for each distribution."""
        like = spread(*parameters)
        dtype = mstype.float64 if like.dtype is mstype.float64 else mstype.float32
        return _core.random(kind, (*shape, *like.shape), 0, 1, dtype, self._next_stream(), like)

    def _shares(self, shape: Shape, *parameters: Tensor) -> Tensor:
        """The same as float64 strictly between 0 and 1, so that an inverse cdf has whole tails."""
        like = spread(*parameters)
        return _unit((*shape, *like.shape), self._next_stream(), like)

    def _with_other(self, dist: str, args: _Args, kwargs: _Keywords) -> list[Tensor]:
        """Return the parameters of the other distribution, then those of this one."""
        check.one_of(self, "dist", dist, [self._kind])
        others = (f"{name}_b" for name in self._parameter_names)
        return self._bind((*others, *self._parameter_names), args, kwargs)

    def get_dist_type(self) -> str:
        """Return the name of the family, such as 'Normal'."""
        return self._kind

    def get_dist_args(self, *args: Value, **kwargs: Value) -> Tensors:
        """Return the parameters."""
        return tuple(self._bind(self._parameter_names, args, kwargs))

    def kl_loss(self, dist: str, *args: Value, **kwargs: Value) -> Tensor:
        """Return KL(this, other). The other's parameters come first, with `_b` on their names."""
        return self._formula("kl_loss")(*self._with_other(dist, args, kwargs))

    def _cross_entropy(self, dist: str, *args: Value, **kwargs: Value) -> Tensor:
        both = self._with_other(dist, args, kwargs)
        return self._formula("kl_loss")(*both) + self._entropy(*both[len(both) // 2 :])
