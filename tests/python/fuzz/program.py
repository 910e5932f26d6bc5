"""A straight-line program, spelled for Sporeling and for NumPy, and the draft that becomes one."""

import dataclasses
import math

import numpy as np

from optable.references import convolved, windows
from optable.row import is_float, rounded

# In order of promotion, but for the pairs in `promoted`.
DTYPES = ("bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64")
# Every dtype holds the integers up to here exactly.
LARGEST_VALUE = 255
MOST_ELEMENTS = 3000
HIGHEST_RANK = 5


def promoted(*dtypes):
    if set(dtypes) == {"uint8", "int8"}:
        return "int16"
    if set(dtypes) == {"float16", "bfloat16"}:
        return "float32"
    return max(dtypes, key=(*DTYPES[:3], "int16", *DTYPES[3:]).index)


def sample(seed, shape, dtype):
    """Values for an input or a constant. Floats are those that float32 holds."""
    values = np.random.default_rng(seed).uniform(-2, 2, shape).astype(np.float32)
    if is_float(dtype):
        return np.asarray(values, np.float64)
    return np.asarray(values > 0 if dtype == "bool" else abs(3 * values) - 2 * (dtype[0] == "i"))


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def diagonal(x, *arguments):
    view = x.diagonal(*arguments)
    view.flags.writeable = x.flags.writeable
    return view


def along(axis, index):
    """The subscripts that `index` stands for in a gather or a scatter along `axis`."""
    subscripts = list(np.indices(np.shape(index)))
    subscripts[axis] = np.asarray(index)
    return tuple(subscripts)


@dataclasses.dataclass
class Step:
    """Gives the variable `name` a value or, if it `writes`, changes it in place."""

    name: str
    ours: str
    numpy: str
    dtype: str
    aliases: bool = False
    writes: bool = False

    def __repr__(self):
        return self.ours if self.writes else f"{self.name} = {self.ours}"


@dataclasses.dataclass
class Program:
    """`inputs` maps names to the arguments of `sample`. `loss` reads alike in both dialects."""

    inputs: dict
    steps: list
    loss: str

    def __repr__(self):
        lines = [f"{name} = input{arguments}" for name, arguments in self.inputs.items()]
        return "\n".join(["", *lines, *map(repr, self.steps), f"loss = {self.loss}", ""])


class Mirror:
    """Runs steps in NumPy. Floats are float64, and are rounded to their dtype unless `exact`."""

    def __init__(self, exact=False):
        self.exact = exact
        self.scope = {
            "np": np,
            "along": along,
            "convolved": convolved,
            "windows": windows,
            "diagonal": diagonal,
            "softmax": softmax,
            "T": np.array,
            "to": self.convert,
            "constant": lambda *arguments: self.convert(sample(*arguments), arguments[2]),
        }

    def convert(self, values, dtype):
        wide = self.exact and is_float(dtype)
        return rounded(values, "float64" if wide else dtype).reshape(np.shape(values)).copy()

    def evaluate(self, step):
        with np.errstate(all="ignore"):
            value = eval(step.numpy, self.scope)
        return value if step.aliases else self.convert(value, step.dtype)

    def run(self, step):
        if step.writes:
            exec(step.numpy, self.scope)
            self.scope[step.name][...] = self.convert(self.scope[step.name], step.dtype)
        else:
            self.scope[step.name] = self.evaluate(step)


class Unfit(Exception):
    """The draft has no variable for this kind of step, or the result would be too large."""


@dataclasses.dataclass
class Memory:
    """What a variable shares with its views."""

    writable: bool = True
    row_major: bool = False


@dataclasses.dataclass
class Variable:
    name: str
    dtype: str
    array: np.ndarray
    memory: Memory

    def __format__(self, spec):
        return self.name

    shape = property(lambda self: self.array.shape)
    ndim = property(lambda self: self.array.ndim)
    size = property(lambda self: self.array.size)


class Draft:
    """A program so far, with the value of each variable."""

    def __init__(self, random):
        self.random = random
        self.inputs, self.steps, self.variables = {}, [], []
        self.mirror = Mirror()

    def one_of(self, *choices):
        return self.random.choice(choices)

    def between(self, low, high):
        return self.random.randint(low, high)

    def size(self):
        return self.one_of(2, 3, 4, 2, 3, 4, 1, 1, 5, 5, 9, 17, 33, 70, 0)

    def shape(self):
        shape = [self.size() for _ in range(self.one_of(2, 1, 3, 2, 3, 4, 0))]
        while math.prod(shape) > MOST_ELEMENTS:
            shape.pop()
        return tuple(shape)

    def dtype(self):
        return self.one_of("float32", "float32", "float32", "float64", *DTYPES)

    def axis(self, x):
        return self.between(-x.ndim, x.ndim - 1)

    def seed(self):
        # The count keeps any two samples apart.
        return 100 * self.between(0, 999) + len(self.variables)

    def pick(self, fits=lambda x: True):
        """A variable that `fits`, most often a recent one."""
        found = [x for x in reversed(self.variables) if fits(x)]
        if not found:
            raise Unfit
        return found[min(self.between(0, len(found) - 1), self.between(0, len(found) - 1))]

    def target(self, fits=lambda x: True):
        return self.pick(lambda x: x.memory.writable and x.array.flags.writeable and fits(x))

    def add_input(self, dtype):
        name, arguments = f"v{len(self.variables)}", (self.seed(), self.shape(), dtype)
        self.inputs[name] = arguments
        self.mirror.scope[name] = array = self.mirror.scope["constant"](*arguments)
        self.variables.append(Variable(name, dtype, array, Memory(False, True)))

    def constant(self, shape, dtype):
        source = f"constant{self.seed(), tuple(shape), dtype}"
        return self.add(source, source, dtype, Memory(row_major=True))

    def add(self, ours, numpy, dtype, memory=None):
        return self._define(ours, numpy, dtype, memory or Memory(), False)

    def view(self, x, ours, numpy=None):
        return self._define(ours, numpy or ours, x.dtype, x.memory, True)

    def _define(self, ours, numpy, dtype, memory, aliases):
        step = Step(f"v{len(self.variables)}", ours, numpy, dtype, aliases)
        array = self.mirror.evaluate(step)
        modest = array.size <= MOST_ELEMENTS and array.ndim <= HIGHEST_RANK
        if not modest or not np.all(np.abs(array) <= LARGEST_VALUE):
            raise Unfit
        self.mirror.scope[step.name] = array
        self.steps.append(step)
        self.variables.append(Variable(step.name, dtype, array, memory))
        return self.variables[-1]

    def write(self, x, ours, numpy=None):
        step = Step(x.name, ours, numpy or ours, x.dtype, writes=True)
        before = x.array.copy()
        self.mirror.run(step)
        if not np.all(np.abs(x.array) <= LARGEST_VALUE):
            x.array[...] = before
            raise Unfit
        self.steps.append(step)
