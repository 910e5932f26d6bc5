"""Layers, losses and optimizers."""

from sporeling._refused import refused_names as _refused_names
from sporeling.nn._activations import *
from sporeling.nn._activations import _activation
from sporeling.nn._batch_norm import *
from sporeling.nn._batch_norm import _BatchNorm, _InstanceNorm
from sporeling.nn._class_losses import *
from sporeling.nn._containers import *
from sporeling.nn._convolution import *
from sporeling.nn._convolution import _Conv
from sporeling.nn._dense import *
from sporeling.nn._derivatives import *
from sporeling.nn._dropout import *
from sporeling.nn._embedding import *
from sporeling.nn._losses import *
from sporeling.nn._losses import _Loss
from sporeling.nn._mathematics import *
from sporeling.nn._normalization import *
from sporeling.nn._pooling import *
from sporeling.nn._pooling import _PoolNd
from sporeling.nn._recurrent import *
from sporeling.nn._recurrent import _RNNBase
from sporeling.nn._settings import *
from sporeling.nn._shapes import *
from sporeling.nn.cell import *
from sporeling.nn.optim import *

__getattr__ = _refused_names(__name__)
