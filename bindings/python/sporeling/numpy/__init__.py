"""NumPy's functions on tensors. Python's ints and floats count as int32 and float32."""

from math import inf, nan, pi

from sporeling.common.dtype import (
    bool_, float16, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
)  # fmt: skip
from sporeling.numpy import fft
from sporeling.numpy._creation import (
    array, array_str, asarray, asfarray, copy, diag, diagflat, empty, empty_like, eye, full,
    full_like, identity, ones, ones_like, promote_types, rand, randint, randn, result_type, tri,
    tril, triu, zeros, zeros_like,
)  # fmt: skip
from sporeling.numpy._elementwise import (
    abs, absolute, add, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, around,
    bitwise_and, bitwise_not, bitwise_or, bitwise_xor, cbrt, ceil, clip, copysign, cos, cosh,
    deg2rad, divide, divmod, exp, exp2, expm1, fabs, fix, float_power, floor, floor_divide, fmod,
    gcd, heaviside, hypot, invert, lcm, log, log1p, log2, log10, logaddexp, logaddexp2, maximum,
    minimum, mod, multiply, negative, positive, power, rad2deg, radians, reciprocal, remainder,
    rint, round, sign, sin, sinh, sqrt, square, subtract, tan, tanh, true_divide, trunc,
)  # fmt: skip
from sporeling.numpy._grids import (
    arange, bartlett, blackman, diag_indices, geomspace, hamming, hanning, indices, ix_, linspace,
    logspace, meshgrid, mgrid, ogrid, tril_indices, tril_indices_from, triu_indices,
    triu_indices_from,
)  # fmt: skip
from sporeling.numpy._histograms import (
    bincount, histogram, histogram2d, histogram_bin_edges, histogramdd,
)  # fmt: skip
from sporeling.numpy._indexing import (
    apply_along_axis, apply_over_axes, argwhere, choose, digitize, piecewise, ravel_multi_index,
    searchsorted, select, take, take_along_axis, unravel_index, where,
)  # fmt: skip
from sporeling.numpy._joining import (
    append, array_split, column_stack, concatenate, dsplit, dstack, hsplit, hstack, repeat, split,
    stack, tile, vsplit, vstack,
)  # fmt: skip
from sporeling.numpy._logic import (
    array_equal, array_equiv, equal, greater, greater_equal, in1d, intersect1d, isclose, isfinite,
    isin, isinf, isnan, isneginf, isposinf, isscalar, less, less_equal, logical_and, logical_not,
    logical_or, logical_xor, not_equal, setdiff1d, signbit, unique,
)  # fmt: skip
from sporeling.numpy._padding import pad
from sporeling.numpy._products import (
    convolve, correlate, cross, dot, inner, kron, matmul, matrix_power, multi_dot, outer, polyadd,
    polyder, polyint, polymul, polysub, polyval, tensordot, vander,
)  # fmt: skip
from sporeling.numpy._reduction import (
    amax, amin, argmax, argmin, average, corrcoef, count_nonzero, cov, max, mean, min, nanmax,
    nanmean, nanmin, nanstd, nansum, nanvar, norm, ptp, sometrue, std, sum, trace, var,
)  # fmt: skip
from sporeling.numpy._sequences import (
    cumprod, cumsum, diff, ediff1d, gradient, interp, nancumsum, trapz, unwrap,
)  # fmt: skip
from sporeling.numpy._shapes import (
    atleast_1d, atleast_2d, atleast_3d, broadcast_arrays, broadcast_to, diagonal, expand_dims, flip,
    fliplr, flipud, moveaxis, ravel, reshape, roll, rollaxis, rot90, size, squeeze, swapaxes,
    transpose,
)  # fmt: skip

int_, uint, float_ = int32, uint32, float32
PINF, NINF = inf, -inf


__all__ = [
    "NINF", "PINF", "abs", "absolute", "add", "amax", "amin", "append", "apply_along_axis",
    "apply_over_axes", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "argmax", "argmin", "argwhere", "around", "array", "array_equal", "array_equiv",
    "array_split", "array_str", "asarray", "asfarray", "atleast_1d", "atleast_2d", "atleast_3d",
    "average", "bartlett", "bincount", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "blackman", "bool_", "broadcast_arrays", "broadcast_to", "cbrt", "ceil", "choose", "clip",
    "column_stack", "concatenate", "convolve", "copy", "copysign", "corrcoef", "correlate", "cos",
    "cosh", "count_nonzero", "cov", "cross", "cumprod", "cumsum", "deg2rad", "diag", "diag_indices",
    "diagflat", "diagonal", "diff", "digitize", "divide", "divmod", "dot", "dsplit", "dstack",
    "ediff1d", "empty", "empty_like", "equal", "exp", "exp2", "expand_dims", "expm1", "eye", "fabs",
    "fft", "fix", "flip", "fliplr", "flipud", "float16", "float32", "float64", "float_",
    "float_power", "floor", "floor_divide", "fmod", "full", "full_like", "gcd", "geomspace",
    "gradient", "greater", "greater_equal", "hamming", "hanning", "heaviside", "histogram",
    "histogram2d", "histogram_bin_edges", "histogramdd", "hsplit", "hstack", "hypot", "identity",
    "in1d", "indices", "inf", "inner", "int8", "int16", "int32", "int64", "int_", "interp",
    "intersect1d", "invert", "isclose", "isfinite", "isin", "isinf", "isnan", "isneginf",
    "isposinf", "isscalar", "ix_", "kron", "lcm", "less", "less_equal", "linspace", "log", "log1p",
    "log2", "log10", "logaddexp", "logaddexp2", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logspace", "matmul", "matrix_power", "max", "maximum", "mean", "meshgrid",
    "mgrid", "min", "minimum", "mod", "moveaxis", "multi_dot", "multiply", "nan", "nancumsum",
    "nanmax", "nanmean", "nanmin", "nanstd", "nansum", "nanvar", "negative", "norm", "not_equal",
    "ogrid", "ones", "ones_like", "outer", "pad", "pi", "piecewise", "polyadd", "polyder",
    "polyint", "polymul", "polysub", "polyval", "positive", "power", "promote_types", "ptp",
    "rad2deg", "radians", "rand", "randint", "randn", "ravel", "ravel_multi_index", "reciprocal",
    "remainder", "repeat", "reshape", "result_type", "rint", "roll", "rollaxis", "rot90", "round",
    "searchsorted", "select", "setdiff1d", "sign", "signbit", "sin", "sinh", "size", "sometrue",
    "split", "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "swapaxes", "take",
    "take_along_axis", "tan", "tanh", "tensordot", "tile", "trace", "transpose", "trapz", "tri",
    "tril", "tril_indices", "tril_indices_from", "triu", "triu_indices", "triu_indices_from",
    "true_divide", "trunc", "uint", "uint8", "uint16", "uint32", "uint64", "unique",
    "unravel_index", "unwrap", "vander", "var", "vsplit", "vstack", "where", "zeros", "zeros_like",
]  # fmt: skip
