"""Metrics that add up over the batches of an evaluation."""

from sporeling.nn.metrics._bleu import BleuScore
from sporeling.nn.metrics._classification import (
    F1, ROC, Accuracy, ConfusionMatrix, ConfusionMatrixMetric, Fbeta, Precision, Recall,
    Top1CategoricalAccuracy, Top5CategoricalAccuracy, TopKCategoricalAccuracy, auc,
)  # fmt: skip
from sporeling.nn.metrics._means import MAE, MSE, CosineSimilarity, Dice, Loss, Perplexity
from sporeling.nn.metrics._names import get_metric_fn, get_metrics, names
from sporeling.nn.metrics._occlusion import OcclusionSensitivity
from sporeling.nn.metrics._surfaces import (
    HausdorffDistance, MeanSurfaceDistance, RootMeanSquareDistance,
)  # fmt: skip
from sporeling.nn.metrics.metric import Metric, rearrange_inputs

__all__ = [
    "F1", "MAE", "MSE", "ROC", "Accuracy", "BleuScore", "ConfusionMatrix", "ConfusionMatrixMetric",
    "CosineSimilarity", "Dice", "Fbeta", "HausdorffDistance", "Loss", "MeanSurfaceDistance",
    "Metric", "OcclusionSensitivity", "Perplexity", "Precision", "Recall", "RootMeanSquareDistance",
    "Top1CategoricalAccuracy", "Top5CategoricalAccuracy", "TopKCategoricalAccuracy", "auc",
    "get_metric_fn", "get_metrics", "names", "rearrange_inputs",
]  # fmt: skip
