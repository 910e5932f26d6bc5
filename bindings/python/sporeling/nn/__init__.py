"""Layers, losses and optimizers."""

from sporeling._refused import refused_names as _refused_names
from sporeling.nn._derivatives import *
from sporeling.nn.cell import *
from sporeling.nn.optim import *

__getattr__ = _refused_names(__name__)
