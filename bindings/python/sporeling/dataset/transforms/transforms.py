"""Transforms for columns of any kind."""

import enum
from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from sporeling import _arguments as check
from sporeling.common._types import DTypeLike
from sporeling.dataset._random import stream
from sporeling.dataset.transforms._base import (
    Choosing,
    Compose,
    Operations,
    Sometimes,
    StackTransform,
    Transform,
    built_in,
)
from sporeling.dataset.transforms._levels import LevelTransform
from sporeling.dataset.transforms._values import Filler, Value, as_array, numpy_type, padded_to

__all__ = [
    "Compose", "Concatenate", "Duplicate", "Fill", "Mask", "OneHot", "PadEnd", "RandomApply",
    "RandomChoice", "RandomOrder", "Relational", "Slice", "TypeCast", "Unique",
]  # fmt: skip


class Relational(enum.IntEnum):
    """The comparisons of `Mask`."""

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


class RandomApply(Sometimes):
    """Applies all of `transforms` with probability `prob`, and otherwise none."""

    _chooses = "whether"


class RandomChoice(Choosing):
    """Applies one of `transforms`, chosen at random."""

    _chooses = "one"

    def _choose(self) -> Operations:
        return [stream().choice(self.transforms)]


class RandomOrder(Choosing):
    """Applies all of `transforms`, in a random order."""

    _chooses = "order"

    def _choose(self) -> Operations:
        return stream().sample(self.transforms, len(self.transforms))


class TypeCast(LevelTransform):
    """Converts to `data_type`, which is a dtype of ours or of NumPy's.

    Floats become integers by dropping their fractions.

    >>> dataset.transforms.TypeCast(ms.int32)(np.array([1.9, -1.9]))
    array([ 1, -1], dtype=int32)
    """

    def __init__(self, data_type: DTypeLike) -> None:
        self.data_type = numpy_type(self, data_type)

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        return stack.astype(self.data_type)


class OneHot(StackTransform):
    """Turns a label, or a vector of labels, into rows of `num_classes` with a 1 at the label.

    `smoothing_rate` is the share that is spread evenly over all the classes.
    """

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = check.integer(self, "num_classes", num_classes, 1)
        self.smoothing_rate = check.number(self, "smoothing_rate", smoothing_rate, 0, 1)

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        labels = stack.reshape(len(stack), *(size for size in stack.shape[1:] if size != 1))
        if labels.dtype.kind not in "iu" or labels.ndim > 2:
            raise self._error(
                f"the input must be an integer or a vector of them, but got {stack.dtype} "
                f"{stack.shape[1:]}"
            )
        if len(wrong := labels[(labels < 0) | (labels >= self.num_classes)]):
            raise self._error(f"the labels must be in [0, {self.num_classes}), but got {wrong[0]}")
        hot = labels[..., None] == np.arange(self.num_classes)
        if rate := self.smoothing_rate:
            return hot * (1 - rate) + rate / self.num_classes
        return hot.astype(stack.dtype)


class Fill(StackTransform):
    """Replaces every element by `fill_value`."""

    def __init__(self, fill_value: Filler) -> None:
        self.fill_value = check.typed(self, "fill_value", fill_value, str, bytes, int, float)

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        is_text = stack.dtype.kind in "SU"
        return np.full(stack.shape, self.fill_value, None if is_text else stack.dtype)


class Mask(StackTransform):
    """Compares every element with `constant`."""

    _COMPARISONS = (np.equal, np.not_equal, np.greater, np.greater_equal, np.less, np.less_equal)

    def __init__(self, operator: Relational, constant: Filler, dtype: DTypeLike = np.bool_) -> None:
        self.operator = check.typed(self, "operator", operator, Relational)
        self.constant, self.dtype = constant, numpy_type(self, dtype)

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        return self._COMPARISONS[self.operator](stack, self.constant).astype(self.dtype)


class PadEnd(StackTransform):
    """Pads or cuts the end of each axis to `pad_shape`, in which None keeps a size."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Filler | None = None) -> None:
        self.pad_shape = [
            None if size is None else check.integer(self, "pad_shape", size, 1)
            for size in check.typed(self, "pad_shape", pad_shape, list, tuple)
        ]
        self.pad_value = pad_value

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        if stack.ndim - 1 != len(self.pad_shape):
            raise self._error(f"the input must fit {self.pad_shape} in rank, not {stack.shape[1:]}")
        sizes = zip([None, *self.pad_shape], stack.shape, strict=True)
        return padded_to(stack, [wanted or size for wanted, size in sizes], self.pad_value)


class Slice(StackTransform):
    """Selects along each axis by an index, a list of indices or a slice. No axis is dropped."""

    def __init__(self, *slices: int | list[int] | slice | EllipsisType | None) -> None:
        kinds = int, list, slice, type(None), EllipsisType
        self.slices = [check.typed(self, "slices", item, *kinds) for item in slices]

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        for axis, item in enumerate(self.slices, 1):
            if item not in (None, ...):
                stack = stack.take(np.atleast_1d(np.arange(stack.shape[axis])[item]), axis)
        return stack


class Concatenate(Transform):
    """Joins vectors into one, between `prepend` and `append`."""

    def __init__(
        self, axis: int = 0, prepend: np.ndarray | None = None, append: np.ndarray | None = None
    ) -> None:
        self.axis = check.integer(self, "axis", axis, -1, 0)
        self.prepend, self.append = prepend, append

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        parts = [as_array(x) for x in (self.prepend, *inputs, self.append) if x is not None]
        if any(part.ndim != 1 for part in parts):
            raise self._error(f"the inputs must be vectors, not {[part.shape for part in parts]}")
        return np.concatenate(parts)


class Duplicate(Transform):
    """Returns a column and a copy of it."""

    @built_in
    def __call__(self, *inputs: Value) -> tuple[np.ndarray, np.ndarray]:
        (array,) = map(as_array, inputs)
        return array, array.copy()


class Unique(Transform):
    """Returns the distinct values as they first appear, each element's place there, and counts."""

    @built_in
    def __call__(self, *inputs: Value) -> tuple[np.ndarray, ...]:
        (array,) = map(as_array, inputs)
        values, first, places, counts = np.unique(array, True, True, True)
        order = np.argsort(first)
        places = np.argsort(order)[places].reshape(array.shape)
        return values[order], places.astype(np.int32), counts[order].astype(np.int32)
