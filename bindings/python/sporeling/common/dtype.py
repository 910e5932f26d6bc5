"""Element types, and the type objects that `MultitypeFuncGraph` registrations name."""

import builtins
from typing import Any

import numpy as np

from sporeling._extras import require

_by_name: dict[str, "Type"] = {}


def _find(name: str) -> "Type":
    # Pickles of db3eda7 name this function.
    return _by_name[name]


class Type:
    """A type. There is one object for each, so they compare by identity and copy as themselves."""

    def __init__(self, name: str, attribute: str = "", itemsize: builtins.int = 0) -> None:
        self._name = name
        self._attribute = attribute
        self.itemsize = itemsize
        _by_name.setdefault(name, self)

    @property
    def is_floating_point(self) -> builtins.bool:
        """Whether this is one of the real floating types."""
        return isinstance(self, Float | BFloat)

    @property
    def is_complex(self) -> builtins.bool:
        """Whether this is one of the complex types."""
        return isinstance(self, Complex)

    @property
    def is_signed(self) -> builtins.bool:
        """Whether values can be negative."""
        return isinstance(self, Int | Float | BFloat | Complex)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"mindspore.{self._attribute}" if self._attribute else self._name

    def __reduce__(self) -> str | tuple[object, ...]:
        return next(name for name, value in globals().items() if value is _find(self._name))


class Number(Type):
    """The class of the element types."""


class Bool(Number):
    """The class of `bool_`."""


class Int(Number):
    """The class of the signed integer types."""


class UInt(Number):
    """The class of the unsigned integer types."""


class Float(Number):
    """The class of the IEEE floating types."""


class BFloat(Number):
    """The class of `bfloat16`."""


class Complex(Number):
    """The class of the complex types."""


class List(Type):
    """The class of `list_`."""


class Tuple(Type):
    """The class of `tuple_`."""


class TensorType(Type):
    """The type of a tensor, with or without its element type."""

    def __init__(self, element: Type | None = None) -> None:
        super().__init__("Tensor" if element is None else f"Tensor[{element}]")
        self._element = element

    def element_type(self) -> Type | None:
        """Return the type of the elements."""
        return self._element

    def __call__(self, element: Type | None = None) -> "TensorType":
        return TensorType(element)

    def __eq__(self, other: object) -> builtins.bool:
        return isinstance(other, TensorType) and other._element is self._element

    def __hash__(self) -> builtins.int:
        return hash(self._name)

    def __reduce__(self) -> tuple[object, ...]:
        return TensorType, (self._element,)


bool_ = Bool("Bool", "bool", 1)
int8 = byte = Int("Int8", "int8", 1)
int16 = short = Int("Int16", "int16", 2)
int32 = intc = Int("Int32", "int32", 4)
int64 = intp = int_ = long = Int("Int64", "int64", 8)
uint8 = ubyte = UInt("UInt8", "uint8", 1)
uint16 = ushort = UInt("UInt16", "uint16", 2)
uint32 = uintc = UInt("UInt32", "uint32", 4)
uint64 = uintp = uint = UInt("UInt64", "uint64", 8)
float16 = half = Float("Float16", "float16", 2)
bfloat16 = BFloat("BFloat16", "bfloat16", 2)
float32 = single = Float("Float32", "float32", 4)
float64 = double = float_ = Float("Float64", "float64", 8)
complex64 = cfloat = Complex("Complex64", "complex64", 8)
complex128 = cdouble = Complex("Complex128", "complex128", 16)
bool = bool_
int = int32
float = float32

number = Type("Number")
string = Type("String")
list_ = List("List")
tuple_ = Tuple("Tuple")
function = Type("Function")
type_none = Type("None")
tensor_type = tensor = TensorType()

int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
float_type = (float16, bfloat16, float32, float64)
complex_type = (complex64, complex128)
number_type = (*int_type, *uint_type, *float_type, *complex_type)
# In the order of the C++ enumeration.
all_types = (bool_, *number_type)

_TO_NUMPY: dict[Type, Any] = {
    t: np.dtype(t._attribute).type for t in all_types if t is not bfloat16
}
_FROM_NUMPY = {np.dtype(scalar): t for t, scalar in _TO_NUMPY.items()}
_FROM_PYTHON: dict[type, Type] = {
    builtins.bool: bool_,
    builtins.int: int64,
    builtins.float: float64,
    complex: complex128,
    str: string,
    list: list_,
    tuple: tuple_,
    type(None): type_none,
}


def dtype_to_nptype(type_: Type) -> Any:
    """Return NumPy's scalar type for an element type."""
    if type_ is bfloat16:
        return require("ml_dtypes", "bfloat16").bfloat16
    if type_ not in _TO_NUMPY:
        raise TypeError(f"For 'dtype_to_nptype', there is no NumPy type for {type_!r}.")
    return _TO_NUMPY[type_]


def dtype_to_pytype(type_: Type) -> type:
    """Return the Python class of a type's values."""
    if type_ in number_type:
        if type_.is_complex:
            return complex
        return builtins.float if type_.is_floating_point else builtins.int
    for python_type, known in _FROM_PYTHON.items():
        if known is type_:
            return python_type
    raise TypeError(f"For 'dtype_to_pytype', there is no Python type for {type_!r}.")


def pytype_to_dtype(obj: object) -> Type:
    """Return the type for a Python class, or for a NumPy type or its name."""
    if isinstance(obj, Type):
        return obj
    if isinstance(obj, type) and obj in _FROM_PYTHON:
        return _FROM_PYTHON[obj]
    if isinstance(obj, str) and obj.lower() == "bfloat16":
        return bfloat16
    if isinstance(obj, str | type | np.dtype):
        described = np.dtype(obj).newbyteorder("=")
        if described in _FROM_NUMPY:
            return _FROM_NUMPY[described]
        if described.name == "bfloat16":
            return bfloat16
    raise TypeError(f"For 'dtype', a type such as float32 is needed, but got {obj!r}.")


def get_py_obj_dtype(obj: Any) -> Type:
    """Return the type of a value."""
    if isinstance(getattr(obj, "dtype", None), Type):
        return TensorType(obj.dtype)
    if isinstance(obj, Type | type):
        return pytype_to_dtype(obj)
    return function if callable(obj) else pytype_to_dtype(type(obj))


def issubclass_(type_: Type, dtype: Type) -> builtins.bool:
    """Return whether `type_` is `dtype` or a case of it, as float32 is of `number`."""
    if dtype is number:
        return isinstance(type_, Number)
    if dtype == tensor_type:
        return isinstance(type_, TensorType)
    families: dict[Type, tuple[Type, ...]] = {int_: int_type, uint: uint_type, float_: float_type}
    return type_ == dtype or type_ in families.get(dtype, ())


# `bool`, `int` and `float` are left out, since `import *` would hide the built-in ones.
__all__ = [
    "TensorType", "Type", "bfloat16", "bool_", "byte", "cdouble", "cfloat", "complex64",
    "complex128", "double", "dtype_to_nptype", "dtype_to_pytype", "float16", "float32", "float64",
    "float_", "get_py_obj_dtype", "half", "int8", "int16", "int32", "int64", "int_", "intc", "intp",
    "issubclass_", "list_", "long", "number", "number_type", "pytype_to_dtype", "short", "single",
    "string", "tensor_type", "tuple_", "type_none", "ubyte", "uint", "uint8", "uint16", "uint32",
    "uint64", "uintc", "uintp", "ushort",
]  # fmt: skip
