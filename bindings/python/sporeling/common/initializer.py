"""Rules for a tensor's first values. They run at once, and draw from the default generator."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import _conversion, _types
from sporeling.common import dtype as mstype
from sporeling.common._bounds import within
from sporeling.common._modes import autocast
from sporeling.common._splitting import device_of_first_values
from sporeling.common._types import DTypeLike, Ints, Number, Operand
from sporeling.common.tensor import Tensor

__all__ = [
    "Constant", "Dirac", "HeNormal", "HeUniform", "Identity", "Initializer", "Normal", "One",
    "Orthogonal", "Sparse", "TruncatedNormal", "Uniform", "VarianceScaling", "XavierNormal",
    "XavierUniform", "Zero", "initializer",
]  # fmt: skip

_Class = TypeVar("_Class", bound=type)
_Distribution = Literal["uniform", "normal", "truncated_normal"]
_Shape = tuple[int, ...]
_INITIALIZER_ALIAS: dict[str, type] = {}
# Of the standard normal distribution, cut at -2 and 2.
_TRUNCATED_DEVIATION = 0.87962566103423978


class Initializer:
    """The base of the rules for first values, which `initializer` and layers take.

    A subclass defines `_initialize(arr)`, which fills a NumPy array of zeros in place. Calling an
    instance on an array fills that one.

    >>> class Ramp(ms.common.initializer.Initializer):
    ...     def _initialize(self, arr):
    ...         arr[...] = np.arange(arr.shape[-1])
    >>> nn.Dense(3, 2, weight_init=Ramp()).weight.tolist()
    [[0.0, 1.0, 2.0], [0.0, 1.0, 2.0]]
    """

    # What subclasses written for MindSpore 1.x pass to `random_normal`.
    seed = (0, 0)

    def __init__(self, **kwargs: object) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: np.ndarray) -> object:
        raise NotImplementedError(check.rule(self, "the method '_initialize' must be defined"))

    def __call__(self, arr: np.ndarray) -> object:
        return self._initialize(arr)


# What fills a parameter: an initializer or its name, one number, or the values themselves.
_Init: TypeAlias = Initializer | str | Number | Tensor
if not TYPE_CHECKING:
    _Init = _types.Named("Init", _Init)


class _TensorInitializer(Initializer):
    """One that makes a tensor directly, with no array in between."""

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        raise NotImplementedError

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self._make(arr.shape, mstype.pytype_to_dtype(arr.dtype)).asnumpy()


def _register(*aliases: str) -> Callable[[_Class], _Class]:
    """Let `initializer` find the decorated class by its name and by `aliases`."""

    def register(cls: _Class) -> _Class:
        _INITIALIZER_ALIAS.update(dict.fromkeys([cls.__name__.lower(), *aliases], cls))
        return cls

    return register


def _assignment(arr: np.ndarray, num: Operand) -> np.ndarray:
    """Fill `arr` with a number or an array, and return it."""
    arr[...] = num
    return arr


def _check_rank(owner: object, shape: Sequence[int], low: int, high: float = math.inf) -> None:
    check.integer(owner, "the rank", len(shape), low, high)


def _calculate_fan_in_and_fan_out(shape: Sequence[int]) -> tuple[int, int]:
    """Return the inputs per output and the outputs per input of a weight (out, in, window...)."""
    return _core.fans(tuple(shape))


def _calculate_in_and_out(arr: np.ndarray) -> tuple[int, int]:
    return _calculate_fan_in_and_fan_out(arr.shape)


def _calculate_correct_fan(shape: Sequence[int], mode: str) -> int:
    mode = check.one_of("initializer", "mode", mode.lower(), ["fan_in", "fan_out"])
    return _calculate_fan_in_and_fan_out(shape)[mode == "fan_out"]


def _calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on the deviation that keeps the variance through `nonlinearity`."""
    if nonlinearity == "leaky_relu":
        if isinstance(param, bool) or not isinstance(param, numbers.Real | None):
            raise ValueError(check.rule("initializer", f"the slope must be a number, not {param}"))
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    linear = "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"
    gains = {**dict.fromkeys(linear.split(), 1), "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2)}
    check.one_of("initializer", "nonlinearity", nonlinearity, [*gains, "leaky_relu"])
    return gains[nonlinearity]


def _random(kind: _Distribution, shape: Ints, a: float, b: float, dtype: mstype.Type) -> Tensor:
    drawn_as = dtype if dtype.is_floating_point else mstype.float32
    values = _core.random(kind, shape, a, b, drawn_as, None, device_of_first_values())
    return _core.cast(values, dtype)


def _init_random_normal(mean: float, sigma: float, shape: Ints) -> np.ndarray:
    return _random("normal", shape, mean, sigma, mstype.float32).asnumpy()


def _init_random_uniform(a: float, b: float, shape: Ints) -> np.ndarray:
    return _random("uniform", shape, a, b, mstype.float32).asnumpy()


def _init_truncated_normal(
    a: float, b: float, mean: float, sigma: float, shape: _Shape
) -> np.ndarray:
    return TruncatedNormal(sigma, mean, a, b)._make(shape, mstype.float32).asnumpy()


def random_normal(*args: Any) -> None:
    """Fill a tensor, as 1.x did: the arguments are ([mean, sigma,] shape, seed, seed2, tensor)."""
    *moments, shape, seed, seed2, output = args
    mean, sigma = moments or (0, 1)
    stream = (seed, seed2) if seed or seed2 else None
    _core.assign(output, _core.random("normal", shape, mean, sigma, output.dtype, stream, output))


def _with_variance(distribution: str, variance: float, shape: _Shape, dtype: mstype.Type) -> Tensor:
    deviation = math.sqrt(variance)
    if distribution == "uniform":
        return Uniform(math.sqrt(3) * deviation)._make(shape, dtype)
    if distribution == "truncated_normal":
        return TruncatedNormal(deviation / _TRUNCATED_DEVIATION)._make(shape, dtype)
    return Normal(deviation)._make(shape, dtype)


class Constant(_TensorInitializer):
    """Every element is `value`, which may also be an array that broadcasts to the shape.

    A plain number in the place of an initializer means the same.

    >>> from sporeling.common.initializer import Constant, initializer
    >>> initializer(Constant([1, 2]), (2, 2)).tolist()
    [[1.0, 2.0], [1.0, 2.0]]
    """

    def __init__(self, value: Operand) -> None:
        self.value = value

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        result = _core.empty(shape, dtype, None)
        _core.assign(result, _core.broadcast_to(Tensor(self.value, dtype), shape))
        return result


@_register("zeros")
class Zero(_TensorInitializer):
    """Every element is 0. Its name is 'zeros'.

    >>> from sporeling.common.initializer import Zero
    >>> nn.Dense(3, 2, bias_init=Zero()).bias.tolist()
    [0.0, 0.0]
    """

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        return _core.full(shape, 0, dtype, device_of_first_values())


@_register("ones")
class One(_TensorInitializer):
    """Every element is 1."""

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        return _core.full(shape, 1, dtype, device_of_first_values())


@_register()
class Uniform(_TensorInitializer):
    """Uniform between `-scale` and `scale`, whatever the shape. Its name is 'uniform'.

    >>> from sporeling.common.initializer import Uniform, initializer
    >>> w = initializer(Uniform(0.5), (100, 100)).asnumpy()
    >>> print(f"{w.min():.2f} {w.max():.2f}")
    -0.50 0.50
    """

    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        return _random("uniform", shape, -abs(self.scale), abs(self.scale), dtype)


@_register()
class Normal(_TensorInitializer):
    """Normal, with the standard deviation `sigma`, which comes before `mean`.

    Its name is 'normal'.

    >>> from sporeling.common.initializer import Normal, initializer
    >>> w = initializer(Normal(2, 5), (300, 300)).asnumpy()
    >>> print(f"{w.mean():.1f} {w.std():.1f}")
    5.0 2.0
    """

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        self.sigma, self.mean = sigma, mean

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        sigma = check.number(self, "sigma", self.sigma, 0)
        return _random("normal", shape, self.mean, sigma, dtype)


@_register()
class TruncatedNormal(_TensorInitializer):
    """Normal, kept between the values `a` and `b`. Its name is 'truncatednormal'.

    The default bounds are special: they mean two deviations to each side of `mean`. `sigma` is the
    deviation before the cut, so with them that of the values is `0.88 * sigma`.

    >>> from sporeling.common.initializer import TruncatedNormal, initializer
    >>> w = initializer(TruncatedNormal(0.1), (300, 300)).asnumpy()
    >>> print(f"{w.min():.2f} {w.max():.2f} {w.std():.3f}")
    -0.20 0.20 0.088
    """

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        low, high = self.a, self.b
        if (low, high) != (-2, 2):
            sigma = check.positive(self, "sigma", self.sigma)
            low, high = (low - self.mean) / sigma, (high - self.mean) / sigma
        standard = _random("truncated_normal", shape, low, high, mstype.float32)
        with autocast(None):
            values = standard * self.sigma + self.mean
        if not dtype.is_floating_point:
            return _core.cast(values, dtype)
        ends = (self.a, self.b)
        if ends == (-2, 2):
            ends = (self.mean - 2 * self.sigma, self.mean + 2 * self.sigma)
        return within(values, *ends, dtype, closed=True)


class _Xavier(_TensorInitializer):
    _distribution: str

    def __init__(self, gain: float = 1) -> None:
        self.gain = gain

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        variance = 2 * self.gain**2 / max(1, sum(_calculate_fan_in_and_fan_out(shape)))
        return _with_variance(self._distribution, variance, shape, dtype)


@_register("xavier_normal")
class XavierNormal(_Xavier):
    """Normal, with the variance `2 * gain**2 / (fan_in + fan_out)`."""

    _distribution = "normal"


@_register("xavier_uniform")
class XavierUniform(_Xavier):
    """Uniform, with the variance `2 * gain**2 / (fan_in + fan_out)`.

    For a weight shaped (out, in, window...), the fans are `in` and `out` times the size of the
    window. The bound is `gain * sqrt(6 / (fan_in + fan_out))`. Its name is 'xavier_uniform'.

    >>> from sporeling.common.initializer import XavierUniform, initializer
    >>> w = initializer(XavierUniform(), (400, 200)).asnumpy()
    >>> print(f"{w.max():.3f}")
    0.100
    """

    _distribution = "uniform"


class _He(_TensorInitializer):
    _distribution: str

    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        gain = _calculate_gain(self.nonlinearity, self.negative_slope)
        variance = gain**2 / max(1, _calculate_correct_fan(shape, self.mode))
        return _with_variance(self._distribution, variance, shape, dtype)


@_register("he_normal")
class HeNormal(_He):
    """Normal, with the variance `gain**2 / fan` for the gain of `nonlinearity`.

    For a weight shaped (out, in, window...), the fan is the size of the window times `in`, or with
    `mode='fan_out'` times `out`. The gain is `sqrt(2 / (1 + negative_slope**2))` for 'leaky_relu',
    `sqrt(2)` for 'relu', 5/3 for 'tanh', and 1 for 'linear' and 'sigmoid'. Its name is 'he_normal'.

    >>> from sporeling.common.initializer import HeNormal, initializer
    >>> w = initializer(HeNormal(), (400, 8, 5, 5)).asnumpy()
    >>> print(f"{w.std():.2f}")
    0.10
    """

    _distribution = "normal"


@_register("he_uniform")
class HeUniform(_He):
    """Uniform, with the variance `gain**2 / fan` for the gain of `nonlinearity`.

    The bound is `gain * sqrt(3 / fan)`, with the fan and the gain as in `HeNormal`. Its name is
    'he_uniform'.

    >>> from sporeling.common.initializer import HeUniform, initializer
    >>> w = initializer(HeUniform(), (100, 600)).asnumpy()
    >>> print(f"{w.max():.3f}")
    0.100
    """

    _distribution = "uniform"


@_register()
class VarianceScaling(_TensorInitializer):
    """Random, with the variance `scale / fan`."""

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal"
    ) -> None:
        self.scale = check.positive(self, "scale", scale)
        self.mode = check.one_of(self, "mode", mode, ["fan_in", "fan_out", "fan_avg"])
        choices = ["uniform", "truncated_normal", "untruncated_normal"]
        self.distribution = check.one_of(self, "distribution", distribution, choices)

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        fan_in, fan_out = _calculate_fan_in_and_fan_out(shape)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        return _with_variance(self.distribution, self.scale / max(1, fan), shape, dtype)


@_register()
class Identity(Initializer):
    """A matrix with ones on its diagonal."""

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr.shape, 2, 2)
        arr[...] = np.eye(*arr.shape)


@_register()
class Dirac(Initializer):
    """The weight of a convolution that passes its input channels through, in each group."""

    def __init__(self, groups: int = 1) -> None:
        self.groups = groups

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr.shape, 3, 5)
        per_group, left_over = divmod(len(arr), check.integer(self, "groups", self.groups, 1))
        if left_over:
            rule = f"'groups' must divide the first size, but got {self.groups} and {len(arr)}"
            raise ValueError(check.rule(self, rule))
        arr[...] = 0
        centre = [size // 2 for size in arr.shape[2:]]
        arr[(..., *centre)] = np.tile(np.eye(per_group, arr.shape[1]), (self.groups, 1))


@_register()
class Orthogonal(Initializer):
    """Orthonormal rows or columns times `gain`, with all axes but the first taken as one."""

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr.shape, 2)
        rows, columns = len(arr), math.prod(arr.shape[1:])
        tall = _random("normal", (max(rows, columns), min(rows, columns)), 0, 1, mstype.float64)
        q, r = np.linalg.qr(tall.asnumpy())
        # The factorisation's choice of signs is not uniform.
        q *= self.gain * np.sign(np.diagonal(r))
        arr[...] = (q.T if rows < columns else q).reshape(arr.shape)


@_register()
class Sparse(Initializer):
    """A normal matrix in which the share `sparsity` of each column is 0."""

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        self.sparsity, self.sigma = sparsity, sigma

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr.shape, 2, 2)
        arr[...] = _init_random_normal(0, self.sigma, arr.shape)
        shuffled_rows = _init_random_uniform(0, 1, arr.shape).argsort(axis=0)
        np.put_along_axis(arr, shuffled_rows[: math.ceil(self.sparsity * len(arr))], 0, axis=0)


def initializer(
    init: _Init, shape: Ints | None = None, dtype: DTypeLike = mstype.float32
) -> Tensor:
    """Return a tensor filled by `init`: an Initializer, its name or a number.

    A name is that of a class in any case ('HeUniform'), or one such as 'zeros', 'ones', 'he_normal'
    or 'xavier_uniform'. The values are made at once, and `set_seed` makes them repeat. A Tensor
    comes back as it is, if it has the shape.

    >>> from sporeling.common.initializer import initializer
    >>> Parameter(initializer("ones", (2, 3)), name="w").tolist()
    [[1.0, 1.0, 1.0], [1.0, 1.0, 1.0]]
    >>> initializer(7, 2, ms.int32).tolist()
    [7, 7]
    """
    check.typed("initializer", "init", init, Tensor, str, Initializer, numbers.Number)
    if shape is not None:
        sizes = shape if isinstance(shape, tuple | list) else [shape]
        if not all(isinstance(size, int | np.integer) and size >= 0 for size in sizes):
            raise ValueError(check.rule("initializer", f"'shape' must hold sizes, but got {shape}"))
        shape = tuple(map(int, sizes))
    if isinstance(init, Tensor):
        if shape not in (None, init.shape):
            rule = f"a Tensor given as 'init' must have shape {shape}, but got {init.shape}"
            raise ValueError(check.rule("initializer", rule))
        return init
    if shape is None:
        raise TypeError(check.rule("initializer", "'shape' is needed unless 'init' is a Tensor"))
    if isinstance(init, str):
        name = check.one_of("initializer", "init", init.lower(), _INITIALIZER_ALIAS)
        maker = _INITIALIZER_ALIAS[name]()
    else:
        maker = init if isinstance(init, Initializer) else Constant(init)
    if not isinstance(dtype, mstype.Type):
        dtype = mstype.pytype_to_dtype(dtype)
    if type(maker)._initialize is _TensorInitializer._initialize:
        return maker._make(shape, dtype)
    filled_as = np.float32 if dtype is mstype.bfloat16 else mstype.dtype_to_nptype(dtype)
    maker(array := np.zeros(shape, filled_as))
    return _core.cast(_conversion.share_array(array), dtype)


Tensor._initialized = staticmethod(initializer)
