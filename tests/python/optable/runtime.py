"""Evaluates the rows' expressions in a runtime: Sporeling, or MindSpore itself."""

import functools
import importlib

import numpy as np

from optable.row import is_float

# What expressions may name, besides their inputs, `ms`, `np`, `Tensor` and `with_weights`.
MODULES = {
    "ops": "ops",
    "P": "ops.operations",
    "C": "ops.composite",
    "G": "ops.operations._grad_ops",
    "inner": "ops.operations._inner_ops",
    "nn": "nn",
    "mint": "mint",
    "mnp": "numpy",
    "sla": "scipy.linalg",
    "msd": "nn.probability.distribution",
    "msb": "nn.probability.bijector",
    "core": "_core",
}


def flat(result):
    """The tensors or numbers of a result, however it nests."""
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in flat(part)]
    return [result]


@functools.cache
def _compiled(source):
    return compile(source, source, "eval")


class Runtime:
    def __init__(self, package):
        self.ms = importlib.import_module(package)

    def with_weights(self, cell, **weights):
        """`cell`, computing with these tensors for its parameters so that gradients reach them.

        Two underscores in a name stand for a dot.
        """
        for path, weight in weights.items():
            *parents, name = path.split("__")
            vars(functools.reduce(getattr, parents, cell))[name] = weight
        return cell

    def evaluate(self, source, tensors):
        code = _compiled(source)
        scope = {
            "ms": self.ms,
            "np": np,
            "Tensor": self.ms.Tensor,
            "with_weights": self.with_weights,
        }
        for name, path in MODULES.items():
            if f"{name}." in source:
                scope[name] = importlib.import_module(f"{self.ms.__name__}.{path}")
        return eval(code, scope | tensors)

    def dtype(self, name):
        return getattr(self.ms, "bool_" if name == "bool" else name)

    def tensors(self, row, dtype, arrays):
        return {
            name: self.ms.Tensor(array, self.dtype(row.dtype_of(name, dtype)))
            for name, array in arrays.items()
        }

    def parts(self, result):
        """The leaves of a result, with the real and the imaginary part for each complex tensor."""
        is_complex = self.ms.ops.is_complex
        return flat(
            [
                (x.real(), x.imag()) if isinstance(x, self.ms.Tensor) and is_complex(x) else x
                for x in flat(result)
            ]
        )

    def read(self, value):
        """(values, dtype) of one result, floats as float64. A Python number has no dtype."""
        if not isinstance(value, self.ms.Tensor):
            return np.asarray(value), None
        dtype = str(value.dtype).lower()
        array = (value.astype(self.ms.float32) if dtype == "bfloat16" else value).asnumpy()
        return array.astype(np.float64 if is_float(dtype) else dtype), dtype
