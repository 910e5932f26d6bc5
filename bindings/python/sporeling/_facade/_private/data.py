"""The bases and switches of MindSpore's transforms, for libraries that define their own."""

import enum

import numpy as np

from sporeling.dataset.transforms._base import Transform

# Which of its two forms a transform of MindSpore's runs. Ours have one.
Implementation = enum.IntEnum("Implementation", "UNKNOWN C PY", start=0)


class TensorOperation(Transform):
    """The base of a transform that defines `execute_py` or `_execute_py`."""

    implementation = Implementation.PY

    def __call__(self, *inputs: object) -> object:
        return self.execute_py(*(np.array(x) if isinstance(x, list) else x for x in inputs))

    def execute_py(self, *inputs: object) -> object:
        """Transform the values of one row."""
        return self._execute_py(*inputs)

    def _execute_py(self, *inputs: object) -> object:
        raise self._error("a transform must define 'execute_py', as `parse` is never called")


class PyTensorOperation(TensorOperation):
    """The same as `TensorOperation`."""


class TextTensorOperation(TensorOperation):
    """The same as `TensorOperation`."""
