"""Optimizers."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.nn.optim._adam import *
from sporeling.nn.optim._adaptive import *
from sporeling.nn.optim._layerwise import *
from sporeling.nn.optim._momentum import *
from sporeling.nn.optim._thor import *
from sporeling.nn.optim.optimizer import *

__getattr__ = _refused_names(__name__)
