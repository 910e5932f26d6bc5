"""Metrics by name."""

from typing import Any

from sporeling import _arguments as check
from sporeling.nn.metrics import _bleu, _classification, _means, _occlusion, _surfaces
from sporeling.nn.metrics.metric import Metric

_BY_NAME: dict[str, Any] = {
    "F1": _classification.F1,
    "acc": _classification.Accuracy,
    "accuracy": _classification.Accuracy,
    "auc": _classification.auc,
    "bleu_score": _bleu.BleuScore,
    "confusion_matrix": _classification.ConfusionMatrix,
    "confusion_matrix_metric": _classification.ConfusionMatrixMetric,
    "cosine_similarity": _means.CosineSimilarity,
    "dice": _means.Dice,
    "hausdorff_distance": _surfaces.HausdorffDistance,
    "loss": _means.Loss,
    "mae": _means.MAE,
    "mean_surface_distance": _surfaces.MeanSurfaceDistance,
    "mse": _means.MSE,
    "occlusion_sensitivity": _occlusion.OcclusionSensitivity,
    "perplexity": _means.Perplexity,
    "precision": _classification.Precision,
    "recall": _classification.Recall,
    "roc": _classification.ROC,
    "root_mean_square_distance": _surfaces.RootMeanSquareDistance,
    "top_1_accuracy": _classification.Top1CategoricalAccuracy,
    "top_5_accuracy": _classification.Top5CategoricalAccuracy,
    "topk": _classification.TopKCategoricalAccuracy,
}


def names() -> list[str]:
    """Return the names that `get_metric_fn` knows."""
    return list(_BY_NAME)


def get_metric_fn(name: str, *args: object, **kwargs: object) -> Metric:
    """Make the metric called `name`."""
    if name not in _BY_NAME:
        raise KeyError(f"There is no metric called {name!r}; the names are {names()}.")
    return _BY_NAME[name](*args, **kwargs)


def get_metrics(metrics: dict[str, Metric] | set[str] | None) -> dict[str, Metric]:
    """Turn a set of names into a dict of metrics, or check such a dict."""
    if isinstance(metrics, set):
        return {name: get_metric_fn(name) for name in sorted(metrics)}
    check.typed("get_metrics", "metrics", metrics, dict, set, type(None))
    for name, metric in (metrics or {}).items():
        check.typed("get_metrics", name, metric, Metric)
    return metrics or {}
