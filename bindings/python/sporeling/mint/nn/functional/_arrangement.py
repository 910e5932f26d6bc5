"""Padding, one-hot codes and the rearrangements of images."""

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import IntList, Scalar
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._gather import _require_indices


def pad(input: Tensor, pad: IntList, mode: str = "constant", value: Scalar | None = None) -> Tensor:
    """Pad with flat (before, after) widths from the last axis on."""
    return ops.pad(input, pad, mode, value)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last axis with a one at each class. By default it is as long as the classes need."""
    classes = _require_indices("one_hot", tensor)
    if num_classes == -1:
        num_classes = int(_core.amax(classes, None, False)) + 1
    if _core.any((classes < 0) | (classes >= num_classes), None, False):
        found = f"the classes must be in [0, {num_classes}), but got {tensor}"
        raise ValueError(check.rule("one_hot", found))
    return ops.one_hot(classes, num_classes)
