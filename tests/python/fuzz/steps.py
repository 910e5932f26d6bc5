"""The kinds of step in a random program. Each function adds one to a draft."""

import contextlib
import math

import numpy as np
from hypothesis import strategies

from fuzz.program import MOST_ELEMENTS, Draft, Memory, Program, Unfit, promoted
from optable.row import is_float

KINDS = []


def kind(weight):
    return lambda function: KINDS.extend([function] * weight) or function


def floating(x):
    return is_float(x.dtype)


def numeric(x):
    return x.dtype != "bool"


def has_axes(x):
    return x.ndim > 0


def has_elements(x):
    return x.ndim > 0 and x.size > 0


def joint_shape(*shapes):
    with contextlib.suppress(ValueError):
        shape = np.broadcast_shapes(*shapes)
        return shape if math.prod(shape) <= MOST_ELEMENTS else None


def existing_or_new(p, fits, shape, dtype):
    """A variable that `fits`, or else a constant."""
    with contextlib.suppress(Unfit):
        if p.between(0, 5) < 5:
            return p.pick(fits)
    return p.constant(shape, dtype)


def smaller(p, shape):
    """A shape that broadcasts to `shape`."""
    return [p.one_of(n, n, 1) for n in shape[p.one_of(0, p.between(0, len(shape))) :]]


def partner(p, x):
    def fits(y):
        return joint_shape(x.shape, y.shape) is not None

    return existing_or_new(p, fits, smaller(p, x.shape), p.dtype())


def filling(p, shape, dtype):
    """A variable that can be written to this shape and dtype without a change of class."""

    def fits(y):
        same_class = y.dtype == dtype or is_float(dtype)
        return same_class and joint_shape(shape, y.shape) == tuple(shape)

    return existing_or_new(p, fits, smaller(p, shape), dtype)


def exactly(p, shape, dtype):
    return existing_or_new(p, lambda y: (y.shape, y.dtype) == (tuple(shape), dtype), shape, dtype)


def positions(p, size, shape, distinct=False):
    random = np.random.default_rng(p.seed())
    if distinct:
        return random.permutation(size)[: shape[0]].tolist()
    return random.integers(0, size, shape).tolist()


def basic_subscript(p, size, steps):
    if size and p.between(0, 3) == 3:
        return str(p.between(-size, size - 1))
    half = size // 2
    start, stop = p.one_of("", p.between(0, half), -half - 1), p.one_of("", half + 1, -1, size + 2)
    step = p.one_of(*steps)
    return f"{start}:{stop}:{step}" if step > 0 else f"{stop}:{start}:{step}"


def basic_key(p, x, steps=(1, 1, 2, 3)):
    count = p.between(0, x.ndim)
    at_end = p.one_of(False, True)
    parts = [
        basic_subscript(p, n, steps) for n in x.shape[x.ndim - count if at_end else 0 :][:count]
    ]
    if p.between(0, 5) == 5:
        parts.insert(p.between(0, len(parts)), "None")
    return ", ".join(["...", *parts] if at_end else [*parts, "..."])


def advanced_key(p, x, distinct):
    """Subscripts with a mask or with positions on one or two axes."""
    parts = [basic_subscript(p, n, (1, 1, 2, -1)) for n in x.shape]
    axis = p.between(0, x.ndim - 1)
    if p.between(0, 3) == 3:
        width = p.between(1, x.ndim - axis)
        parts[axis : axis + width] = [f"constant{p.seed(), x.shape[axis : axis + width], 'bool'}"]
        return ", ".join(parts)
    shape = [p.between(1, min(x.shape[axis], 4))] if distinct else p.one_of([3], [1], [2, 2])
    for chosen in sorted({axis, p.between(0, x.ndim - 1)}):
        found = positions(p, x.shape[chosen], shape, distinct and chosen == axis)
        parts[chosen] = f"T({(np.array(found) - p.one_of(0, x.shape[chosen])).tolist()})"
    return ", ".join(parts)


@kind(5)
def subscript_view(p):
    x = p.pick()
    p.view(x, f"{x}[{basic_key(p, x)}]")


@kind(3)
def permuted_view(p):
    x = p.pick(lambda x: x.ndim > 1)
    order = tuple(p.random.sample(range(x.ndim), x.ndim))
    pair = p.axis(x), p.axis(x)
    p.view(x, p.one_of(f"{x}.transpose({order})", f"{x}.swapaxes{pair}", f"{x}.T"))


@kind(1)
def diagonal_view(p):
    x = p.pick(lambda x: x.ndim > 1)
    arguments = (p.between(-2, 2), *p.random.sample(range(x.ndim), 2))
    p.view(x, f"{x}.diagonal{arguments}", f"diagonal({x}, *{arguments})")


@kind(2)
def broadcast_view(p):
    x = p.pick()
    shape = (*p.one_of((), (2,), (1,)), *(p.size() if n == 1 else n for n in x.shape))
    p.view(x, f"{x}.broadcast_to({shape})", f"np.broadcast_to({x}, {shape})")


@kind(3)
def reshaped(p):
    x = p.pick()
    shape = list(x.shape)
    if x.size:
        first = p.one_of(*(n for n in range(1, 10) if x.size % n == 0))
        shape = p.one_of([-1], [first, -1], [-1, first], [*shape[:1], 1, -1])
    if p.between(0, 3) == 3:
        shape.insert(p.between(0, len(shape)), 1)
    p.view(x, f"{x}.reshape({tuple(shape)})")
    if not (x.memory.row_major and x.array.flags.c_contiguous):
        # Whether the result is a view or a copy now depends on the layout that a kernel chose.
        x.memory.writable = False


@kind(4)
def copied(p):
    x = p.pick()
    if p.one_of(True, False):
        p.add(f"{x}.contiguous().copy()", f"{x}", x.dtype, Memory(row_major=True))
    else:
        p.add(f"{x}.copy()", f"{x}", x.dtype)


@kind(2)
def cast(p):
    x, dtype = p.pick(), p.dtype()
    if floating(x) and dtype in ("uint8", "int8"):
        raise Unfit
    # As in MindSpore, a gradient would pass through integers, where differences see a flat line.
    source = x if is_float(dtype) or dtype == "bool" else f"ops.stop_gradient({x})"
    p.add(f"{source}.astype(dtype('{dtype}'))", f"{x}", dtype)


@kind(5)
def function(p):
    x = p.pick(floating)
    ours, numpy = p.one_of(
        ("ops.tanh(#)", "np.tanh(#)"),
        ("ops.exp(#)", "np.exp(#)"),
        ("ops.sin(#)", "np.sin(#)"),
        ("ops.sigmoid(#)", "1 / (1 + np.exp(-#))"),
        ("ops.silu(#)", "# / (1 + np.exp(-#))"),
        ("ops.relu(#)", "np.maximum(#, 0)"),
        ("ops.leaky_relu(#, 0.25)", "np.maximum(#, # / 4)"),
        ("ops.sqrt(abs(#) + 1)", "np.sqrt(abs(#) + 1)"),
        ("ops.log(abs(#) + 2)", "np.log(abs(#) + 2)"),
        ("#.clamp(-0.5, 1)", "#.clip(-0.5, 1)"),
        *((same, same) for same in ("-#", "abs(#)", "# ** 2", "# ** 3", "# ** 1", "+#")),
    )
    p.add(ours.replace("#", x.name), numpy.replace("#", x.name), x.dtype)


@kind(7)
def arithmetic(p):
    x = p.pick(numeric)
    x, y = p.random.sample([x, partner(p, x)], 2)
    dtype = promoted(x.dtype, y.dtype)
    a, b = f"to({x}, '{dtype}')", f"to({y}, '{dtype}')"
    sign = p.one_of("*", "+", "-", "maximum", "minimum", "/")
    if sign in ("*", "/") and floating(x) and floating(y) and bool(x.ndim) != bool(y.ndim):
        dtype = x.dtype if x.ndim else y.dtype
    if sign.isalpha():
        p.add(f"ops.{sign}({x}, {y})", f"np.{sign}({a}, {b})", dtype)
    elif sign != "/":
        p.add(f"{x} {sign} {y}", f"{a} {sign} {b}", dtype)
    elif floating(y):
        p.add(f"{x} / (abs({y}) + 1)", f"{a} / to(abs({y}) + 1, '{y.dtype}')", dtype)


@kind(3)
def with_a_number(p):
    x = p.pick(numeric)
    to_float = p.one_of(False, True)
    forms = ["# * 0.5", "1.5 - #", "# / 2"] if to_float else ["# + 1", "2 * #", "# * 1", "# + 0"]
    source = p.one_of(*forms, *[] if to_float or floating(x) else ["# // 3", "# % 3"])
    source = source.replace("#", x.name)
    p.add(source, source, "float32" if to_float and not floating(x) else x.dtype)


@kind(2)
def compared(p):
    x = p.pick()
    y = partner(p, x)
    sign = p.one_of("<", ">=", "==", "!=")
    p.add(f"{x} {sign} {y}", f"{x} {sign} {y}", "bool")


@kind(2)
def chosen(p):
    x = p.pick()
    y = partner(p, x)
    mask = filling(p, joint_shape(x.shape, y.shape), "bool")
    dtype = promoted(x.dtype, y.dtype)
    p.add(f"ops.where({mask}, {x}, {y})", f"np.where({mask}, {x}, {y})", dtype)


@kind(4)
def reduced(p):
    name = p.one_of("sum", "mean", "amax", "amin", "var", "prod")
    x = p.pick(lambda x: floating(x) and (has_elements(x) or (name == "sum" and x.ndim)))
    axes = tuple(p.random.sample(range(x.ndim), p.between(1, x.ndim)))
    keep = p.one_of(False, True)
    if name == "prod":
        axes = axes[0]
        if x.shape[axes] > 5:
            raise Unfit
    option = "correction=0, " * (name == "var")
    ours = f"mint.{name}({x}, {axes}, {option}keepdim={keep})"
    p.add(ours, f"np.{name}({x}, {axes}, keepdims={keep})", x.dtype)


@kind(3)
def along_an_axis(p):
    x = p.pick(lambda x: floating(x) and has_elements(x))
    axis, shift = p.axis(x), p.between(-3, 3)
    ours, numpy = p.one_of(
        (f"ops.softmax({x}, {axis})", f"softmax({x}, {axis})"),
        (f"ops.cumsum({x}, {axis})", f"np.cumsum({x}, {axis})"),
        (f"ops.sort({x}, {axis})[0]", f"np.sort({x}, {axis})"),
        (f"ops.max({x}, {axis})[0]", f"np.max({x}, {axis})"),
        (f"ops.logsumexp({x}, {axis})", f"np.logaddexp.reduce({x}, {axis})"),
        (f"ops.roll({x}, {shift}, {axis})", f"np.roll({x}, {shift}, {axis})"),
    )
    p.add(ours, numpy, x.dtype)


@kind(3)
def product(p):
    x = p.pick(lambda x: floating(x) and has_axes(x))

    def fits(y):
        inner = y.shape[-2:][:1] == x.shape[-1:]
        return y.dtype == x.dtype and inner and joint_shape(x.shape[:-2], y.shape[:-2]) is not None

    y = existing_or_new(p, fits, (x.shape[-1], p.size()), x.dtype)
    p.add(f"{x} @ {y}", f"{x} @ {y}", x.dtype)


@kind(3)
def windowed(p):
    x = p.pick(lambda x: floating(x) and x.ndim > 1 and x.size)
    if x.ndim < 4:
        x = p.view(x, f"{x}[{'None, ' * (4 - x.ndim)}...]")
    size, stride = p.one_of(3, 1, 2), p.between(1, 2)
    if x.ndim > 4 or min(x.shape[2:]) + 2 * (size // 2) < size:
        raise Unfit
    window = size, stride, size // 2
    if p.between(0, 2) == 2:
        ours = f"mint.nn.functional.max_pool2d({x}, *{window})"
        p.add(ours, f"windows({x}, *{window}, fill=-np.inf).max(-1)", x.dtype)
        return
    w = exactly(p, (p.one_of(2, 1, 9), x.shape[1], size, size), x.dtype)
    ours = f"mint.nn.functional.conv2d({x}, {w}, None, *{window[1:]})"
    p.add(ours, f"convolved({x}, {w}, *{window[1:]})", x.dtype)


@kind(2)
def repeated(p):
    """An earlier step again, whose operands may have been written to since it filled a cache."""
    earlier = [
        step for step in p.steps if not (step.aliases or step.writes or "constant" in step.ours)
    ]
    if earlier:
        step = p.one_of(*earlier)
        p.add(step.ours, step.numpy, step.dtype)


@kind(3)
def rearranged(p):
    x = p.pick(has_axes)
    y = exactly(p, x.shape, x.dtype)
    axis, count = p.axis(x), p.between(1, 2)
    parts = p.one_of(f"[{x}, {y}]", f"[{x}]", f"[{y}, {x}, {y}]")
    counts = (count, *[1] * (x.ndim - 1))
    widths = p.between(0, 2), p.between(0, 1)
    ours, numpy = p.one_of(
        (f"ops.cat({parts}, {axis})", f"np.concatenate({parts}, {axis})"),
        (f"ops.stack({parts}, {axis})", f"np.stack({parts}, {axis})"),
        (f"ops.flip({x}, ({axis},))", f"np.flip({x}, {axis})"),
        (f"ops.tile({x}, {counts})", f"np.tile({x}, {counts})"),
        (f"{x}.repeat_interleave({count}, {axis})", f"{x}.repeat({count}, {axis})"),
        (f"ops.pad({x}, {widths})", f"np.pad({x}, {[(0, 0)] * (x.ndim - 1) + [widths]})"),
        (f"{x}[{(key := basic_key(p, x, (1, -1, -2)))}].copy()", f"{x}[{key}]"),
    )
    p.add(ours, numpy, x.dtype)


@kind(3)
def gathered(p):
    x = p.pick(has_elements)
    source = f"{x}[{advanced_key(p, x, distinct=False)}]"
    p.add(source, source, x.dtype)


@kind(5)
def write_to_a_slice(p):
    x = p.target()
    place = f"{x}[{basic_key(p, x, (1, 1, 2, -1))}]"
    value = filling(p, eval(place, p.mirror.scope).shape, x.dtype)
    p.write(x, f"{place} = {value}", f"{place} = {value}.copy()")


@kind(3)
def write_to_positions(p):
    x = p.target(has_elements)
    place = f"{x}[{advanced_key(p, x, distinct=True)}]"
    value = filling(p, eval(place, p.mirror.scope).shape, x.dtype)
    p.write(x, f"{place} = {value}", f"{place} = {value}.copy()")


@kind(2)
def write_under_a_mask(p):
    x = p.target(numeric)
    mask = exactly(p, x.shape, "bool")
    p.write(x, p.one_of(f"{x}[{mask}] = 1", f"{x}.masked_fill_({mask}, 1)"), f"{x}[{mask}] = 1")


@kind(5)
def update(p):
    x = p.target(numeric)
    y = filling(p, x.shape, x.dtype)
    forms = [
        (f"{x}.mul_({y})", f"{x} * {y}"),
        (f"{x}.add_({y})", f"{x} + {y}"),
        (f"{x}[...] -= {y}", f"{x} - {y}"),
        (f"{x}.copy_({y})", f"{y}.copy()"),
        (f"{x}.fill_(2)", "2"),
        (f"{x}.zero_()", "0"),
    ]
    forms += [(f"{x}.tanh_()", f"np.tanh({x})")] * floating(x)
    ours, numpy = p.one_of(*forms)
    p.write(x, ours, f"{x}[...] = {numpy}")


@kind(2)
def accumulate(p):
    x = p.target(lambda x: numeric(x) and has_elements(x))
    axis = p.between(0, x.ndim - 1)
    shape = list(x.shape)
    shape[axis] = p.one_of(shape[axis], 3)
    y = exactly(p, shape, x.dtype)
    if p.one_of(True, False):
        index = f"T({positions(p, x.shape[axis], [shape[axis]])})"
        ours, key = f"{x}.index_add_({axis}, {index}, {y})", f"np.s_[{':, ' * axis}{index}]"
    else:
        index = f"T({positions(p, x.shape[axis], shape)})"
        ours, key = f"{x}.scatter_add_({axis}, {index}, {y})", f"along({axis}, {index})"
    p.write(x, ours, f"np.add.at({x}, {key}, {y}.copy())")


def loss_of(p):
    terms = []
    for _ in range(p.between(2, 6)):
        x = p.pick(floating)
        weights = f"constant{p.seed(), x.shape, x.dtype}"
        terms.append(p.one_of(f"({x} * {weights}).sum()", f"{x}.sum()", f"({x} * {x}).sum()"))
    return " + ".join(terms)


def compose(random):
    p = Draft(random)
    p.add_input(p.one_of("float32", "float32", "float64", "float16", "bfloat16"))
    for _ in range(p.between(0, 2)):
        p.add_input(p.dtype())
    for _ in range(p.between(4, 20)):
        with contextlib.suppress(Unfit):
            p.one_of(*KINDS)(p)
    return Program(p.inputs, p.steps, loss_of(p))


PROGRAMS = strategies.randoms(use_true_random=False).map(compose)
