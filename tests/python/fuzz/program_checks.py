"""Checks a random program's values against NumPy, and its gradients against finite differences."""

import collections
import functools
import re

import numpy as np

import sporeling as ms
from fuzz.program import Mirror, sample
from optable.batched import assert_same, check_mapped_gradients, check_replayed
from optable.checks import RUNTIME, TOLERANCE, gradient_of
from optable.row import is_float
from sporeling import mint, ops

# A kink may lie within one step of an input, but a wrong gradient agrees with none.
STEPS = (1e-6, 1e-5, 1e-7, 1e-8)
COUNTS = collections.Counter()


class Run:
    """Runs steps in Sporeling, with no float narrower than `narrowest`."""

    def __init__(self, narrowest=None):
        self.narrowest = narrowest
        self.scope = {"ops": ops, "mint": mint, "T": ms.Tensor}
        self.scope |= {"constant": self.constant, "dtype": self.dtype}

    def dtype(self, name):
        widened = self.narrowest and is_float(name) and name != "float64"
        return RUNTIME.dtype(self.narrowest if widened else name)

    def constant(self, seed, shape, dtype):
        values = Mirror(exact=bool(self.narrowest)).convert(sample(seed, shape, dtype), dtype)
        return ms.Tensor(values, self.dtype(dtype))

    def run(self, step):
        exec(repr(step), self.scope)
        if self.narrowest == "float64" and self.scope[step.name].dtype == ms.float32:
            # Integers and a Python float gave this.
            self.scope[step.name] = self.scope[step.name].astype(ms.float64)

    def read(self, name):
        # From a copy, since memory that NumPy has seen takes other paths.
        return RUNTIME.read(self.scope[name].copy())[0]


def check_values(program):
    """After each step, the result is right and the only other changes are those of its aliases.

    NumPy then goes on from Sporeling's values, so that roundings neither add up nor flip a branch.
    """
    run, mirror = Run(), Mirror()
    for name, arguments in program.inputs.items():
        run.scope[name] = run.constant(*arguments)
        mirror.scope[name] = mirror.scope["constant"](*arguments)
    dtypes = {name: arguments[2] for name, arguments in program.inputs.items()}
    for step in program.steps:
        operands = [mirror.scope[name] for name in re.findall(r"v\d+", step.numpy)]
        scale = max((np.abs(x.astype(float)).max(initial=0) for x in operands), default=0)
        run.run(step)
        mirror.run(step)
        dtypes[step.name] = step.dtype
        found, wanted = run.read(step.name), mirror.scope[step.name]
        assert run.scope[step.name].dtype == RUNTIME.dtype(step.dtype), step
        assert found.shape == wanted.shape, step
        if is_float(step.dtype) and not step.aliases:
            tolerance = TOLERANCE[step.dtype]
            slack = tolerance * max(scale, np.abs(wanted).max(initial=0), 0.01)
            np.testing.assert_allclose(found, wanted, tolerance, slack, err_msg=repr(step))
            wanted[...] = found
        for name in dtypes if step.writes else [step.name]:
            assert np.array_equal(run.read(name), mirror.scope[name]), f"{name} after {step}"
    COUNTS["steps"] += len(program.steps)

    # Nothing is read on the way, so a device may still be at work when memory is written or freed.
    hurried = Run()
    hurried.scope |= {name: run.constant(*arguments) for name, arguments in program.inputs.items()}
    for step in program.steps:
        hurried.run(step)
    for name in dtypes:
        assert np.array_equal(hurried.read(name), mirror.scope[name]), f"{name} without pauses"


class Differentiated:
    """The program's loss as a function of its floating inputs."""

    def __init__(self, program):
        self.program = program
        self.inputs = {name: spec for name, spec in program.inputs.items() if is_float(spec[2])}
        self.point = [sample(*spec) for spec in self.inputs.values()]

    def in_numpy(self, point):
        """The loss, and the integers and booleans, on which it depends without a slope."""
        mirror = Mirror(exact=True)
        for name, arguments in self.program.inputs.items():
            mirror.scope[name] = mirror.scope["constant"](*arguments)
        mirror.scope |= zip(self.inputs, map(np.array, point), strict=True)
        branches = []
        for step in self.program.steps:
            mirror.run(step)
            branches += [] if is_float(step.dtype) else mirror.scope[step.name].ravel().tolist()
        return eval(self.program.loss, mirror.scope), branches

    def loss(self, narrowest, *variables, branches=None):
        run = Run(narrowest)
        for name, arguments in self.program.inputs.items():
            run.scope[name] = run.constant(*arguments)
        run.scope |= zip(self.inputs, variables, strict=True)
        for step in self.program.steps:
            run.run(step)
            if branches is not None and not is_float(step.dtype):
                branches += run.read(step.name).ravel().tolist()
        return eval(self.program.loss, run.scope)

    def tensors(self, narrowest, point):
        dtypes = [Run(narrowest).dtype(spec[2]) for spec in self.inputs.values()]
        return [ms.Tensor(np.asarray(x), dtype) for x, dtype in zip(point, dtypes, strict=True)]

    def gradients(self, function, narrowest, point):
        variables = self.tensors(narrowest, point)
        found = ms.grad(function, tuple(range(len(variables))))(*variables)
        found = found if isinstance(found, tuple) else (found,)
        assert [(g.shape, g.dtype) for g in found] == [(x.shape, x.dtype) for x in variables]
        return [RUNTIME.read(gradient)[0] for gradient in found]


def dot(left, right):
    return sum((a * b).sum() for a, b in zip(left, right, strict=True))


def moved(point, direction, step):
    return [x + step * d for x, d in zip(point, direction, strict=True)]


def assert_slope(gradients, direction, function, point, label):
    slope = dot(gradients, direction)
    scale = 1 + dot(map(np.abs, gradients), map(np.abs, direction))
    differences = []
    for step in STEPS:
        ahead, behind = (function(moved(point, direction, h)) for h in (step, -step))
        differences.append((ahead - behind) / (2 * step))
        # The second term is the rounding of the two values, divided by the step.
        if abs(differences[-1] - slope) <= 1e-5 * scale + 1e-14 * abs(ahead) / STEPS[0]:
            return
    raise AssertionError(f"{label}: the gradient gives {slope}, and differences {differences}")


def check_gradients(program):
    """Two orders in float64, and the first again with float32 for every narrower float."""
    f = Differentiated(program)
    random = np.random.default_rng(0)
    direction, other = ([random.normal(size=x.shape) for x in f.point] for _ in range(2))
    # Where rounding decides a comparison, as in `x + y - y < x`, there is no derivative to check.
    branches = [f.in_numpy(moved(f.point, direction, h))[1] for h in (0, STEPS[0], -STEPS[0])]
    for narrowest in ("float64", "float32"):
        branches.append([])
        f.loss(narrowest, *f.tensors(narrowest, f.point), branches=branches[-1])
    if any(taken != branches[0] for taken in branches):
        return

    wide = functools.partial(f.loss, "float64")
    first = f.gradients(wide, "float64", f.point)
    assert_slope(first, direction, lambda x: f.in_numpy(x)[0], f.point, "first order")

    narrow = f.gradients(functools.partial(f.loss, "float32"), "float32", f.point)
    for found, wanted in zip(narrow, first, strict=True):
        slack = 1e-3 * max(1, np.abs(wanted).max(initial=0))
        np.testing.assert_allclose(found, wanted, 1e-3, slack, err_msg="float32 against float64")

    def slope(*variables):
        found = ms.grad(wide, tuple(range(len(variables))))(*variables)
        return dot(found if isinstance(found, tuple) else [found], f.tensors("float64", other))

    second = f.gradients(slope, "float64", f.point)
    assert_slope(
        second,
        direction,
        lambda x: dot(f.gradients(wide, "float64", x), other),
        f.point,
        "second order",
    )
    COUNTS["programs with gradients checked"] += 1
    COUNTS["of them with a gradient that is not zero"] += any(map(np.any, first))


def check_batching(program):
    """The loss and its gradients under `vmap` and traced, in both orders, against plain calls."""
    f = Differentiated(program)
    if not f.point:
        return
    random = np.random.default_rng(0)
    points = [moved(f.point, [random.normal(size=x.shape) for x in f.point], 0.1) for _ in "abc"]
    stacks = f.tensors("float64", map(np.stack, zip(*points, strict=True)))
    loss = functools.partial(f.loss, "float64")
    COUNTS["programs that vmap ran at once"] += check_mapped_gradients(loss, stacks, 1e-9)
    gradients = gradient_of(loss, len(stacks))
    COUNTS["programs replayed"] += check_replayed(
        lambda *x: (loss(*x), *gradients(*x)), stacks, 1e-9
    )
    of_traced = gradient_of(ms.jit(lambda *x: loss(*x), capture_mode="trace"), len(stacks))
    of_plain = gradient_of(ms.jit(lambda *x: loss(*x)), len(stacks))
    for inputs in zip(*stacks, strict=True):
        assert_same(of_traced(*inputs), of_plain(*inputs), 1e-9)
    # In the program's own dtypes, each value is rounded as in a plain call.
    narrow = f.tensors(None, map(np.stack, zip(*points, strict=True)))
    check_replayed(functools.partial(f.loss, None), narrow, 0)
