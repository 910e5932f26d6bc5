"""Rules for a tensor's first values. They run at once, and draw from the default generator."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import _conversion
from sporeling.common import dtype as mstype
from sporeling.common._bounds import within
from sporeling.common._modes import autocast
from sporeling.common.tensor import Tensor

__all__ = [
    "Constant",
    "Dirac",
    "HeNormal",
    "HeUniform",
    "Identity",
    "Initializer",
    "Normal",
    "One",
    "Orthogonal",
    "Sparse",
    "TruncatedNormal",
    "Uniform",
    "VarianceScaling",
    "XavierNormal",
    "XavierUniform",
    "Zero",
    "initializer",
]

_Shape = tuple[int, ...]
_INITIALIZER_ALIAS: dict[str, type] = {}
# Of the standard normal distribution, cut at -2 and 2.
_TRUNCATED_DEVIATION = 0.87962566103423978


class Initializer:
    """The base class. A subclass defines `_initialize(arr)`, which fills a NumPy array."""

    # What subclasses written for MindSpore 1.x pass to `random_normal`.
    seed = (0, 0)

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: np.ndarray) -> Any:
        raise NotImplementedError(check.rule(self, "the method '_initialize' must be defined"))

    def __call__(self, arr: np.ndarray) -> Any:
        return self._initialize(arr)


class _TensorInitializer(Initializer):
    """One that makes a tensor directly, with no array in between."""

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        raise NotImplementedError

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self._make(arr.shape, mstype.pytype_to_dtype(arr.dtype)).asnumpy()


def _register(*aliases: str) -> Callable[[Any], Any]:
    """Let `initializer` find the decorated class by its name and by `aliases`."""

    def register(cls: type) -> type:
        _INITIALIZER_ALIAS.update(dict.fromkeys([cls.__name__.lower(), *aliases], cls))
        return cls

    return register


def _assignment(arr: np.ndarray, num: Any) -> np.ndarray:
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


def _random(
    distribution: Literal["uniform", "normal", "truncated_normal"],
    shape: Any,
    a: float,
    b: float,
    dtype: mstype.Type,
) -> Tensor:
    drawn_as = dtype if dtype.is_floating_point else mstype.float32
    return _core.cast(_core.random(distribution, shape, a, b, drawn_as, None, None), dtype)


def _init_random_normal(mean: float, sigma: float, shape: Any) -> np.ndarray:
    return _random("normal", shape, mean, sigma, mstype.float32).asnumpy()


def _init_random_uniform(a: float, b: float, shape: Any) -> np.ndarray:
    return _random("uniform", shape, a, b, mstype.float32).asnumpy()


def _init_truncated_normal(a: float, b: float, mean: float, sigma: float, shape: Any) -> np.ndarray:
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
    """Every element is `value`, which may also be an array that broadcasts."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        result = _core.empty(shape, dtype, None)
        _core.assign(result, _core.broadcast_to(Tensor(self.value, dtype), shape))
        return result


@_register("zeros")
class Zero(_TensorInitializer):
    """Every element is 0."""

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        return _core.full(shape, 0, dtype, None)


@_register("ones")
class One(_TensorInitializer):
    """Every element is 1."""

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        return _core.full(shape, 1, dtype, None)


@_register()
class Uniform(_TensorInitializer):
    """Uniform between `-scale` and `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        return _random("uniform", shape, -abs(self.scale), abs(self.scale), dtype)


@_register()
class Normal(_TensorInitializer):
    """Normal. The deviation comes before the mean."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        super().__init__(sigma=sigma, mean=mean)
        self.sigma = sigma
        self.mean = mean

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        return _random(
            "normal", shape, self.mean, check.number(self, "sigma", self.sigma, 0), dtype
        )


@_register()
class TruncatedNormal(_TensorInitializer):
    """Normal, kept between the values `a` and `b`. The default bounds mean two deviations."""

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        super().__init__(sigma=sigma, mean=mean, a=a, b=b)
        self.sigma = sigma
        self.mean = mean
        self.a = a
        self.b = b

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        low, high = self.a, self.b
        if (low, high) != (-2, 2):
            low, high = (
                (n - self.mean) / check.positive(self, "sigma", self.sigma) for n in (low, high)
            )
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
        super().__init__(gain=gain)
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
    """Uniform, with the variance `2 * gain**2 / (fan_in + fan_out)`."""

    _distribution = "uniform"


class _He(_TensorInitializer):
    _distribution: str

    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        super().__init__(negative_slope=negative_slope, mode=mode, nonlinearity=nonlinearity)
        self.negative_slope = negative_slope
        self.mode = mode
        self.nonlinearity = nonlinearity

    def _make(self, shape: _Shape, dtype: mstype.Type) -> Tensor:
        gain = _calculate_gain(self.nonlinearity, self.negative_slope)
        variance = gain**2 / max(1, _calculate_correct_fan(shape, self.mode))
        return _with_variance(self._distribution, variance, shape, dtype)


@_register("he_normal")
class HeNormal(_He):
    """Normal, with the variance `gain**2 / fan` for the gain of `nonlinearity`."""

    _distribution = "normal"


@_register("he_uniform")
class HeUniform(_He):
    """Uniform, with the variance `gain**2 / fan` for the gain of `nonlinearity`."""

    _distribution = "uniform"


@_register()
class VarianceScaling(_TensorInitializer):
    """Random, with the variance `scale / fan`."""

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal"
    ) -> None:
        super().__init__(scale=scale, mode=mode, distribution=distribution)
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
        super().__init__(groups=groups)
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
        super().__init__(gain=gain)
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
        super().__init__(sparsity=sparsity, sigma=sigma)
        self.sparsity = sparsity
        self.sigma = sigma

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr.shape, 2, 2)
        arr[...] = _init_random_normal(0, self.sigma, arr.shape)
        shuffled_rows = _init_random_uniform(0, 1, arr.shape).argsort(axis=0)
        np.put_along_axis(arr, shuffled_rows[: math.ceil(self.sparsity * len(arr))], 0, axis=0)


def initializer(init: Any, shape: Any = None, dtype: mstype.Type = mstype.float32) -> Tensor:
    """Return a tensor filled by `init`: an Initializer, its name or a number.

    A Tensor comes back as it is, if it has the shape.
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
        init = _INITIALIZER_ALIAS[name]()
    elif not isinstance(init, Initializer):
        init = Constant(init)
    if not isinstance(dtype, mstype.Type):
        dtype = mstype.pytype_to_dtype(dtype)
    if type(init)._initialize is _TensorInitializer._initialize:
        return init._make(shape, dtype)
    array = np.zeros(
        shape, np.float32 if dtype is mstype.bfloat16 else mstype.dtype_to_nptype(dtype)
    )
    init(array)
    return _core.cast(_conversion.share_array(array), dtype)


Tensor._initialized = staticmethod(initializer)
