"""Optimizers."""

from sporeling.nn.optim._adam import AdaMax, Adam, AdamOffload, AdamWeightDecay, Lamb, LazyAdam
from sporeling.nn.optim._adaptive import (
    ASGD, FTRL, Adadelta, Adagrad, ProximalAdagrad, RMSProp, Rprop,
)  # fmt: skip
from sporeling.nn.optim._layerwise import LARS, AdaFactor
from sporeling.nn.optim._momentum import SGD, Momentum
from sporeling.nn.optim._thor import Curvature, thor
from sporeling.nn.optim.optimizer import Optimizer


__all__ = [
    "ASGD", "FTRL", "LARS", "SGD", "AdaFactor", "AdaMax", "Adadelta", "Adagrad", "Adam",
    "AdamOffload", "AdamWeightDecay", "Curvature", "Lamb", "LazyAdam", "Momentum", "Optimizer",
    "ProximalAdagrad", "RMSProp", "Rprop", "thor",
]  # fmt: skip
