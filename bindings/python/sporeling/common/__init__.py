"""Tensors, parameters, dtypes and seeds."""

from sporeling.common import dtype, initializer
from sporeling.common.dtype import (
    Int, TensorType, Type, bfloat16, bool_, byte, cdouble, cfloat, complex64, complex128, double,
    dtype_to_nptype, dtype_to_pytype, float16, float32, float64, float_, get_py_obj_dtype, half,
    int8, int16, int32, int64, int_, intc, intp, issubclass_, list_, long, number, number_type,
    pytype_to_dtype, short, single, string, tensor_type, tuple_, type_none, ubyte, uint, uint8,
    uint16, uint32, uint64, uintc, uintp, ushort,
)  # fmt: skip
from sporeling.common.generator import (
    Generator, default_generator, get_rng_state, initial_seed, manual_seed, set_rng_state,
)  # fmt: skip
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.seed import get_seed, set_seed
from sporeling.common.sparse_tensor import RowTensor, RowTensorInner
from sporeling.common.storage import UntypedStorage
from sporeling.common.tensor import Tensor, from_numpy, is_tensor

# The facade adds `jit` and its kin, which are built on this package.
__all__ = [
    "Generator", "Int", "JitConfig", "Parameter", "ParameterTuple", "RowTensor", "RowTensorInner",
    "Symbol", "Tensor", "TensorType", "Type", "UntypedStorage", "bfloat16", "bool_", "byte",
    "cdouble", "cfloat", "complex64", "complex128", "default_generator", "double", "dtype",
    "dtype_to_nptype", "dtype_to_pytype", "enable_dynamic", "float16", "float32", "float64",
    "float_", "from_numpy", "get_py_obj_dtype", "get_rng_state", "get_seed", "half", "initial_seed",
    "initializer", "int8", "int16", "int32", "int64", "int_", "intc", "intp", "is_tensor",
    "issubclass_", "jit", "jit_class", "lazy_inline", "list_", "long", "manual_seed", "ms_class",
    "ms_function", "mutable", "no_inline", "number", "number_type", "pytype_to_dtype",
    "set_rng_state", "set_seed", "short", "single", "string", "tensor_type", "tuple_", "type_none",
    "ubyte", "uint", "uint8", "uint16", "uint32", "uint64", "uintc", "uintp", "ushort",
]  # fmt: skip
