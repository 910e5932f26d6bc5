"""The Tensor class. Its methods that are operators live with their families, in `ops`."""

import copyreg
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from sporeling import _core
from sporeling.common import _conversion, _dlpack, _printing
from sporeling.common import dtype as mstype
from sporeling.common._extremes import Extremes
from sporeling.common._living import Living
from sporeling.common._methods import AllMethods
from sporeling.common._types import DTypeLike, Operand, ShapeLike

__all__ = ["Extremes", "Tensor", "from_numpy", "is_tensor", "tensor"]

# A size that is None or a Symbol is left open.
_OpenShape = int | Sequence[object]
_Tensor = TypeVar("_Tensor", bound="Tensor")
_Method = TypeVar("_Method", bound=Callable[..., "Tensor"])
_OPERATORS: dict[Any, Callable[[Any, Any], Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.true_divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.matmul: operator.matmul,
}
# The tensors that have been given a `param_info`
described_weights: Living["Tensor"] = Living()


class _Shape(tuple[int, ...]):
    """A tuple that can also be called, since `shape` was a method before MindSpore 1.0."""

    __slots__ = ()

    def __call__(self) -> tuple[int, ...]:
        return tuple(self)

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (tuple(self),)


class Tensor(AllMethods):
    """An array of numbers on a device, whose operations a gradient query can follow.

    It copies `input_data`: an array, a number, nested lists or a Tensor. Python floats become
    float32 and Python ints int64. Without data, the initializer `init` fills `shape`.

    An array keeps its dtype, so NumPy's float64 stays float64: pass `dtype` to narrow it. A `shape`
    with None in it makes a placeholder without values. To share memory, use `from_numpy`.

    >>> Tensor([[1, 2], [3, 4]]).dtype, Tensor(0.5).dtype
    (mindspore.int64, mindspore.float32)
    >>> x = Tensor(np.arange(6).reshape(2, 3), ms.float32)
    >>> print(x[:, 1] * 2)
    [2. 8.]
    """

    __slots__ = ()
    # The function `initializer`, which is built on this class and puts itself here.
    _initialized: ClassVar["staticmethod[..., Tensor]"]

    def __init__(
        self,
        input_data: Operand | None = None,
        dtype: DTypeLike | None = None,
        shape: _OpenShape | None = None,
        init: object = None,
        const_arg: bool = False,
        device: str | None = None,
    ) -> None:
        if input_data is None:
            _core.rebind(self, self._without_data(dtype, shape, init, device))
        elif init is not None:
            raise TypeError("For 'Tensor', give 'input_data' or 'init', but not both.")
        elif isinstance(input_data, Tensor):
            source = _core.to_device(input_data, device or input_data)
            converted = source if dtype is None else _core.astype(source, dtype)
            _core.rebind(
                self, _core.clone(source) if converted.dtype is source.dtype else converted
            )
        else:
            _core.rebind(self, _conversion.to_tensor(input_data, dtype, device, True))

    def _without_data(self, dtype: Any, shape: Any, init: Any, device: str | None) -> "Tensor":
        if dtype is None or (shape is None and init is not None):
            raise TypeError("For 'Tensor', give 'input_data', or else a 'shape' and a 'dtype'.")
        if init is not None:
            return _core.to_device(self._initialized(init, shape, dtype), device)
        if isinstance(shape, int) or all(isinstance(size, int) for size in shape or [None]):
            return _core.full(shape, 0, dtype, device)
        self.__class__ = _Placeholder
        self._sizes = (-2,) if shape is None else [n if isinstance(n, int) else -1 for n in shape]
        return _core.empty(0, dtype, device)

    @staticmethod
    def from_numpy(array: np.ndarray) -> "Tensor":
        """Return a tensor that shares the array's memory. A read-only or reversed one is copied.

        >>> array = np.zeros(2, np.float32)
        >>> x = Tensor.from_numpy(array)
        >>> array[0] = 7
        >>> print(x)
        [7. 0.]
        """
        return _conversion.share_array(array)

    def asnumpy(self) -> np.ndarray:
        """Return a C-contiguous array. It shares the memory of a contiguous tensor on the CPU.

        So a write to either reaches the other: copy the array to keep the present values. No
        gradient passes through it.

        >>> Tensor([1, 2]).asnumpy()
        array([1, 2])
        """
        return _conversion.to_array(self)

    def numpy(self, *, force: bool = False) -> np.ndarray:
        return _conversion.to_array(self)

    numpy.__doc__ = asnumpy.__doc__

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python numbers."""
        wide = _core.cast(self, mstype.float32) if self.dtype is mstype.bfloat16 else self
        return _conversion.to_array(wide).tolist()

    def item(self, index: int | tuple[int, ...] | None = None) -> Any:
        """Return the only element, or the one at a flat position or at coordinates, as a number."""
        if index is None:
            return _core.item(self)
        return _core.item(self[index] if isinstance(index, tuple) else self.reshape(-1)[index])

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Tensor":
        """Return the values as `dtype`. Without `copy`, that may be this tensor's own memory.

        Floats become integers by dropping the fraction. Gradients pass between floating dtypes.

        >>> print(Tensor([1.9, -1.9]).astype(ms.int32))
        [ 1 -1]
        """
        result = _core.astype(self, dtype)
        return _core.clone(self) if copy and result.dtype is self.dtype else result

    def reshape(self, *shape: ShapeLike) -> "Tensor":
        """Return the elements in a new shape, in which one size may be -1.

        The sizes come one by one or as a tuple. The result is a view, unless the elements would
        have to move, as after a transpose.

        >>> ops.arange(6).reshape(2, -1).shape
        (2, 3)
        """
        return _core.reshape(self, shape[0] if len(shape) == 1 else shape)

    def copy(self) -> "Tensor":
        """Return the values in new memory. Gradients flow through."""
        return _core.clone(self)

    def move_to(self, to: str, blocking: bool = True) -> "Tensor":
        """Return the values on the device called `to`."""
        return _core.to_device(self, to)

    def assign_value(self, value: "Tensor") -> "Tensor":
        """Take on the values, shape and dtype of `value`, and return this tensor."""
        value = _conversion.to_tensor(value)
        if value.shape == self.shape and value.dtype is self.dtype:
            _core.assign(self, value)
        else:
            _core.replace_value(self, _core.clone(_core.stop_gradient(value)))
        return self

    def init_data(self, *args: object, **kwargs: object) -> "Tensor":
        """Return this tensor: initializers fill it when it is made.

        >>> print(ms.common.initializer.initializer("ones", (2,)).init_data())
        [1. 1.]
        """
        return self

    to_tensor = value = init_data
    has_init = init_flag = virtual_flag = False
    init = None

    @property
    def data(self) -> "Tensor":
        """The same memory, as a constant. Assigning to it gives the tensor new values.

        No gradient passes through it, but writes do.

        >>> w = Parameter(Tensor([3.0]))
        >>> print(ms.grad(lambda: w * w.data, None, w)())
        [3.]
        """
        return self._constant()

    @data.setter
    def data(self, value: "Tensor") -> None:
        self.assign_value(value)

    @property
    def param_info(self) -> object:
        """What describes a weight: a Parameter itself, or what a library has set for its own."""
        return vars(self).get("_param_info", self if "_name" in vars(self) else None)

    @param_info.setter
    def param_info(self, info: object) -> None:
        # Such a library also gathers gradients in `grad`, which starts as None in MindSpore.
        vars(described_weights.add(self)).update(_param_info=info, grad=vars(self).get("grad"))

    @staticmethod
    def _make_subclass(kind: type[_Tensor], data: "Tensor", require_grad: bool = False) -> _Tensor:
        return _adopt(kind, _core.stop_gradient(data), {})

    def _constant(self) -> "Tensor":
        return _core.stop_gradient(self)

    @property
    def itemsize(self) -> int:
        """The bytes per element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all the elements."""
        return self.size * self.dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis."""
        return tuple(stride * self.dtype.itemsize for stride in _core.visible_layout(self)._strides)

    def dim(self) -> int:
        """Return the number of axes."""
        return self.ndim

    def numel(self) -> int:
        """Return the number of elements."""
        return self.size

    ndimension = dim
    nelement = numel

    def __iter__(self) -> Iterator["Tensor"]:
        return (_core.select(self, 0, i) for i in range(len(self)))

    # They give a new tensor, so `x += y` leaves the other names of `x` alone.
    __iadd__ = _core.TensorBase.__add__
    __isub__ = _core.TensorBase.__sub__
    __imul__ = _core.TensorBase.__mul__
    __itruediv__ = _core.TensorBase.__truediv__
    __ifloordiv__ = _core.TensorBase.__floordiv__
    __imod__ = _core.TensorBase.__mod__

    def __contains__(self, value: object) -> bool:
        matches = self == value
        return isinstance(matches, Tensor) and bool(_core.any(matches, None, False))

    def __round__(self, ndigits: int | None = None) -> "Tensor":
        return self.round(decimals=ndigits or 0)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        converts = dtype is not None and np.dtype(dtype) != mstype.dtype_to_nptype(self.dtype)
        if copy is False and (converts or self.device != "CPU" or not self.is_contiguous()):
            found = f"{self.dtype} with strides {self.stride()} on {self.device}"
            rule = "only a contiguous CPU tensor of the dtype asked for can be shared"
            raise ValueError(f"For 'asarray', {rule}, but got {found}.")
        array = _conversion.to_array(self)
        return array.astype(dtype or array.dtype, copy=bool(copy))

    __dlpack__ = _dlpack.export
    __dlpack_device__ = _dlpack.device_of
    to_dlpack = _dlpack.to_dlpack
    from_dlpack = staticmethod(_dlpack.from_dlpack)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        # NumPy's functions give arrays, as in MindSpore. But `np.sqrt(2) * x` and arithmetic that
        # a gradient query is following must stay tensors, or the gradient would be lost.
        is_operator = method == "__call__" and ufunc in _OPERATORS and not kwargs
        if is_operator and (isinstance(inputs[0], np.generic) or _core.is_tracked(self)):
            return _OPERATORS[ufunc](*map(_wrapped, inputs))
        if "out" in kwargs:
            kwargs["out"] = tuple(map(_unwrapped, kwargs["out"]))
        if "where" in kwargs:
            kwargs["where"] = _unwrapped(kwargs["where"])
        return getattr(ufunc, method)(*map(_unwrapped, inputs), **kwargs)

    def __repr__(self) -> str:
        return _printing.describe(self)

    def __str__(self) -> str:
        wide = _core.cast(self, mstype.float32) if self.dtype is mstype.bfloat16 else self
        return str(_conversion.to_array(wide))

    def __format__(self, format_spec: str) -> str:
        return format(_core.item(self), format_spec) if format_spec else str(self)

    def __copy__(self) -> "Tensor":
        return self.__deepcopy__({})

    def __deepcopy__(self, memo: dict[int, object]) -> "Tensor":
        return _adopt(type(self), _core.clone(self), vars(self))

    def __reduce__(self) -> tuple[object, ...]:
        elements = _conversion.to_array(_core.buffer_alias(self))
        return copyreg.__newobj__, (type(self),), (elements, self.dtype, vars(self))  # type: ignore[attr-defined]

    def __setstate__(self, state: tuple[np.ndarray, mstype.Type, dict[str, object]]) -> None:
        _fill(self, _core.copy_array(state[0], state[1], None), state[2])


class _Placeholder(Tensor):
    """Describes an input with open sizes for `Cell.set_inputs`. It has no values."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._sizes)

    @property
    def ndim(self) -> int:
        return len(self._sizes)

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value= <uninitialized>)"

    __str__ = __repr__

    def __reduce__(self) -> tuple[object, ...]:
        sizes = None if self.shape == (-2,) else [None if n < 0 else n for n in self.shape]
        return Tensor, (None, self.dtype, sizes)


def _wrapped(value: object) -> object:
    return _conversion.as_operand(value) if isinstance(value, np.ndarray | np.generic) else value


def _unwrapped(value: object) -> object:
    return _conversion.to_array(value) if isinstance(value, Tensor) else value


def _fill(result: _Tensor, value: Tensor, attributes: Mapping[str, object]) -> _Tensor:
    _core.rebind(result, value)
    # Hooks stay with the tensor that they were registered on.
    result.__dict__.update(attributes)
    result.__dict__.pop("_kept_hooks", None)
    return result


def _adopt(cls: type[_Tensor], value: Tensor, attributes: Mapping[str, object]) -> _Tensor:
    """Return a new object of a tensor class around the handle of `value`."""
    return _fill(cls.__new__(cls), value, attributes)


def _unpickle(
    cls: type[Tensor], elements: np.ndarray, dtype: mstype.Type, attributes: dict[str, Any]
) -> Tensor:
    # Pickles of db3eda7 name this function.
    return _adopt(cls, _core.copy_array(elements, dtype, None), attributes)


def _in_place(method: _Method, fused: str = "") -> _Method:
    """Return the form of a method that overwrites its tensor, in one pass of the op `fused`."""

    @functools.wraps(method)
    def update(self: Tensor, *args: object, **kwargs: object) -> Tensor:
        is_plain = fused and len(args) == 1 and not kwargs
        if not (is_plain and _core.try_update(fused, self, args[0])):
            _core.copy_into(self, method(self, *args, **kwargs))
        return self

    update.__name__ = update.__qualname__ = f"{method.__name__}_"
    update.__doc__ = f"Overwrite this tensor with the result of `{method.__name__}`, and return it."
    return cast(_Method, update)


def tensor(
    input_data: Operand | None = None,
    dtype: DTypeLike | None = None,
    shape: _OpenShape | None = None,
    init: object = None,
    const_arg: bool = False,
    device: str | None = None,
) -> Tensor:
    """The same as `Tensor`.

    >>> print(ms.tensor([1, 2], ms.float32))
    [1. 2.]
    """
    return Tensor(input_data, dtype, shape, init, const_arg, device)


from_numpy = Tensor.from_numpy


def frombuffer(
    buffer: bytes | bytearray | memoryview | np.ndarray,
    *,
    dtype: DTypeLike,
    count: int = -1,
    offset: int = 0,
) -> Tensor:
    """Return a vector on the memory of a buffer, from byte `offset` on. Bytes are copied."""
    elements = mstype.dtype_to_nptype(mstype.pytype_to_dtype(dtype))
    return _conversion.share_array(np.frombuffer(buffer, elements, count, offset))


def is_tensor(obj: object) -> bool:
    """Return whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


_core.install(
    Tensor,
    _Shape,
    mstype.all_types,
    mstype.pytype_to_dtype,
    _conversion.as_operand,
    _conversion.as_subscript,
)
