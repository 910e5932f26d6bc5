"""What a row of the op table says, and the arrays that it stands for. It needs only NumPy."""

import dataclasses
import math
import zlib

import numpy as np

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int32", "int64", "int8", "int16", "uint8", "uint16", "uint32", "uint64")
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, "bool")
COMPLEX = ("complex64", "complex128")

# In a shape, the size that the suites vary: 3 as a rule, then 0, then enough to use threads.
N = "N"
SMALL = 3
LARGE_ELEMENTS = 70_001


def is_float(dtype):
    return dtype in FLOATS


def is_inexact(dtype):
    return dtype in FLOATS or dtype in COMPLEX


def rounded(array, dtype):
    """`array` with the values that `dtype` can hold. Floats stay float64, for the reference."""
    if dtype == "bfloat16":
        bits = np.asarray(array, np.float32).view(np.uint32)
        array = (
            ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)
        )
    else:
        with np.errstate(all="ignore"):
            array = np.asarray(array).astype(dtype)
    return np.asarray(array, np.float64 if is_float(dtype) else dtype)


@dataclasses.dataclass
class In:
    """Random values in [low, high). A `dtype` of its own makes it an input without a gradient."""

    shape: tuple
    low: float = -2
    high: float = 2
    dtype: str | None = None

    def make(self, dtype, size, random):
        shape = [size if n == N else n for n in self.shape]
        if dtype == "bool":
            return np.asarray(random.random(shape) < 0.5) | (self.low > 0)
        if is_float(dtype):
            return random.uniform(self.low, self.high, shape)
        low = math.ceil(max(self.low, 0) if dtype.startswith("u") else self.low)
        return random.integers(low, max(math.ceil(self.high), low + 1), shape)


@dataclasses.dataclass
class Values:
    """Fixed values, in the dtype under test unless they have their own."""

    values: object
    dtype: str | None = None
    shape = ()

    def make(self, dtype, size, random):
        return np.asarray(self.values)


def _as_input(spec):
    if isinstance(spec, tuple):
        return In(spec)
    if isinstance(spec, list):
        return Values(spec)
    return Values(spec, spec.dtype.name) if isinstance(spec, np.ndarray) else spec


class Op:
    """One row.

    spellings  Expressions that all give the same result: a tensor, or a tuple of them.
    reference  Takes the inputs in order as arrays, floats as float64. Its integer and boolean
               results fix the dtype to expect; a float result is expected in the dtype under test,
               or in float32 if that is no float, and a complex one with parts of at least float32.
    inputs     By name: a shape, an `In`, a list of values, or an array with a dtype of its own.
    dtypes     Each is tried with the first spelling, and the first with every spelling.
    result     The dtype of the result, or of each, where the rule above does not give it.
    grad       The highest order of gradient to check: 2, 1 or 0.
    empty      False if the op refuses N = 0.
    large      The N that uses threads, if the default is too slow, or False for none.
    condition  How many times more than one rounding the result may be off, for an op that sums
               many terms of both signs or divides by a small difference.
    raises     {expression: exception}, on the same inputs.
    """

    def __init__(
        self,
        spellings,
        reference,
        *,
        dtypes=FLOATS,
        result=None,
        grad=2,
        empty=True,
        large=None,
        condition=1,
        raises=None,
        **inputs,
    ):
        self.spellings = [spellings] if isinstance(spellings, str) else list(spellings)
        self.reference = reference
        self.inputs = {name: _as_input(spec) for name, spec in inputs.items()}
        self.dtypes = dtypes
        self.result = result
        self.condition = condition
        self.raises = raises or {}
        self.variables = [name for name, spec in self.inputs.items() if spec.dtype is None]
        self.grad = grad if self.variables and any(map(is_float, dtypes)) else 0

        sized = [spec.shape for spec in self.inputs.values() if N in spec.shape]
        self.empty = empty and bool(sized)
        if large is None and sized:
            large = min(
                (LARGE_ELEMENTS / math.prod(n for n in shape if n != N)) ** (1 / shape.count(N))
                for shape in sized
            )
        self.large = math.ceil(large) if large and sized else None

    def dtype_of(self, name, dtype):
        return self.inputs[name].dtype or dtype

    def arrays(self, dtype, size=SMALL):
        """The inputs by name, the same on every run."""
        random = np.random.default_rng(zlib.crc32(self.spellings[0].encode()))
        dtypes = {name: self.dtype_of(name, dtype) for name in self.inputs}
        return {
            name: rounded(spec.make(dtypes[name], size, random), dtypes[name])
            for name, spec in self.inputs.items()
        }

    def expected(self, dtype, arrays):
        """A list of (values, dtype), one for each result."""
        with np.errstate(all="ignore"):
            results = self.reference(*(array.copy() for array in arrays.values()))
        results = [
            np.asarray(r) for r in (results if isinstance(results, tuple | list) else [results])
        ]
        given = self.result if isinstance(self.result, tuple) else (self.result,) * len(results)
        as_float = dtype if is_float(dtype) else "float32"
        by_kind = {"f": as_float, "c": "complex128" if dtype == "float64" else "complex64"}
        return [
            (r, fixed or by_kind.get(r.dtype.kind, r.dtype.name))
            for r, fixed in zip(results, given, strict=True)
        ]
