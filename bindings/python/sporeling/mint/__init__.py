"""Operators with the signatures of PyTorch."""

from sporeling.mint import distributed, linalg, nn, optim, special
from sporeling.mint._arrangement import (
    argsort, cat, chunk, clone, concat, flatten, index_add, index_select, item, narrow, permute,
    repeat_interleave, scatter, scatter_add, select, sort, split, squeeze, stack, topk,
)  # fmt: skip
from sporeling.mint._creation import (
    bernoulli, empty, empty_like, full, linspace, meshgrid, multinomial, normal, ones, rand,
    rand_like, randint, randint_like, randn, randn_like, randperm, zeros,
)  # fmt: skip
from sporeling.mint._elementwise import add, addcdiv, addcmul, equal, frac, isnan, sqrt, where
from sporeling.mint._layers import (
    batch_norm_elemt, batch_norm_gather_stats_with_counts, batch_norm_stats, conv_tbc, npu_gelu,
    softmax,
)  # fmt: skip
from sporeling.mint._matmul import addr_, baddbmm, bmm, cdist, dot, mv, trace, vdot
from sporeling.mint._reduction import (
    all, amax, amin, any, argmin, count_nonzero, cummax, cummin, cumsum, diff, max, mean, median,
    min, nansum, norm, prod, std, std_mean, var, var_mean,
)  # fmt: skip
from sporeling.mint.nn.functional._linear import conv2d
from sporeling.ops.elementwise._activations import sigmoid, tanh
from sporeling.ops.elementwise._arithmetic import (
    div, divide, float_power, floor_divide, fmod, lerp, maximum, minimum, mul, pow, remainder,
    subtract as sub, xlogy,
)  # fmt: skip
from sporeling.ops.elementwise._bitwise import (
    bitwise_and, bitwise_not, bitwise_or, bitwise_xor, gcd,
)  # fmt: skip
from sporeling.ops.elementwise._clipping import clamp, clip
from sporeling.ops.elementwise._comparison import (
    allclose, eq, ge, greater, greater_equal, gt, isclose, isfinite, isinf, isneginf, le, less,
    less_equal, logical_and, logical_not, logical_or, logical_xor, lt, nan_to_num, ne, not_equal,
)  # fmt: skip
from sporeling.ops.elementwise._complex import imag, polar, real
from sporeling.ops.elementwise._composed_math import exp2, log2, log10, logaddexp, logaddexp2, sinc
from sporeling.ops.elementwise._elementary import (
    abs, acos, acosh, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, asin, asinh, atan,
    atan2, atanh, ceil, cos, cosh, erf, erfc, erfinv, exp, expm1, floor, log, log1p, neg, negative,
    reciprocal, round, rsqrt, sign, sin, sinh, square, tan, trunc, trunc as fix,
)  # fmt: skip
from sporeling.ops.indexing._gather import gather_elements as gather, masked_select, nonzero, take
from sporeling.ops.indexing._sets import _sorted_unique as unique, unique_consecutive
from sporeling.ops.indexing._slicing import flip, roll
from sporeling.ops.indexing._sorting import _kthvalue as kthvalue, searchsorted
from sporeling.ops.linalg._einsum import einsum
from sporeling.ops.linalg._linear_systems import inverse, triangular_solve
from sporeling.ops.linalg._matmul import addbmm, addmm, addmv, cross, matmul, mm, outer
from sporeling.ops.reduction._extrema import argmax
from sporeling.ops.reduction._reduction import logsumexp, sum
from sporeling.ops.reduction._scan import cumprod
from sporeling.ops.reduction._statistics import histc, occurrences as bincount
from sporeling.ops.shapes._creation import arange, eye, full_like, ones_like, zeros_like
from sporeling.ops.shapes._diagonals import _matrix_diag as diag, tril, triu
from sporeling.ops.shapes._joining import dstack, hstack, tile, unbind
from sporeling.ops.shapes._shapes import (
    broadcast_to, ravel, reshape, swapaxes, swapdims as transpose, t, unsqueeze,
)  # fmt: skip


__all__ = [
    "abs", "acos", "acosh", "add", "addbmm", "addcdiv", "addcmul", "addmm", "addmv", "addr_", "all",
    "allclose", "amax", "amin", "any", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "argmax", "argmin", "argsort", "asin", "asinh", "atan", "atan2", "atanh",
    "baddbmm", "batch_norm_elemt", "batch_norm_gather_stats_with_counts", "batch_norm_stats",
    "bernoulli", "bincount", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "bmm",
    "broadcast_to", "cat", "cdist", "ceil", "chunk", "clamp", "clip", "clone", "concat", "conv2d",
    "conv_tbc", "cos", "cosh", "count_nonzero", "cross", "cummax", "cummin", "cumprod", "cumsum",
    "diag", "diff", "distributed", "div", "divide", "dot", "dstack", "einsum", "empty",
    "empty_like", "eq", "equal", "erf", "erfc", "erfinv", "exp", "exp2", "expm1", "eye", "fix",
    "flatten", "flip", "float_power", "floor", "floor_divide", "fmod", "frac", "full", "full_like",
    "gather", "gcd", "ge", "greater", "greater_equal", "gt", "histc", "hstack", "imag", "index_add",
    "index_select", "inverse", "isclose", "isfinite", "isinf", "isnan", "isneginf", "item",
    "kthvalue", "le", "lerp", "less", "less_equal", "linalg", "linspace", "log", "log1p", "log2",
    "log10", "logaddexp", "logaddexp2", "logical_and", "logical_not", "logical_or", "logical_xor",
    "logsumexp", "lt", "masked_select", "matmul", "max", "maximum", "mean", "median", "meshgrid",
    "min", "minimum", "mm", "mul", "multinomial", "mv", "nan_to_num", "nansum", "narrow", "ne",
    "neg", "negative", "nn", "nonzero", "norm", "normal", "not_equal", "npu_gelu", "ones",
    "ones_like", "optim", "outer", "permute", "polar", "pow", "prod", "rand", "rand_like",
    "randint", "randint_like", "randn", "randn_like", "randperm", "ravel", "real", "reciprocal",
    "remainder", "repeat_interleave", "reshape", "roll", "round", "rsqrt", "scatter", "scatter_add",
    "searchsorted", "select", "sigmoid", "sign", "sin", "sinc", "sinh", "softmax", "sort",
    "special", "split", "sqrt", "square", "squeeze", "stack", "std", "std_mean", "sub", "sum",
    "swapaxes", "t", "take", "tan", "tanh", "tile", "topk", "trace", "transpose",
    "triangular_solve", "tril", "triu", "trunc", "unbind", "unique", "unique_consecutive",
    "unsqueeze", "var", "var_mean", "vdot", "where", "xlogy", "zeros", "zeros_like",
]  # fmt: skip
