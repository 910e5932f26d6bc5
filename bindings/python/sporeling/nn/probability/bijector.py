"""Invertible functions, with the logarithms of their derivatives."""

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common.tensor import Tensor
from sporeling.nn.probability._base import Value, floats, require
from sporeling.nn.probability._transforming import Bijector

__all__ = ["Bijector", "Exp", "GumbelCDF", "Invert", "PowerTransform", "ScalarAffine", "Softplus"]


class _WithParameters(Bijector):
    def __init__(self, name: str, is_linear: bool = False, **given: Value) -> None:
        super().__init__(is_linear, name=name, param=given | {"name": name, "param_dict": given})
        for key, value in given.items():
            setattr(self, key, floats(self, key, value))

    def _like(self, x: Tensor, name: str) -> Tensor:
        return self.cast_param_by_value(x, getattr(self, name))


class PowerTransform(_WithParameters):
    """`(1 + x * power) ** (1 / power)`, which for a `power` of 0 is `exp(x)`.

    >>> print(nn.probability.bijector.PowerTransform(0.5).forward(Tensor(0.0)))
    1.0
    """

    def __init__(self, power: Value = 0.0, name: str = "PowerTransform") -> None:
        super().__init__(name, power=power)
        require(self, lambda power: power >= 0, "'power' must not be negative", power)

    def _logarithm(self, x: Tensor) -> Tensor:
        power = self._like(x, "power")
        return _core.where(
            power == 0, x, _core.log1p(x * power) / _core.where(power == 0, 1, power)
        )

    def _forward(self, x: Tensor) -> Tensor:
        return _core.exp(self._logarithm(x))

    def _inverse(self, y: Tensor) -> Tensor:
        power, x = self._like(y, "power"), _core.log(y)
        return _core.where(
            power == 0, x, _core.expm1(x * power) / _core.where(power == 0, 1, power)
        )

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return (1 - self._like(x, "power")) * self._logarithm(x)


class Exp(PowerTransform):
    """`exp(x)`.

    >>> print(nn.probability.bijector.Exp().inverse(Tensor(1.0)))
    0.0
    """

    def __init__(self, name: str = "Exp") -> None:
        super().__init__(0.0, name)


class ScalarAffine(_WithParameters):
    """`scale * x + shift`. Its log-Jacobians have the shape of `scale`.

    >>> print(nn.probability.bijector.ScalarAffine(2.0, 1.0).inverse(Tensor(7.0)))
    3.0
    """

    def __init__(self, scale: Value = 1.0, shift: Value = 0.0, name: str = "ScalarAffine") -> None:
        super().__init__(name, True, scale=scale, shift=shift)

    def _forward(self, x: Tensor) -> Tensor:
        return self._like(x, "scale") * x + self._like(x, "shift")

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self._like(y, "shift")) / self._like(y, "scale")

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return _core.log(abs(self._like(x, "scale")))


class Softplus(_WithParameters):
    """`log(1 + exp(sharpness * x)) / sharpness`.

    >>> print(nn.probability.bijector.Softplus().forward(Tensor(100.0)))
    100.0
    """

    def __init__(self, sharpness: Value = 1.0, name: str = "Softplus") -> None:
        super().__init__(name, sharpness=sharpness)

    def _forward(self, x: Tensor) -> Tensor:
        sharpness = self._like(x, "sharpness")
        return -ops.logsigmoid(-sharpness * x) / sharpness

    def _inverse(self, y: Tensor) -> Tensor:
        sharpness = self._like(y, "sharpness")
        return y + _core.log(-_core.expm1(-sharpness * y)) / sharpness

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return ops.logsigmoid(self._like(x, "sharpness") * x)


class GumbelCDF(_WithParameters):
    """`exp(-exp(-(x - loc) / scale))`.

    >>> print(nn.probability.bijector.GumbelCDF().forward_log_jacobian(Tensor(0.0)))
    -1.0
    """

    def __init__(self, loc: Value = 0.0, scale: Value = 1.0, name: str = "GumbelCDF") -> None:
        super().__init__(name, loc=loc, scale=scale)
        require(self, lambda scale: scale > 0, "'scale' must be positive", scale)

    def _standard(self, x: Tensor) -> Tensor:
        return (x - self._like(x, "loc")) / self._like(x, "scale")

    def _forward(self, x: Tensor) -> Tensor:
        return _core.exp(-_core.exp(-self._standard(x)))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._like(y, "loc") - self._like(y, "scale") * _core.log(-_core.log(y))

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        z = self._standard(x)
        return -z - _core.exp(-z) - _core.log(self._like(x, "scale"))


class Invert(Bijector):
    """The inverse of `bijector`.

    >>> from sporeling.nn.probability.bijector import Exp, Invert
    >>> print(Invert(Exp()).forward(Tensor(1.0)))
    0.0
    """

    def __init__(self, bijector: Bijector, name: str = "") -> None:
        facts = (
            check.typed(self, "bijector", bijector, Bijector).is_constant_jacobian,
            bijector.is_injective,
        )
        super().__init__(*facts, name or f"Invert{bijector.name}", bijector.dtype)
        self.bijector, self._shapes = bijector, bijector._shapes

    def _forward(self, x: Tensor) -> Tensor:
        return self.bijector.inverse(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.bijector.forward(y)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self.bijector.inverse_log_jacobian(x)
