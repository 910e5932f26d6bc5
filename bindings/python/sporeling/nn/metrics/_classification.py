"""Metrics of classifiers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.nn.metrics.metric import Tally


def _labels(owner: object, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the class of each sample, from classes or from one-hot rows like `scores`."""
    alike = scores.ndim > 1 and y.shape == scores.shape
    if alike and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        return y.argmax(1)
    if scores.ndim < 2 or y.shape != scores.shape[:1] + scores.shape[2:]:
        rule = "scores (N, classes, ...) need labels (N, ...) or one-hot ones"
        raise ValueError(check.rule(owner, f"{rule}, but got {scores.shape} and {y.shape}"))
    return y


def _flat_classes(owner: Tally, values: np.ndarray, classes: int) -> np.ndarray:
    owner._require_classes(values, classes)
    return values.astype(np.intp).ravel()


def _cells(owner: Tally, predicted: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """Return each sample's place in a flat matrix of true classes (rows) by predicted ones."""
    return _flat_classes(owner, y, classes) * classes + _flat_classes(owner, predicted, classes)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)


class _ByKind(Tally):
    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__()
        if eval_type not in ("classification", "multilabel"):
            raise TypeError(check.rule(self, f"'eval_type' is unknown: {eval_type!r}"))
        self._multilabel = eval_type == "multilabel"

    def _binary(self, y_pred: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Return the predictions and labels as rows of 0 and 1, with a column for each class."""
        self._same_shape(y_pred, y)
        if y.ndim < 2 or not np.isin([y_pred, y], (0, 1)).all():
            raise ValueError(check.rule(self, "multilabel inputs must be (N, classes) of 0 and 1"))
        return [np.moveaxis(array, 1, -1).reshape(-1, y.shape[1]) for array in (y_pred, y)]


class Accuracy(_ByKind):
    """The share of samples whose highest score is at the label, or whose labels are all right.

    `update` takes scores (N, classes, ...), and labels (N, ...) or one-hot ones. With the
    `eval_type` "multilabel", both are (N, classes) of 0 and 1. `Model` knows it as "accuracy".

    >>> metric = nn.Accuracy()
    >>> metric.update(Tensor([[0.1, 0.9], [0.8, 0.2]]), Tensor([1, 1]))
    >>> metric.eval()
    0.5
    """

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        if self._multilabel:
            right = np.equal(*self._binary(*arrays)).all(1)
        else:
            right = _labels(self, *arrays) == arrays[0].argmax(1)
        return right.sum(), right.size


class Precision(_ByKind):
    """The share of predictions that are right: for each class, or if multilabel for each sample."""

    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__(eval_type)
        self._adds_up = not self._multilabel

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        if self._multilabel:
            y_pred, y = self._binary(*arrays)
            return (y_pred * y).sum(1), y_pred.sum(1), y.sum(1)
        y = _flat_classes(self, _labels(self, *arrays), classes := arrays[0].shape[1])
        predicted = arrays[0].argmax(1).ravel()
        return tuple(np.bincount(x, minlength=classes) for x in (y[y == predicted], predicted, y))

    def _score(self, hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio(hits, predicted)

    def eval(self, average: bool = False) -> Any:
        """Return the values, or with `average` their mean."""
        scores = self._score(*self._totals())
        return float(scores.mean()) if average else scores


class Recall(Precision):
    """The share of labels that are found: for each class, or if multilabel for each sample."""

    def _score(self, hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio(hits, actual)


class Fbeta(Precision):
    """For each class, the harmonic mean of precision and recall, which weighs recall by `beta`."""

    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = check.positive(self, "beta", beta)

    def _score(self, hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio((1 + self.beta**2) * hits, self.beta**2 * actual + predicted)


class F1(Fbeta):
    """For each class, the harmonic mean of precision and recall."""

    def __init__(self) -> None:
        super().__init__(1.0)


class TopKCategoricalAccuracy(Tally):
    """The share of samples whose label is among the `k` highest scores."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = check.integer(self, "k", k, 1)

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        scores, y = arrays
        y = _labels(self, scores, y[:, 0] if y.shape[1:] == (1,) else y)
        best = np.argsort(-scores.astype(np.float64), 1, kind="stable")[:, : self.k]
        return (best == np.expand_dims(y, 1)).sum(), y.size


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    """The share of samples whose label has the highest score.

    `update` takes scores (N, classes), and labels (N,), (N, 1) or one-hot ones. Of equal scores
    the first wins. `Model` knows it as "top_1_accuracy".

    >>> metric = nn.Top1CategoricalAccuracy()
    >>> metric.update(Tensor([[0.1, 0.7, 0.2], [0.5, 0.3, 0.2]]), Tensor([1, 2]))
    >>> metric.eval()
    0.5
    """

    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    """The share of samples whose label is among the five highest scores.

    `update` takes scores (N, classes), and labels (N,), (N, 1) or one-hot ones. `Model` knows it
    as "top_5_accuracy".

    >>> metric = nn.Top5CategoricalAccuracy()
    >>> metric.update(Tensor([[0, 1, 2, 3, 4, 5]] * 4), Tensor([0, 1, 3, 5]))
    >>> metric.eval()
    0.75
    """

    def __init__(self) -> None:
        super().__init__(5)


class ConfusionMatrix(Tally):
    """Counts of each true class (rows) by predicted class (columns).

    `normalize` divides by the sum for the "target", the "prediction" or "all".
    """

    def __init__(
        self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5
    ) -> None:
        super().__init__()
        self.num_classes = check.integer(self, "num_classes", num_classes, 1)
        kinds = ["target", "prediction", "all", "no_norm"]
        self.normalize = check.one_of(self, "normalize", normalize, kinds)
        self.threshold = check.number(self, "threshold", threshold)

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        y_pred, y = arrays
        if y_pred.ndim == y.ndim + 1:
            y_pred = y_pred.argmax(1)
        elif y_pred.dtype.kind == "f":
            y_pred = y_pred >= self.threshold
        self._same_shape(y_pred, y)
        return (_cells(self, y_pred, y, self.num_classes),)

    def _add(self, terms: tuple[np.ndarray, ...]) -> None:
        if not self._batches:
            self._batches = [(np.zeros((self.num_classes,) * 2, np.intp),)]
        np.add.at(self._batches[0][0].reshape(-1), terms[0], 1)

    def eval(self) -> np.ndarray:
        """Return the matrix."""
        (counts,) = self._totals()
        axes = {"target": 1, "prediction": 0, "all": None}
        if self.normalize == "no_norm":
            return counts.astype(np.float64)
        return _ratio(counts, counts.sum(axes[self.normalize], keepdims=True))


# Each takes the counts of true and false positives and of true and false negatives.
_RATES: dict[str, Callable[..., Any]] = {
    "sensitivity recall hit_rate true_positive_rate tpr": lambda tp, fp, tn, fn: tp / (tp + fn),
    "specificity selectivity true_negative_rate tnr": lambda tp, fp, tn, fn: tn / (tn + fp),
    "precision positive_predictive_value ppv": lambda tp, fp, tn, fn: tp / (tp + fp),
    "negative_predictive_value npv": lambda tp, fp, tn, fn: tn / (tn + fn),
    "miss_rate false_negative_rate fnr": lambda tp, fp, tn, fn: fn / (tp + fn),
    "fall_out false_positive_rate fpr": lambda tp, fp, tn, fn: fp / (tn + fp),
    "false_discovery_rate fdr": lambda tp, fp, tn, fn: fp / (tp + fp),
    "false_omission_rate for": lambda tp, fp, tn, fn: fn / (tn + fn),
    "threat_score critical_success_index ts csi": lambda tp, fp, tn, fn: tp / (tp + fn + fp),
    "accuracy acc": lambda tp, fp, tn, fn: (tp + tn) / (tp + fp + tn + fn),
    "balanced_accuracy ba": lambda tp, fp, tn, fn: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    "f1_score f1": lambda tp, fp, tn, fn: 2 * tp / (2 * tp + fp + fn),
}
_RATE_BY_NAME = {name: rate for names, rate in _RATES.items() for name in names.split()}


class ConfusionMatrixMetric(Tally):
    """A rate such as "sensitivity" or "f1 score", over all cells of inputs (N, classes, ...).

    The inputs are 0 or 1. As in MindSpore, it is `skip_channel=False` that leaves out class 0.
    """

    def __init__(
        self,
        skip_channel: bool = True,
        metric_name: str = "sensitivity",
        calculation_method: bool = False,
        decrease: str = "mean",
    ) -> None:
        super().__init__()
        check.unset(self, calculation_method=calculation_method)
        name = metric_name.lower().replace(" ", "_")
        self._rate_name = check.one_of(self, "metric_name", name, _RATE_BY_NAME)
        self.skip_channel = check.typed(self, "skip_channel", skip_channel, bool)

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        self._same_shape(*arrays)
        both = np.stack(arrays)
        if both.ndim < 3 or not np.isin(both, (0, 1)).all():
            raise ValueError(check.rule(self, "the inputs must be (N, classes, ...) of 0 and 1"))
        y_pred, y = both if self.skip_channel or both.shape[2] == 1 else both[:, :, 1:]
        tn, fp, fn, tp = np.bincount(_cells(self, y_pred, y, 2), minlength=4)
        return tp, fp, tn, fn

    def eval(self) -> np.ndarray:
        """Return the rate as an array of one value, which is NaN if it has no cases."""
        with np.errstate(invalid="ignore"):
            return np.array([_RATE_BY_NAME[self._rate_name](*self._totals())])


class ROC(Tally):
    """False and true positive rates with their thresholds: for `pos_label`, or for each class."""

    _adds_up = False

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        super().__init__()
        self.class_num = check.typed(self, "class_num", class_num, int, type(None))
        self.pos_label = check.typed(self, "pos_label", pos_label, int, type(None))

    def _terms(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        scores, y = arrays
        if scores.shape == y.shape:
            return scores.flatten(), y.flatten()
        y = _labels(self, scores, y)
        return np.moveaxis(scores, 1, -1).reshape(y.size, -1).copy(), y.flatten()

    def _curve(self, scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, ...]:
        if positive.all() or not positive.any():
            raise ValueError(check.rule(self, "there must be both positive and negative samples"))
        thresholds, places = np.unique(scores, return_inverse=True)
        counts = (np.bincount(places, kind)[::-1].cumsum() for kind in (~positive, positive))
        rates = (np.append(0, count / count[-1]) for count in counts)
        return *rates, np.append(thresholds[-1] + 1, thresholds[::-1])

    def eval(self) -> tuple[Any, ...]:
        """Return (false positive rates, true positive rates, thresholds)."""
        scores, y = self._totals()
        if scores.ndim == 1:
            return self._curve(scores, y == (1 if self.pos_label is None else self.pos_label))
        curves = [self._curve(column, y == label) for label, column in enumerate(scores.T)]
        return tuple(map(list, zip(*curves, strict=True)))


def auc(x: np.ndarray | list[float], y: np.ndarray | list[float], reorder: bool = False) -> float:
    """Return the area under the points (x, y) by trapezoids. `reorder` sorts them by x first."""
    x, y = (np.ravel(check.typed("auc", "x and y", v, np.ndarray, list)) for v in (x, y))
    if len(x) != len(y) or len(x) < 2:
        raise ValueError(check.rule("auc", f"it needs 2 or more points, not {len(x)} and {len(y)}"))
    if reorder:
        order = np.lexsort((y, x))
        x, y = x[order], y[order]
    widths = np.diff(x.astype(np.float64))
    if widths.min() < 0 < widths.max():
        raise ValueError(check.rule("auc", "x must rise or fall throughout, unless 'reorder'"))
    return float((abs(widths) * (y[1:] + y[:-1])).sum() / 2)
