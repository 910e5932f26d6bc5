"""The base of bijectors, and the distribution of what one makes of another's draws."""

from collections.abc import Mapping
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.probability._base import Batched, Distribution, Shape, Value
from sporeling.ops.machinery._layer_support import pull_back
from sporeling.ops.machinery._numeric import floating


class Bijector(Batched):
    """An invertible function of each element. Called on a distribution, it transforms that.

    A subclass defines `_forward`, `_inverse` and `_forward_log_jacobian`.

    >>> from sporeling.nn.probability import bijector, distribution
    >>> print(bijector.Exp()(distribution.Normal(0.0, 1.0)).cdf(Tensor(1.0)))
    0.5
    """

    def __init__(
        self,
        is_constant_jacobian: bool = False,
        is_injective: bool = True,
        name: str | None = None,
        dtype: mstype.Type | None = None,
        param: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__()
        self.is_constant_jacobian = check.typed(
            self, "is_constant_jacobian", is_constant_jacobian, bool
        )
        self.is_injective = check.typed(self, "is_injective", is_injective, bool)
        self.dtype = dtype
        self._describe("Bijector" if name is None else name, param)

    def _inverse_log_jacobian(self, y: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        return -self.forward_log_jacobian(self.inverse(y, *args, **kwargs), *args, **kwargs)

    def _apply_formula(self, name: str, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        if (formula := getattr(self, f"_{name}", None)) is None:
            raise NotImplementedError(check.rule(self, f"there is no formula for '{name}'"))
        return formula(floating(self.name, value), *args, **kwargs)

    def cast_param_by_value(self, value: Tensor, para: Tensor) -> Tensor:
        """Return `para` in the dtype of `value`."""
        return _core.cast(para, value.dtype)

    def shape_mapping(self, shape: Shape) -> Shape:
        """Return the shape of the result for an input of `shape`."""
        return shape

    def forward(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the function's value."""
        return self._apply_formula("forward", value, *args, **kwargs)

    def inverse(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the x for which `forward(x)` is `value`."""
        return self._apply_formula("inverse", value, *args, **kwargs)

    def forward_log_jacobian(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of the magnitude of the derivative of `forward`."""
        return self._apply_formula("forward_log_jacobian", value, *args, **kwargs)

    def inverse_log_jacobian(self, value: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        """Return the logarithm of the magnitude of the derivative of `inverse`."""
        return self._apply_formula("inverse_log_jacobian", value, *args, **kwargs)

    def construct(self, name: str | Distribution, *args: Value, **kwargs: Value) -> Any:
        if isinstance(name, Distribution):
            return TransformedDistribution(self, name)
        return super().construct(name, *args, **kwargs)


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward` of a draw. It takes the parameters of `distribution`.

    >>> from sporeling.nn.probability import bijector, distribution
    >>> moved = bijector.ScalarAffine(2.0, 1.0), distribution.Normal(3.0, 1.0)
    >>> print(distribution.TransformedDistribution(*moved).mean())
    7.0
    """

    def __init__(
        self,
        bijector: Bijector,
        distribution: Distribution,
        seed: int | None = None,
        name: str = "transformed_distribution",
    ) -> None:
        dtype = check.typed(self, "distribution", distribution, Distribution).dtype
        super().__init__(seed, dtype if dtype.is_floating_point else mstype.float32, name, {})
        self.bijector = check.typed(self, "bijector", bijector, Bijector)
        self.distribution = distribution
        self.is_linear_transformation = bijector.is_constant_jacobian
        self._shapes = bijector.batch_shape, distribution.broadcast_shape

    def _sample(self, shape: Shape, *args: Value, **kwargs: Value) -> Tensor:
        # Where the bijector's batch is the larger, each of its members needs draws of its own.
        own, whole = self.distribution.broadcast_shape, self.batch_shape
        if own is None or whole is None or own == whole or args or kwargs:
            draws = self.distribution.sample(shape, *args, **kwargs)
        elif whole[len(whole) - len(own) :] == own:
            draws = self.distribution.sample(shape + whole[: len(whole) - len(own)])
        else:
            parameters = (_core.broadcast_to(x, whole) for x in self.distribution.get_dist_args())
            draws = self.distribution.sample(shape, *parameters)
        return self.bijector.forward(_core.cast(draws, self.dtype))

    def _log_prob(self, y: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        before = self.distribution.log_prob(self.bijector.inverse(y), *args, **kwargs)
        stretch = self.bijector.inverse_log_jacobian(y)
        return _core.where(before.isinf(), before, before + stretch)

    def _tail(self, is_upper: bool, y: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        x = self.bijector.inverse(y)
        below = self.distribution.cdf(x, *args, **kwargs)
        above = self.distribution.survival_function(x, *args, **kwargs)
        falls = pull_back(self.bijector.forward, None, _core.stop_gradient(x))[0] < 0
        return _core.where(falls != is_upper, above, below)

    def _cdf(self, y: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        return self._tail(False, y, *args, **kwargs)

    def _survival_function(self, y: Tensor, *args: Value, **kwargs: Value) -> Tensor:
        return self._tail(True, y, *args, **kwargs)

    def _mean(self, *args: Value, **kwargs: Value) -> Tensor:
        if not self.is_linear_transformation:
            raise ValueError(check.rule(self, "'mean' needs a bijector that is linear"))
        return self.bijector.forward(self.distribution.mean(*args, **kwargs))
