"""`mindspore.numpy`, held against the NumPy function of the same name."""

import re

import numpy as np

from optable import In, N, Op, Values
from optable.runtime import flat

NAN, INF = np.nan, np.inf
INTS = ("int32",)
BOTH = ("float32", "int32")
X, Y, V, W = (2, 3), (3,), (5,), (4,)
CUBE = (2, 3, 4)
POSITIVE, UNIT = In(X, 0.5, 3), In(X, -0.9, 0.9)
GAPS = [[1.5, NAN, -2], [0.25, 3, NAN], [4, -1, 2]]
SPECIAL = [0, -0.0, 1, -2, INF, -INF, NAN]
RISING = [-1.5, -0.5, 0.25, 2]
WHOLE = In(X, -9, 10)
# NumPy 2 renamed these.
FORMER = {"trapz": getattr(np, "trapezoid", None) or np.trapz, "sometrue": np.any}


class _NumPy:
    def __getattr__(self, name):
        return FORMER.get(name) or getattr(np.linalg if name in LINALG else np, name)


LINALG = ("norm", "multi_dot", "matrix_power")


def row(calls, reference=None, dtypes=("float32",), grad=1, **options):
    """`calls` are separated by '|'. NumPy evaluates the first, or `reference` if it is given."""
    spellings = [f"mnp.{call.strip()}" for call in calls.split("|")]
    source = f"np.{reference}" if reference else re.sub(r"\bmnp\.", "np.", spellings[0])
    scope = {"np": _NumPy(), "ms": np, "Tensor": np.array}

    def evaluate(*arrays):
        return flat(eval(source, scope | dict(zip(made.inputs, arrays, strict=True))))

    made = Op(spellings, evaluate, dtypes=dtypes, grad=grad, large=False, **options)
    return made


def rows(calls, **options):
    """A row for each of the calls between semicolons. A bare name takes all the inputs."""
    inputs = ", ".join(name for name in options if len(name) == 1)
    return [
        row(re.sub(r"(^|\|)\s*(\w+)\s*(?=\||$)", rf"\1\2({inputs})", call.strip()), **options)
        for call in calls.split(";")
    ]


def int32s(*values):
    return np.array(values, np.int32)


CREATION = [
    *rows("array | asarray | copy | positive; zeros_like; ones_like", x=(N, 3), dtypes=BOTH),
    *rows("array([x, x]); array(x, ndmin=4); full((2, 2, 3), x); full_like(x, 2.5)", x=X),
    *rows("tril(x, 1); triu(x, -1); diag(x, 1); diagflat(x, -1)", x=X, dtypes=BOTH),
    *rows("diag(x, 2); tril; triu", x=Y),
    *rows("array([[1, 2]]); full(2, 7); zeros(2, int); eye(2, dtype='int')", result="int32"),
    *rows("array(2**40); array([True]); ones(2, 'int8'); array([0.5, 1]); array(np.ones(2))"),
    *rows("zeros((2, 3)); ones(2); full((2,), 0.5); eye(2, 4, 1); identity(3); tri(3, 4, -1)"),
    row("ones_like([1, 2], shape=(2, 2))", result="int32"),
    row("empty((2, 3)) | empty_like(mnp.ones((2, 3)))", "zeros((2, 3))"),
    row("asfarray([1, 2]) | asfarray([1, 2], ms.int32)", "array([1.0, 2.0])"),
    row(
        "asarray(1.5)",
        raises={
            "mnp.array([[1], [1, 2]])": ValueError,
            "mnp.array('a')": TypeError,
            "mnp.zeros(2, 'foo')": TypeError,
            "mnp.zeros(-1)": ValueError,
            "mnp.zeros(2.0)": TypeError,
            "mnp.diag(mnp.ones((1, 1, 1)))": ValueError,
        },
    ),
]

GRIDS = [
    *rows("arange(5); arange(7, 1, -2); arange(5, step=2); mgrid[1:3, 0:3]", result="int32"),
    *rows("ogrid[0:2, 1:7:2]; diag_indices(3, 3); ix_([0, 2], [True, False])", result="int32"),
    *rows("tril_indices(3, 1, 4); triu_indices(4, -1, 3); mgrid[:4]", result="int32"),
    *rows("tril_indices_from(x, -1); triu_indices_from(x, 1)", x=X, result="int32", grad=0),
    row("indices((2, 3))", "indices((2, 3))[0], np.indices((2, 3))[1]", result="int32"),
    row("indices((2, 3), sparse=True)", result="int32"),
    *rows("arange(1, 2, 0.3); mgrid[0:1:3j, 0:2]; linspace(0, 1, 4, False, True)"),
    *rows("logspace(0, 2, 3, base=2); geomspace(-1, -8, 4); geomspace([1, 2], 9, 3, axis=1)"),
    *rows("bartlett(5); blackman(6); hamming(4); hanning(5); hanning(1); hamming(0)"),
    row("linspace(x, y, 4, axis=1)", x=X, y=Y, result="float32", grad=0),
    *rows("meshgrid; meshgrid(x, y, x, indexing='ij'); meshgrid(x, y, sparse=True)", x=Y, y=W),
    row(
        "linspace(0, 1)",
        raises={"mnp.linspace(0, 1, -1)": ValueError, "mnp.linspace(0, 1, 2.0)": TypeError},
    ),
]

SHAPES = [
    *rows("ravel; transpose; expand_dims(x, 1); flipud; fliplr; flip", x=(N, 3), dtypes=BOTH),
    *rows(
        """reshape(x, (4, -1)); expand_dims(x, (0, -1)); transpose(x, (1, 2, 0)); swapaxes(x, 0, 2);
        moveaxis(x, (0, 1), (2, 0)); rollaxis(x, 2, 1); rollaxis(x, 0, 3); rollaxis(x, 0, -1);
        diagonal(x, 1, 2, 1); flip(x, (0, 2)); rot90(x, 3, (1, 2)); roll(x, 5); roll(x, 1, (0, 2));
        roll(x, (1, 2), 2); tile(x, (2, 1)); repeat(x, 2); repeat(x, [1, 0, 2], 1); size(x, 1);
        array_split(x, 3, 2); split(x, [1, 3], -1); vsplit(x, 2); hsplit(x, 3); dsplit(x, 2);
        concatenate; stack(x, 1)""",
        x=CUBE,
    ),
    *rows("squeeze; squeeze(x, 2); broadcast_to(x, (2, 3, 4))", x=(1, 3, 1)),
    *rows("atleast_1d; atleast_2d; atleast_3d; broadcast_arrays; append", x=(), y=Y),
    *rows("repeat(x, 2, 0); cumsum(x, -1)", x=()),
    *rows(
        """concatenate((x, y), 1); concatenate([x, y], None); stack((x, y), -1); append(x, y, 0);
        hstack((x, y)); vstack((x, y)); dstack((x, y)); column_stack((x, y))""",
        x=(N, 3),
        y=(N, 3),
    ),
    row(
        "vstack((x, x))",
        x=Y,
        raises={
            "mnp.split(x, 2)": ValueError,
            "mnp.split(x, 1.0)": TypeError,
            "mnp.expand_dims(x, 3)": ValueError,
            "mnp.rollaxis(x, 0, 2)": ValueError,
            "mnp.fliplr(x)": ValueError,
            "mnp.pad(x, 1, 'other')": ValueError,
            "mnp.where(x > 0)": TypeError,
            "mnp.clip(x, None, None)": ValueError,
            "mnp.convolve(x, x, 'other')": ValueError,
            "mnp.norm(x, 'fro')": ValueError,
            "mnp.multi_dot([x])": ValueError,
            "mnp.diff(x, -1)": ValueError,
            "mnp.amax(x, where=x > 0)": ValueError,
        },
    ),
    *rows(
        """pad(x, 1); pad(x, (1, 2), constant_values=((7, 8), (9, 1))); pad(x, (2, 1), 'edge');
        pad(x, ((0, 5), (7, 2)), 'wrap'); pad(x, (7, 5), 'reflect'); pad(x, (7, 8), 'symmetric');
        pad(x, (7, 5), 'reflect', reflect_type='odd'); pad(x, 2, 'symmetric', reflect_type='odd');
        pad(x, (2, 1), 'linear_ramp', end_values=(4, -4)); pad(x, 1, 'maximum', stat_length=2);
        pad(x, (0, 2), 'minimum'); pad(x, 1, 'mean', stat_length=(1, 2)); pad(x, 1, 'median')""",
        x=X,
    ),
    row("pad(x, 1, lambda v, widths, axis, options: v + axis + 1)", "pad(x, 1) + 3", x=X),
]

INDEXING = [
    *rows("where(x > 0, x, y); where(x, 1.5, y); select([x > 1, x > 0], [y, x], 7)", x=X, y=Y),
    row("where(x > 0, 1, 0)", x=X, result="int32", grad=0),
    row("piecewise(x, [x < -1, x > 1], [mnp.square, 3.0, mnp.negative])", x=(9,)),
    *rows("argwhere(x > 0); argmax; argmax(x, 0)", x=X, grad=0),
    *rows("argmin; argmin(x, 1)", x=X, result="int32", grad=0),
    *rows(
        "take(x, i, 1, mode='wrap'); choose(i, [x[0], x[1]], mode='clip')", x=X, i=int32s(4, -1, 0)
    ),
    row("take(x, i)", "take(x, [5, 5, 4])", x=X, i=int32s(9, -1, -2)),
    *rows("take_along_axis(x, i, 1); take_along_axis(x, i[0], None)", x=X, i=int32s([2, 0])),
    *rows(
        """searchsorted; searchsorted(a, x, 'right'); digitize(x, a); digitize(x, a, True);
        digitize(x, mnp.flip(a)); searchsorted(mnp.flip(a), x, sorter=Tensor([3, 2, 1, 0]))""",
        a=RISING,
        x=[[-2, -0.5, 0], [2, 3, 0.25]],
        result="int32",
        grad=0,
    ),
    *rows(
        """ravel_multi_index((i, i), (3, 4), 'clip'); unravel_index(i, (2, 3));
        ravel_multi_index((i, i), (3, 4), 'wrap', 'F'); unravel_index(i, (3, 2), 'F')""",
        i=int32s(0, 5, 3),
        result="int32",
    ),
    *rows("apply_along_axis(mnp.diag, 1, x); apply_over_axes(mnp.sum, x, (0, -1))", x=(2, 3, 2)),
]

ELEMENTWISE = [
    *rows("abs | absolute | fabs; square; negative", x=(N, 3), dtypes=BOTH),
    *rows(
        """exp; expm1; exp2; sin; cos; tan; arctan; sinh; cosh; tanh; arcsinh; cbrt; sign; rint;
        deg2rad | radians; rad2deg; floor; ceil; trunc | fix; around(x, 1) | round(x, 1);
        clip(x, -1, 0.5); clip(x, None, 1); maximum(x, 0); minimum(1, x); power(2, x)""",
        x=(N, 3),
    ),
    *rows("sqrt; log; log1p; log2; log10; reciprocal; arccosh(x + 1)", x=POSITIVE),
    *rows("arcsin; arccos; arctanh", x=UNIT),
    *rows("add; subtract; multiply; maximum; minimum", x=(N, 3), y=Y, dtypes=BOTH),
    *rows("hypot; arctan2; logaddexp; logaddexp2; copysign; clip(x, y, 3)", x=X, y=Y),
    *rows(
        "divide | true_divide; floor_divide; remainder | mod; fmod; divmod",
        x=WHOLE,
        y=Values([2, -3, 4]),
        dtypes=BOTH,
    ),
    *rows("power; float_power", x=POSITIVE, y=Y),
    row("heaviside(x, 0.5)", x=[-1, 0, 2], grad=0),
    *rows("gcd; lcm; bitwise_and; bitwise_or; bitwise_xor", x=WHOLE, y=WHOLE, dtypes=INTS),
    *rows(
        "invert | bitwise_not; sqrt(x * x); add(x, 0.5); around(x * 5, -1)", x=WHOLE, dtypes=INTS
    ),
    row("reciprocal(x)", x=[1, -1, 2], dtypes=INTS),
    row("add([1, 2], 3)", result="int32"),
    row("multiply(x, 2, ms.float16)", "multiply(x, 2)", x=X, result="float16", grad=0),
]

LOGIC = [
    *rows(
        """equal; not_equal; less; less_equal; greater; greater_equal; logical_and; logical_or;
        logical_xor; logical_not(x); isin; isin(x, y, invert=True); array_equal; array_equiv;
        array_equal(x, x); array_equiv(y, mnp.tile(y, (2, 1))); array_equiv(x, y[:2]);
        setdiff1d(x, y[:1]); intersect1d""",
        x=[[0, 2, 1], [2, -1, 5]],
        y=[0, 2, 3],
        dtypes=BOTH,
        grad=0,
    ),
    *rows(
        """isnan; isinf; isfinite; isposinf; isneginf; signbit; array_equal(x, x);
        array_equal(x, x, True); isclose(x, x + 1e-7); isclose(x, x, equal_nan=True); isscalar;
        isscalar(1.5)""",
        x=SPECIAL,
        grad=0,
    ),
    row("in1d(x, [1, 2])", "isin(x, [1, 2]).ravel()", x=WHOLE, dtypes=INTS),
    row(
        "intersect1d(x, y, return_indices=True)",
        x=[4, 1, 4, 2],
        y=[2, 7, 4, 2],
        dtypes=INTS,
        result="int32",
    ),
    row("setdiff1d(x, y, True)", x=[4, 1, 3, 2], y=[3], dtypes=INTS),
    row(
        "unique(x, True)",
        "array([3.0, 1, 2]), np.array([0, 1, 0, 2], 'int32')",
        x=[[3, 1], [3, 2]],
        grad=0,
    ),
]

REDUCTIONS = [
    *rows("sum(x, 0); cumsum(x, 1, ms.int64); trace(x, 1)", x=(N, 3), dtypes=("int8",)),
    *rows("cumsum; cumprod(x, 1); count_nonzero(x, 1)", x=X, dtypes=("int8",), result="int32"),
    *rows(
        """sum; sum(x, (0, 2), keepdims=True, initial=2); mean(x, 1); amax(x, 1) | max(x, 1);
        amin | min; amax(x, 2, initial=0, where=x < 1); ptp(x, 0); var(x, 1, ddof=1);
        std(x, (0, 2));
        average(x, 1, returned=True); average(x, -2, x[0, :, 0] + 3, True); average(x, None, x + 3);
        trace(x, 1, 1, 2); sometrue(x > 1, 1); norm; norm(x, 3, 1, True); norm(x, 1, (2, 0));
        norm(x[0], 'fro'); cumsum(x, 1); cumprod(x, -1); diff(x, 2); ediff1d(x, 7, [8, 9]);
        diff(x, 1, 1, 0.5, x); trapz(x, dx=2, axis=1); trapz(x, x[0, 0]); unwrap(x * 4);
        unwrap(x * 4, 7.0, 1); gradient; gradient(x, 2.0, 0.5, axis=(2, 0))""",
        x=CUBE,
    ),
    *rows(
        """nansum(x, 0); nanmean(x, 1); nanvar(x, 0, ddof=1); nanstd; nanmax(x, 1); nanmin(x, 0);
        nancumsum(x, 1)""",
        x=GAPS,
    ),
    row("unwrap(x * 4, axis=0)", x=(N, 2)),
    row("gradient(x, t, axis=1, edge_order=2)", x=(2, 4), t=RISING),
    *rows("interp; interp(x, t, y, -7, 8)", x=In((9,), -3, 3), t=RISING, y=W),
    *rows("cov(x); cov; cov(x.T, rowvar=False, bias=True); cov(y); corrcoef", x=(2, 5), y=V),
    row("cov(x, ddof=2, fweights=i, aweights=x[0] + 3)", x=X, i=int32s(1, 3, 2)),
    *rows("bincount(i); bincount(i, x, 6)", i=int32s(1, 3, 1, 0), x=W, result="float32"),
    row("bincount(i, length=2)", "array([1.0, 2.0])", i=int32s(1, 3, 1, 0)),
    *rows(
        """histogram(x, 3); histogram(x, [-1.0, 0.0, 3.0], density=True); histogram(x[:1], 2);
        histogram(x, 2, (-1, 1), weights=y); histogram_bin_edges(x, 4); histogram2d(x, y, (2, 3));
        histogram2d(x, y, [-2.0, 0.0, 1.0, 2.0], density=True);
        histogramdd(mnp.stack([x, y], 1), 2, [(-1, 1), (-2, 2)], weights=x)""",
        x=(20,),
        y=(20,),
        result="float32",
        grad=0,
    ),
]

PRODUCTS = [
    *rows("matmul; dot; dot(x, y[0, 0]); tensordot(x, y, 1); kron; outer", x=CUBE, y=(4, 2)),
    *rows("dot(x, y.swapaxes(1, 2)); inner; tensordot(x, y, ([0, 2], [0, 2]))", x=CUBE, y=CUBE),
    *rows("cross; cross(x.T, y, 0, -1, 0); multi_dot([y, x.T, x, x.T]); dot", x=X, y=Y),
    row("cross(x, y)", "cross(np.append(x, 0), np.append(y, 0))[2]", x=(2,), y=(2,)),
    row("cross(x, y)", "cross(np.append(x, 0), y)", x=(2,), y=Y),
    row("matrix_power(x, 3)", x=(2, 2), dtypes=BOTH),
    *rows("convolve | polymul; polyadd; polysub", x=V, y=W, dtypes=BOTH),
    *rows("polyder(x, 2); vander", x=V),
    *rows(
        """convolve(y, x, 'same'); convolve(x, y, 'valid'); correlate; correlate(y, x, 'same');
        correlate(x, y, 'same'); correlate(y, x, 'full'); polyval; polyint(x, 2, [1, 2]);
        polyint(x); vander(x, 3, True)""",
        x=V,
        y=W,
    ),
]

ROWS = CREATION + GRIDS + SHAPES + INDEXING + ELEMENTWISE + LOGIC + REDUCTIONS + PRODUCTS
