"""Operators, as functions and as primitive classes. Each family has one file."""

from importlib import import_module as _import_module
from typing import Any as _Any

from sporeling._autograd.jacobians import *
from sporeling._autograd.queries import *
from sporeling._facade._refused import refused_names as _refused_names
from sporeling._facade import _grad_ops
from sporeling._facade import _inner_ops
from sporeling._facade import _mint_primitives
from sporeling.ops.control import _offloading
from sporeling._facade import _scalar_ops
from sporeling._facade import _sequence_ops
from sporeling.ops.elementwise._activations import *
from sporeling.ops.convolution._adaptive_pooling import *
from sporeling.ops.elementwise._arithmetic import *
from sporeling.ops.sequence._attention import *
from sporeling.ops.elementwise._bessel import *
from sporeling.ops.elementwise._bitwise import *
from sporeling.ops.shapes._blocks import *
from sporeling.ops.elementwise._casting import *
from sporeling.ops.losses._classification_losses import *
from sporeling.ops.elementwise._clipping import *
from sporeling.ops.vision._color import *
from sporeling.ops.control._communication import *
from sporeling.ops.elementwise._comparison import *
from sporeling.ops.elementwise._complex import *
from sporeling.ops.elementwise._composed_math import *
from sporeling.ops.convolution._convolution import *
from sporeling.ops.indexing._coordinate_lists import *
from sporeling.ops.shapes._creation import *
from sporeling.ops.sequence._ctc import *
from sporeling.ops.linalg._decomposition import *
from sporeling.ops.linalg._dense import *
from sporeling.ops.vision._detection import *
from sporeling.ops.shapes._diagonals import *
from sporeling.ops.random._distributions import *
from sporeling.ops.random._dropout import *
from sporeling.ops.control._first_years import *
from sporeling.ops.linalg._einsum import *
from sporeling.ops.elementwise._elementary import *
from sporeling.ops.machinery._extension import *
from sporeling.ops.reduction._extrema import *
from sporeling.ops.vision._filtered_resize import *
from sporeling.ops.signal._fourier import *
from sporeling.ops.convolution._fractional_pooling import *
from sporeling.ops.elementwise._gamma import *
from sporeling.ops.indexing._gather import *
from sporeling.ops.control._higher_order import *
from sporeling.ops.indexing._ids import *
from sporeling.ops.vision._image_sampling import *
from sporeling.ops.shapes._joining import *
from sporeling.ops.linalg._linear_systems import *
from sporeling.ops.losses._losses import *
from sporeling.ops.linalg._matmul import *
from sporeling.ops.linalg._matrix_functions import *
from sporeling.ops.normalization._normalization import *
from sporeling.ops.shapes._padding import *
from sporeling.ops.convolution._patches import *
from sporeling.ops.convolution._pooling import *
from sporeling.ops.control._python_values import *
from sporeling.ops.elementwise._quantization import *
from sporeling.ops.random._random import *
from sporeling.ops.sequence._recurrent_layers import *
from sporeling.ops.reduction._reduction import *
from sporeling.ops.vision._regions import *
from sporeling.ops.vision._resize import *
from sporeling.ops.random._sampling import *
from sporeling.ops.reduction._scan import *
from sporeling.ops.indexing._scatter import *
from sporeling.ops.reduction._segments import *
from sporeling.ops.indexing._sets import *
from sporeling.ops.shapes._shapes import *
from sporeling.ops.indexing._slicing import *
from sporeling.ops.indexing._sorting import *
from sporeling.ops.updates._sparse_updates import *
from sporeling.ops.control._state import *
from sporeling.ops.reduction._statistics import *
from sporeling.ops.control._summaries import *
from sporeling.ops.linalg._thor import *
from sporeling.ops.updates._updates import *
from sporeling.ops.reduction._vector_norm import *
from sporeling.ops.signal._windows import *
from sporeling.ops.primitive import *
from sporeling.ops.primitive import Primitive as _Primitive

# Functions of `mint`, which is imported on first use, that are here with `_ext` after their names.
_EXTENDED = {
    "mint": """
        acos acosh addbmm addcmul addmm addmv amax amin arange arccos arccosh arcsin arcsinh arctan
        arctan2 argmax argmin argsort asin asinh atan atan2 baddbmm bernoulli bincount bitwise_and
        bitwise_or bitwise_xor bmm cummin cumsum diag diff einsum float_power frac full full_like
        gather histc index_select inverse isnan isneginf linspace log10 log2 logaddexp logsumexp
        median meshgrid mm multinomial norm normal ones_like outer pow rand rand_like randint
        randint_like randn randn_like randperm scatter_add sort stack std std_mean topk trace tril
        unbind unique var var_mean zeros_like
    """,
    "mint.linalg": "matrix_norm vector_norm",
    "mint.nn.functional": """
        adaptive_avg_pool2d avg_pool1d avg_pool2d avg_pool3d batch_norm conv2d cross_entropy dropout
        dropout2d flatten fold glu interpolate kl_div l1_loss leaky_relu log_softmax logsigmoid
        max_pool2d max_unpool2d mish mse_loss nll_loss pad selu softmax softplus unfold
    """,
}
_FROM_MINT = {
    "inplace_sigmoid": ("mint.nn.functional", "sigmoid_"),
    **{f"{n}_ext": (module, n) for module, names in _EXTENDED.items() for n in names.split()},
}


def __getattr__(name: str) -> _Any:
    if name in _FROM_MINT:
        module, function = _FROM_MINT[name]
        return getattr(_import_module(f"sporeling.{module}"), function)
    # `auto_generate` and the public modules of primitives hold many of these too.
    for private in (_grad_ops, _inner_ops, _mint_primitives, _scalar_ops, _sequence_ops):
        if isinstance(found := vars(private).get(name), type) and issubclass(found, _Primitive):
            return found
    return _refused_names(__name__)(name)
