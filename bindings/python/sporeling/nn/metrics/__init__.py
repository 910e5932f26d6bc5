"""The 1.x path of `sporeling.train.metrics`."""

from sporeling.nn.metrics import metric
from sporeling.train.metrics import *
from sporeling.train.metrics import __all__
