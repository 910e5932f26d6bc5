"""Tensors, parameters, dtypes and seeds."""

from sporeling.common import dtype, initializer
from sporeling.common.api import *
from sporeling.common.dtype import *
from sporeling.common.generator import *
from sporeling.common.parameter import *
from sporeling.common.seed import *
from sporeling.common.tensor import Tensor, from_numpy, is_tensor
