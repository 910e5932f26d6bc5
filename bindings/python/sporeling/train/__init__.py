"""The training loop, its callbacks and metrics, and checkpoints."""

from sporeling.context import ParallelMode
from sporeling.nn import metrics
from sporeling.nn.metrics import (
    F1, MAE, MSE, ROC, Accuracy, ConfusionMatrix, ConfusionMatrixMetric, CosineSimilarity, Dice,
    Fbeta, Loss, Metric, Perplexity, Precision, Recall, Top1CategoricalAccuracy,
    Top5CategoricalAccuracy, TopKCategoricalAccuracy, auc, get_metric_fn, get_metrics, names,
    rearrange_inputs,
)  # fmt: skip
from sporeling.train import amp, callback, serialization, summary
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
    async_ckpt_thread_status, build_searched_strategy, load_checkpoint, load_param_into_net,
    merge_sliced_parameter, save_checkpoint,
)  # fmt: skip
from sporeling.train.summary import SummaryRecord
from sporeling.train.train_thor import ConvertModelUtils


__all__ = [
    "F1", "MAE", "MSE", "ROC", "Accuracy", "BackupAndRestore", "Callback", "CheckpointConfig",
    "ConfusionMatrix", "ConfusionMatrixMetric", "ConvertModelUtils", "CosineSimilarity",
    "DatasetHelper", "Dice", "DynamicLossScaleManager", "EarlyStopping", "Fbeta",
    "FixedLossScaleManager", "History", "LambdaCallback", "LearningRateScheduler", "Loss",
    "LossMonitor", "LossScaleManager", "Metric", "Model", "ModelCheckpoint", "ParallelMode",
    "Perplexity", "Precision", "Recall", "ReduceLROnPlateau", "RunContext", "SummaryCollector",
    "SummaryRecord", "TimeMonitor", "Top1CategoricalAccuracy", "Top5CategoricalAccuracy",
    "TopKCategoricalAccuracy", "amp", "async_ckpt_thread_status", "auc", "build_searched_strategy",
    "build_train_network", "callback", "connect_network_with_dataset", "data_sink", "get_metric_fn",
    "get_metrics", "load_checkpoint", "load_param_into_net", "merge_sliced_parameter", "metrics",
    "names", "rearrange_inputs", "save_checkpoint", "serialization", "summary",
]  # fmt: skip
