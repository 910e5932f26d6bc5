"""Layers, losses and optimizers."""

import importlib as _importlib
from typing import Any as _Any

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.nn.elementwise._activations import *
from sporeling.nn.elementwise._activations import _activation
from sporeling.nn.convolution._adaptive_pooling import *
from sporeling.nn.sequence._attention import *
from sporeling.nn.normalization._batch_norm import *
from sporeling.nn.normalization._batch_norm import _BatchNorm, _InstanceNorm
from sporeling.nn.losses._class_losses import *
from sporeling.nn.convolution._combined import *
from sporeling.nn.control._containers import *
from sporeling.nn.convolution._convolution import *
from sporeling.nn.convolution._convolution import _Conv, _deconv_output_length
from sporeling.nn.linalg._dense import *
from sporeling.nn.control._derivatives import *
from sporeling.nn.random._dropout import *
from sporeling.nn.indexing._embedding import *
from sporeling.nn.vision._images import *
from sporeling.nn.losses._losses import *
from sporeling.nn.losses._losses import _Loss
from sporeling.nn.elementwise._mathematics import *
from sporeling.nn.normalization._normalization import *
from sporeling.nn.shapes._padding import *
from sporeling.nn.convolution._pooling import *
from sporeling.nn.convolution._pooling import _PoolNd
from sporeling.nn.elementwise._quantization import *
from sporeling.nn.sequence._recurrent import *
from sporeling.nn.sequence._recurrent import RNNCellBase, _RNNBase
from sporeling.nn.machinery._settings import *
from sporeling.nn.shapes._shapes import *
from sporeling.nn.losses._special_losses import *
from sporeling.nn.normalization._sync_batch_norm import *
from sporeling.nn.sequence._transformer import *
from sporeling.nn.cell import *
from sporeling.nn.dynamic_lr import *
from sporeling.nn.learning_rate_schedule import *
from sporeling.nn.optim import *
from sporeling.nn.wrap import *


def __getattr__(name: str) -> _Any:
    # Metrics belong to `train`, which is imported on first use.
    if not name.startswith("_") or name == "__all__":
        metrics = _importlib.import_module(f"{__name__}.metrics")
        if name == "__all__":
            return [*(each for each in globals() if not each.startswith("_")), *metrics.__all__]
        if name == "metrics" or name in metrics.__all__:
            return getattr(metrics, name, metrics)
    return _refused_names(__name__)(name)
