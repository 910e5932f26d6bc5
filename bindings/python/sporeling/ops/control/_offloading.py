"""Freeing the memory of a tensor that is still alive."""

import mmap
import os

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling._atomic import replacing
from sporeling.common._methods import TensorMethods
from sporeling.common.tensor import Tensor


def _untracked(op: str, x: Tensor) -> Tensor:
    if _core.is_tracked(x):
        rule = "the tensor must not be one that is being differentiated"
        raise RuntimeError(check.rule(op, rule))
    return x


def _on_disk(array: np.ndarray, folder: str) -> np.ndarray:
    """Return a copy in a nameless file: shortening a mapped file would end the process."""
    import tempfile  # It brings the compression libraries, which would slow every start.

    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(array.reshape(-1).view(np.uint8).data)
        file.flush()
        return np.ndarray(array.shape, f"V{array.itemsize}", mmap.mmap(file.fileno(), 0))


class _Methods(TensorMethods):
    def offload(self: Tensor, file_path: str) -> bool:
        """Write the elements' bytes to a file, and keep the values on disk until they are used."""
        path = os.path.abspath(check.typed("offload", "file_path", file_path, str))
        if not file_path:
            raise ValueError(check.rule("offload", "'file_path' must name a file, but got ''"))
        array = _untracked("offload", self).asnumpy()
        with replacing(path) as file:
            file.write(array.reshape(-1).view(np.uint8).data)
        if array.size:
            mapped = _on_disk(array, os.path.dirname(path))
            _core.rebind(self, _core.share_array(mapped, self.dtype))
        self._offload_path = file_path
        return True

    def offload_file_path(self: Tensor) -> str:
        """Return the path that `offload` was last given, or ''."""
        return getattr(self, "_offload_path", "")

    def delete_(self: Tensor, non_blocking: bool = False) -> None:
        """Make this tensor empty, which frees its memory unless a view shares that."""
        _untracked("delete_", self).set_()
