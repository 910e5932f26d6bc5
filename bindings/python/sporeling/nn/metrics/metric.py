"""The base of metrics."""

import abc
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor

__all__ = ["Metric", "rearrange_inputs"]


_Batch = Tensor | np.ndarray | list[Any]
_Metric = TypeVar("_Metric", bound="Metric")
_Result = TypeVar("_Result")


def rearrange_inputs(func: Callable[..., _Result]) -> Callable[..., _Result]:
    """Decorate a metric's `update` so that it receives the inputs chosen by `set_indexes`."""

    @functools.wraps(func)
    def update(self: "Metric", *inputs: object) -> _Result:
        return func(self, *([inputs[i] for i in self.indexes] if self.indexes else inputs))

    return update


class Metric(abc.ABC):
    """A measure of predictions: `clear` it, `update` it with each batch, and `eval` it.

    A subclass defines these three methods. `Model.eval` passes `update` the prediction and the
    label, or all the outputs of an `eval_network` that has no `eval_indexes`.

    >>> class WorstError(nn.Metric):
    ...     def clear(self):
    ...         self.worst = 0.0
    ...     def update(self, prediction, label):
    ...         self.worst = max(self.worst, (prediction - label).abs().max().item())
    ...     def eval(self):
    ...         return self.worst
    >>> WorstError()(Tensor([1.0, 5.0]), Tensor([2.0, 2.0]))
    3.0
    """

    _indexes: list[int] | None = None

    def __init__(self) -> None:
        self._indexes = None

    @abc.abstractmethod
    def clear(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *inputs: Any) -> None:
        """Add a batch."""

    @abc.abstractmethod
    def eval(self) -> Any:
        """Return the value over the batches so far."""

    @property
    def indexes(self) -> list[int] | None:
        """Which of the inputs `update` uses, in order."""
        return self._indexes

    def set_indexes(self: _Metric, indexes: list[int]) -> _Metric:
        """Choose which of the inputs `update` uses, in order."""
        if not isinstance(indexes, list) or not all(isinstance(i, int) for i in indexes):
            raise ValueError(check.rule(self, f"'indexes' must be a list of int, not {indexes}"))
        self._indexes = indexes
        return self

    def __call__(self, *inputs: object) -> Any:
        """Return the value for one batch alone."""
        self.clear()
        self.update(*inputs)
        return self.eval()

    def _convert_data(self, data: _Batch) -> np.ndarray:
        check.typed(self, "an input", data, Tensor, list, np.ndarray)
        array = np.asarray(data.asnumpy() if isinstance(data, Tensor) else data)
        return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


class Tally(Metric):
    """A metric made of sums over batches. A subclass gives a batch's terms from its arrays."""

    _inputs = 2

    def __init__(self) -> None:
        super().__init__()
        self.clear()

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        raise NotImplementedError

    def clear(self) -> None:
        """Forget all batches."""
        self._batches: list[tuple[Any, ...]] = []

    @rearrange_inputs
    def update(self, *inputs: _Batch) -> None:
        """Add a batch: the predictions, and for most metrics then the labels."""
        if len(inputs) != self._inputs:
            raise ValueError(check.rule(self, f"it takes {self._inputs} inputs, not {len(inputs)}"))
        self._add(self._terms(*map(self._convert_data, inputs)))

    def _add(self, terms: tuple[np.ndarray, ...]) -> None:
        self._batches.append(terms)
        if self._adds_up and len(self._batches) > 1:
            self._batches = [tuple(map(np.add, *self._batches))]

    # Otherwise the terms are arrays to be joined.
    _adds_up = True

    def _totals(self) -> tuple[Any, ...]:
        if not self._batches:
            raise RuntimeError(check.rule(self, "there are no samples yet; call 'update' first"))
        if self._adds_up:
            return self._batches[0]
        return tuple(map(np.concatenate, zip(*self._batches, strict=True)))

    def eval(self) -> Any:
        """Return the value over the batches so far."""
        total, count = self._totals()
        return float(total / count)

    def _require_classes(self, values: np.ndarray, count: int) -> None:
        if len(wrong := values[(values < 0) | (values >= count)]):
            raise ValueError(check.rule(self, f"a class must be in [0, {count}), not {wrong[0]}"))

    def _same_shape(self, y_pred: np.ndarray, y: np.ndarray) -> None:
        if y_pred.shape != y.shape:
            rule = f"the shapes must agree, but got {y_pred.shape} and {y.shape}"
            raise ValueError(check.rule(self, rule))
