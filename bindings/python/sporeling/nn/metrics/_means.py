"""Metrics of real values."""

from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.nn.metrics.metric import Tally


class Loss(Tally):
    """The mean of the batches' losses.

    `update` takes one loss: a number in a Tensor, or a vector, whose mean counts. Each batch
    weighs the same, whatever its size. `Model` knows this metric as "loss".

    >>> metric = nn.Loss()
    >>> metric.update(Tensor(1.0))
    >>> metric.update(Tensor([2.0, 6.0]))
    >>> metric.eval()
    2.5
    """

    _inputs = 1

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        (loss,) = arrays
        if loss.ndim > 1:
            raise ValueError(check.rule(self, f"a loss has at most one axis, not {loss.shape}"))
        return loss.mean(dtype=np.float64), 1


class MAE(Tally):
    """The sum of absolute errors, divided by the number of rows."""

    _power = 1

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        y_pred, y = arrays
        if y.size != y_pred.size:
            self._same_shape(y_pred, y)
        errors = np.subtract(y_pred, y.reshape(y_pred.shape), dtype=np.float64)
        return (abs(errors) ** self._power).sum(), len(y)


class MSE(MAE):
    """The sum of squared errors, divided by the number of rows."""

    _power = 2


class Dice(Tally):
    """Adds up `2 * sum(p * y) / (sum(p * p) + sum(y * y) + smooth)` of each batch.

    As in MindSpore, the total is divided by the number of rows, and not of batches.
    """

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = check.positive(self, "smooth", smooth)

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        self._same_shape(*arrays)
        y_pred, y = (array.astype(np.float64) for array in arrays)
        overlap = 2 * np.vdot(y_pred, y) / (np.vdot(y_pred, y_pred) + np.vdot(y, y) + self.smooth)
        return overlap, len(y)


class Perplexity(Tally):
    """The exponential of the mean negative log-probability of the labels but `ignore_label`."""

    def __init__(self, ignore_label: int | None = None) -> None:
        super().__init__()
        self.ignore_label = check.typed(self, "ignore_label", ignore_label, int, type(None))

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        y_pred, y = arrays[0].reshape(-1, arrays[0].shape[-1]), arrays[1].ravel().astype(np.intp)
        self._same_shape(y_pred[:, 0], y)
        (counted,) = np.nonzero(y != self.ignore_label)
        self._require_classes(y[counted], y_pred.shape[1])
        chances = y_pred[counted, y[counted]].astype(np.float64)
        return -np.log(chances.clip(1e-10)).sum(), len(counted)

    def eval(self) -> float:
        """Return the perplexity."""
        return float(np.exp(super().eval()))


class CosineSimilarity(Tally):
    """The similarity of each pair of rows in the last batch, or its "sum" or "mean" by row."""

    _inputs, _adds_up = 1, False

    def __init__(
        self, similarity: str = "cosine", reduction: str = "none", zero_diagonal: bool = True
    ) -> None:
        super().__init__()
        self.similarity = check.one_of(self, "similarity", similarity, ["dot", "cosine"])
        self.reduction = check.one_of(self, "reduction", reduction, ["none", "sum", "mean"])
        self.zero_diagonal = check.typed(self, "zero_diagonal", zero_diagonal, bool)

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        self._batches.clear()
        return arrays

    def eval(self) -> np.ndarray:
        """Return the similarities."""
        (rows,) = self._totals()
        if self.similarity == "cosine":
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        pairs = rows @ rows.T
        if self.zero_diagonal:
            np.fill_diagonal(pairs, 0)
        return pairs if self.reduction == "none" else getattr(pairs, self.reduction)(-1)
