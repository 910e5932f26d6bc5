"""Optimizers whose settings are in `param_groups`, where schedulers can change them."""

from sporeling.experimental.optim import lr_scheduler
from sporeling.experimental.optim._optimizers import (
    ASGD, SGD, Adadelta, Adagrad, Adam, AdamW, Adamax, NAdam, RAdam, RMSprop, Rprop,
)  # fmt: skip
from sporeling.experimental.optim.optimizer import Optimizer

__all__ = [
    "ASGD", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "Optimizer", "RAdam",
    "RMSprop", "Rprop", "lr_scheduler",
]  # fmt: skip
