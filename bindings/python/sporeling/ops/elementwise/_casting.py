"""What a tensor is made of and where it lives: dtypes, devices, sizes and copies."""

import math
from collections.abc import Callable, Sequence
from typing import Any, overload

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._types import DeviceLike, DTypeLike, MaybeDType, Number, Operand
from sporeling.common.storage import UntypedStorage
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import _primitive


def cast(input: Operand, dtype: DTypeLike) -> Tensor:
    """Return a tensor or a number as a tensor of `dtype`.

    Floats become integers by dropping the fraction. A tensor that has the dtype already is not
    copied. Gradients flow between floating dtypes.

    >>> ops.cast(Tensor([1.7, -1.7]), ms.int32).tolist()
    [1, -1]
    """
    if isinstance(input, Tensor):
        return _core.astype(input, dtype)
    return to_tensor(input, mstype.pytype_to_dtype(dtype))


@_primitive
def Cast(input_x: Operand, dtype: DTypeLike) -> Tensor:
    """Return a tensor or a number as a tensor of `dtype`.

    The primitive of `ops.cast`. Floats become integers by dropping the fraction.

    >>> cast = ops.Cast()
    >>> print(cast(Tensor([1, 2]), ms.float16).dtype)
    Float16
    """
    return _core.astype(input_x, dtype) if isinstance(input_x, Tensor) else cast(input_x, dtype)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `input` with the dtype of `other`."""
    return _core.astype(input, dtype(other))


def scalar_cast(input_x: Number | Tensor, input_y: mstype.Type) -> float:
    """Return a number as the Python number that stands for the dtype `input_y`."""
    return mstype.dtype_to_pytype(input_y)(input_x)


def dtype(x: Tensor) -> mstype.Type:
    """Return the type of the elements.

    It is the same as `x.dtype`.

    >>> print(ops.dtype(Tensor([1.0])), ops.DType()(Tensor([1])))
    Float32 Int64
    """
    return x.dtype if isinstance(x, Tensor) else check.typed("DType", "x", x, Tensor)


def shape(input_x: Tensor) -> tuple[int, ...]:
    """Return the sizes of the axes.

    It is the same tuple as `input_x.shape`. `ops.dyn_shape` gives a tensor.

    >>> x = ops.zeros((2, 3))
    >>> ops.shape(x), ops.Shape()(x)
    ((2, 3), (2, 3))
    """
    if isinstance(input_x, Tensor):
        return input_x.shape
    return check.typed("Shape", "input_x", input_x, Tensor)


def dyn_shape(input_x: Tensor) -> Tensor:
    """Return the sizes of the axes as an int64 tensor."""
    return to_tensor(shape(input_x), mstype.int64, input_x)


def rank(input_x: Tensor) -> int:
    """Return the number of axes."""
    return check.typed("Rank", "input_x", input_x, Tensor).ndim


def size(input_x: Tensor) -> int:
    """Return the number of elements."""
    return check.typed("Size", "input_x", input_x, Tensor).size


def numel(input: Tensor) -> int:
    """Return the number of elements."""
    return size(input)


def is_floating_point(input: Tensor) -> bool:
    """Return whether the elements are floats."""
    return dtype(input).is_floating_point


def is_complex(input: Tensor) -> bool:
    """Return whether the elements are complex."""
    return dtype(input).is_complex


def deepcopy(input_x: Tensor) -> Tensor:
    """Return the values in new memory."""
    return _core.clone(input_x)


def move_to(input: Tensor, to: str = "CPU", blocking: bool = True) -> Tensor:
    """Return the values on the device called `to`."""
    return _core.to_device(input, to)


@_primitive
def DynamicShape(input_x: Tensor, *, dtype: object = 9) -> Tensor:
    """The former name of `TensorShape`."""
    return dyn_shape(input_x)


@_primitive
def TensorToTuple(x: Tensor) -> tuple[Any, ...]:
    """Return the elements of a vector as Python numbers."""
    return tuple(x.reshape(-1).tolist())


shape_ = shape
DType = _primitive(dtype, "DType")
MoveTo = _primitive(move_to, "MoveTo")
Rank = _primitive(rank, "Rank")
ScalarCast = _primitive(scalar_cast, "ScalarCast")
Shape = _primitive(shape, "Shape")
Size = _primitive(size, "Size")
TensorShape = _primitive(dyn_shape, "TensorShape")
TypeAs = _primitive(type_as, "TypeAs")


def _caster(target: mstype.Type) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return _core.astype(self, target)

    method.__doc__ = f"Return the values as {target}."
    return method


class _Methods(TensorMethods):
    def to(
        self: Tensor,
        *args: MaybeDType | Tensor | bool,
        dtype: MaybeDType = None,
        device: DeviceLike = None,
        other: Tensor | None = None,
        non_blocking: bool = False,
        copy: bool = False,
    ) -> Tensor:
        """Return the values with a dtype, on a device, or both. A tensor stands for its own two."""
        flags = []
        for arg in args if other is None else (other, *args):
            if isinstance(arg, bool):
                flags.append(arg)
            elif isinstance(arg, Tensor):
                device, dtype = arg, arg.dtype
            elif isinstance(arg, str) and arg.lower().startswith(("cpu", "ascend", "gpu", "npu")):
                device = arg
            elif arg is not None:
                dtype = arg
        result = self if dtype is None else _core.astype(self, dtype)
        if device is not None:
            result = _core.to_device(result, device)
        return _core.clone(result) if copy or any(flags[1:]) else result

    def to_(self: Tensor, device: DeviceLike = None, non_blocking: bool = False) -> Tensor:
        """Move this tensor to `device`, and return it."""
        _core.rebind(self, _core.to_device(self, device))
        return self

    @overload
    def type(self: Tensor, dtype: None = None) -> str: ...
    @overload
    def type(self: Tensor, dtype: DTypeLike) -> Tensor: ...
    def type(self: Tensor, dtype: MaybeDType = None) -> Tensor | str:
        """Return the values as `dtype`, or without one the name of the present dtype."""
        return str(self.dtype) if dtype is None else _core.astype(self, dtype)

    def is_signed(self: Tensor) -> bool:
        """Return whether the dtype has negative values."""
        return self.dtype.is_signed

    def clone(self: Tensor) -> Tensor:
        """Return the values in new memory. Gradients flow through."""
        return _core.clone(self)

    def contiguous(self: Tensor) -> Tensor:
        """Return the values in row-major memory, which may be this tensor's own."""
        return self if self.is_contiguous() else _core.visibly_packed(self)

    is_meta = const_arg = False

    def set_const_arg(self: Tensor, const_arg: bool = True) -> Tensor:
        """Set `const_arg`, which only a graph compiler would read, and return this tensor."""
        self.const_arg = check.typed("set_const_arg", "const_arg", const_arg, bool)
        return self

    def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
        """Return this tensor: a gradient query names the tensors that it follows."""
        return self

    def pin_memory(self: Tensor) -> Tensor:
        """Return this tensor: copies to a device need no special memory."""
        return self

    def is_pinned(self: Tensor) -> bool:
        """Return False: no memory is pinned, or shared between processes."""
        return False

    is_shared = is_pinned

    def data_sync(self: Tensor, need_wait: bool = True) -> None:
        """Wait until the device has computed the values."""
        _core.synchronize(self)

    flush_from_cache = data_sync

    def get_bytes(self: Tensor) -> bytes:
        """Return the elements' bytes in row-major order."""
        return self.asnumpy().tobytes()

    def is_contiguous(self: Tensor) -> bool:
        """Return whether the elements lie row-major and without gaps."""
        return _core.visible_layout(self)._contiguous

    @overload
    def stride(self: Tensor, dim: None = None) -> list[int]: ...
    @overload
    def stride(self: Tensor, dim: int) -> int: ...
    def stride(self: Tensor, dim: int | None = None) -> int | list[int]:
        """Return the elements from one position to the next, along `dim` or along each axis."""
        strides = _core.visible_layout(self)._strides
        return list(strides) if dim is None else strides[_core.wrap_axis("stride", dim, self.ndim)]

    def untyped_storage(self: Tensor) -> UntypedStorage:
        """Return the memory that this tensor shares with its views."""
        return UntypedStorage(self)

    storage = untyped_storage

    def storage_offset(self: Tensor) -> int:
        """Return how many elements of the memory come before the first of this tensor."""
        return _core.visible_layout(self)._offset

    def data_ptr(self: Tensor) -> int:
        """Return the address of the first element."""
        return self._address

    def copy_(self: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
        """Overwrite this tensor with `src`, broadcast and converted, and return it."""
        _core.copy_into(self, _core.to_device(src, self) if isinstance(src, Tensor) else src)
        return self

    def set_(
        self: Tensor,
        source: Tensor | UntypedStorage | None = None,
        storage_offset: int = 0,
        size: Sequence[int] | None = None,
        stride: Sequence[int] | None = None,
    ) -> Tensor:
        """Make this a view of a tensor or a storage, or of `size` elements of it, or else empty."""
        if isinstance(source, UntypedStorage):
            check.one_of("set_", "the dtype of the storage", source.dtype, [self.dtype])
            source = source._elements
        if source is None:
            source = _core.empty(0, self.dtype, self)
        elif size is not None:
            stride = stride or [math.prod(size[axis + 1 :]) for axis in range(len(size))]
            source = _core.as_strided(source, size, stride, storage_offset)
        _core.rebind(self, source)
        return self

    def set_dtype(self: Tensor, dtype: DTypeLike) -> mstype.Type:
        """Convert this tensor to `dtype`, and return that."""
        _core.rebind(self, _core.astype(self, dtype))
        return self.dtype

    type_as = type_as
    is_complex = is_complex
    is_floating_point = is_floating_point
    bfloat16 = _caster(mstype.bfloat16)
    byte = _caster(mstype.uint8)
    double = _caster(mstype.float64)
    half = _caster(mstype.float16)
    long = _caster(mstype.int64)
    short = _caster(mstype.int16)

    # Last, as they would hide the built-in types from the annotations above.
    def float(self: Tensor) -> Tensor:
        """Return the values as float32, without a copy if they are that already.

        `half`, `bfloat16`, `double`, `bool`, `byte`, `short`, `int` and `long` do the same for
        their dtypes. For a Python number, write `float(x)` or `x.item()`.

        >>> (Tensor([1, 2]) > 1).float().tolist()
        [0.0, 1.0]
        """
        return _core.astype(self, mstype.float32)

    bool = _caster(mstype.bool_)
    int = _caster(mstype.int32)
