"""The training loop, its callbacks and metrics, and checkpoints."""

from sporeling.context import ParallelMode
from sporeling.nn import metrics
from sporeling.nn.metrics import (
    F1, MAE, MSE, ROC, Accuracy, BleuScore, ConfusionMatrix, ConfusionMatrixMetric,
    CosineSimilarity, Dice, Fbeta, HausdorffDistance, Loss, MeanSurfaceDistance, Metric,
    OcclusionSensitivity, Perplexity, Precision, Recall, RootMeanSquareDistance,
    Top1CategoricalAccuracy, Top5CategoricalAccuracy, TopKCategoricalAccuracy, auc, get_metric_fn,
    get_metrics, names, rearrange_inputs,
)  # fmt: skip
from sporeling.train import amp, callback, serialization, summary
from sporeling.train._sliced_checkpoints import (
    load_distributed_checkpoint, rank_list_for_transform, transform_checkpoint_by_rank,
    transform_checkpoints,
)  # fmt: skip
from sporeling.train.amp import build_train_network
from sporeling.train.callback import (
    BackupAndRestore, Callback, CheckpointConfig, EarlyStopping, History, LambdaCallback,
    LearningRateScheduler, LossMonitor, ModelCheckpoint, ReduceLROnPlateau, RunContext,
    SummaryCollector, TimeMonitor,
)  # fmt: skip
from sporeling.train.dataset_helper import DatasetHelper, connect_network_with_dataset, data_sink
from sporeling.train.loss_scale_manager import (
    DynamicLossScaleManager, FixedLossScaleManager, LossScaleManager,
)  # fmt: skip
from sporeling.train.model import Model
from sporeling.train.serialization import (
    async_ckpt_thread_status, build_searched_strategy, ckpt_to_safetensors, load_checkpoint,
    load_checkpoint_async, load_param_into_net, merge_sliced_parameter, safetensors_to_ckpt,
    save_checkpoint,
)  # fmt: skip
from sporeling.train.summary import SummaryRecord
from sporeling.train.train_thor import ConvertModelUtils, ConvertNetUtils


__all__ = [
    "F1", "MAE", "MSE", "ROC", "Accuracy", "BackupAndRestore", "BleuScore", "Callback",
    "CheckpointConfig", "ConfusionMatrix", "ConfusionMatrixMetric", "ConvertModelUtils",
    "ConvertNetUtils", "CosineSimilarity", "DatasetHelper", "Dice", "DynamicLossScaleManager",
    "EarlyStopping", "Fbeta", "FixedLossScaleManager", "HausdorffDistance", "History",
    "LambdaCallback", "LearningRateScheduler", "Loss", "LossMonitor", "LossScaleManager",
    "MeanSurfaceDistance", "Metric", "Model", "ModelCheckpoint", "OcclusionSensitivity",
    "ParallelMode", "Perplexity", "Precision", "Recall", "ReduceLROnPlateau",
    "RootMeanSquareDistance", "RunContext", "SummaryCollector", "SummaryRecord", "TimeMonitor",
    "Top1CategoricalAccuracy", "Top5CategoricalAccuracy", "TopKCategoricalAccuracy", "amp",
    "async_ckpt_thread_status", "auc", "build_searched_strategy", "build_train_network", "callback",
    "ckpt_to_safetensors", "connect_network_with_dataset", "data_sink", "get_metric_fn",
    "get_metrics", "load_checkpoint", "load_checkpoint_async", "load_distributed_checkpoint",
    "load_param_into_net", "merge_sliced_parameter", "metrics", "names", "rank_list_for_transform",
    "rearrange_inputs", "safetensors_to_ckpt", "save_checkpoint", "serialization", "summary",
    "transform_checkpoint_by_rank", "transform_checkpoints",
]  # fmt: skip
