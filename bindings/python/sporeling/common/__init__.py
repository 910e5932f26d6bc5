"""Tensors, parameters, dtypes and seeds."""

from importlib import import_module as _import_module
from typing import Any as _Any

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.common import dtype, initializer
from sporeling._autograd.compiling import *
from sporeling.common.dtype import *
from sporeling.common.dtype import Int
from sporeling.common.generator import *
from sporeling.common.parameter import *
from sporeling.common.seed import *
from sporeling.common.storage import *
from sporeling.common.tensor import Tensor, from_numpy, is_tensor


def __getattr__(name: str) -> _Any:
    # These belong to modules that are built on this one.
    if name in ("ms_memory_recycle", "recompute", "set_recursion_limit"):
        return getattr(_import_module("sporeling"), name)
    return _refused_names(__name__)(name)
