"""Callbacks: objects that `Model` tells about each stage of training and evaluation."""

from sporeling.train.callback._callback import (
    Callback, CallbackManager, LambdaCallback, RunContext, RunState, _CallbackManager,
    _InternalCallbackParam,
)  # fmt: skip
from sporeling.train.callback._checkpoint import BackupAndRestore, CheckpointConfig, ModelCheckpoint
from sporeling.train.callback._monitors import History, LossMonitor, TimeMonitor
from sporeling.train.callback._steering import (
    EarlyStopping, LearningRateScheduler, ReduceLROnPlateau,
)  # fmt: skip
from sporeling.train.callback._summary_collector import SummaryCollector

__all__ = [
    "BackupAndRestore", "Callback", "CallbackManager", "CheckpointConfig", "EarlyStopping",
    "History", "LambdaCallback", "LearningRateScheduler", "LossMonitor", "ModelCheckpoint",
    "ReduceLROnPlateau", "RunContext", "RunState", "SummaryCollector", "TimeMonitor",
]  # fmt: skip
