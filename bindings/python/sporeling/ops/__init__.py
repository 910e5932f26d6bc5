"""Operators, as functions and as primitive classes. Each family has one file."""

from importlib import import_module as _import_module
from operator import attrgetter as _attrgetter
from typing import Any as _Any

from sporeling._autograd.jacobians import *
from sporeling._autograd.queries import *
from sporeling._refused import refused_names as _refused_names
from sporeling.ops import _grad_ops, _inner_ops
from sporeling.ops._activations import *
from sporeling.ops._adaptive_pooling import *
from sporeling.ops._arithmetic import *
from sporeling.ops._attention import *
from sporeling.ops._bessel import *
from sporeling.ops._bitwise import *
from sporeling.ops._blocks import *
from sporeling.ops._casting import *
from sporeling.ops._classification_losses import *
from sporeling.ops._clipping import *
from sporeling.ops._communication import *
from sporeling.ops._comparison import *
from sporeling.ops._composed_math import *
from sporeling.ops._convolution import *
from sporeling.ops._coordinate_lists import *
from sporeling.ops._creation import *
from sporeling.ops._ctc import *
from sporeling.ops._decomposition import *
from sporeling.ops._dense import *
from sporeling.ops._detection import *
from sporeling.ops._diagonals import *
from sporeling.ops._distributions import *
from sporeling.ops._dropout import *
from sporeling.ops._dropped import *
from sporeling.ops._einsum import *
from sporeling.ops._elementary import *
from sporeling.ops._extension import *
from sporeling.ops._extrema import *
from sporeling.ops._fractional_pooling import *
from sporeling.ops._gamma import *
from sporeling.ops._gather import *
from sporeling.ops._higher_order import *
from sporeling.ops._ids import *
from sporeling.ops._image_sampling import *
from sporeling.ops._joining import *
from sporeling.ops._linear_systems import *
from sporeling.ops._losses import *
from sporeling.ops._matmul import *
from sporeling.ops._matrix_functions import *
from sporeling.ops._normalization import *
from sporeling.ops._padding import *
from sporeling.ops._patches import *
from sporeling.ops._pooling import *
from sporeling.ops._python_values import *
from sporeling.ops._quantization import *
from sporeling.ops._random import *
from sporeling.ops._recurrent import *
from sporeling.ops._reduction import *
from sporeling.ops._resize import *
from sporeling.ops._sampling import *
from sporeling.ops._scan import *
from sporeling.ops._scatter import *
from sporeling.ops._segments import *
from sporeling.ops._sets import *
from sporeling.ops._shapes import *
from sporeling.ops._slicing import *
from sporeling.ops._sorting import *
from sporeling.ops._sparse_updates import *
from sporeling.ops._state import *
from sporeling.ops._statistics import *
from sporeling.ops._summaries import *
from sporeling.ops._thor import *
from sporeling.ops._updates import *
from sporeling.ops._vector_norm import *
from sporeling.ops._windows import *
from sporeling.ops.primitive import *

# Functions of `mint`, which is imported on first use, under the names that they have here.
_FROM_MINT = {
    "adaptive_avg_pool2d_ext": "nn.functional.adaptive_avg_pool2d",
    "inplace_sigmoid": "nn.functional.sigmoid_",
    "mse_loss_ext": "nn.functional.mse_loss",
    **{f"{name}_ext": name for name in "baddbmm bernoulli diff einsum float_power isnan".split()},
}


def __getattr__(name: str) -> _Any:
    if name in _FROM_MINT:
        return _attrgetter(_FROM_MINT[name])(_import_module("sporeling.mint"))
    return _refused_names(__name__)(name)
