"""Layers, losses and optimizers."""

import importlib as _importlib
from typing import Any as _Any

from sporeling._refused import refused_names as _refused_names
from sporeling.nn._activations import *
from sporeling.nn._activations import _activation
from sporeling.nn._adaptive_pooling import *
from sporeling.nn._attention import *
from sporeling.nn._batch_norm import *
from sporeling.nn._batch_norm import _BatchNorm, _InstanceNorm
from sporeling.nn._class_losses import *
from sporeling.nn._combined import *
from sporeling.nn._containers import *
from sporeling.nn._convolution import *
from sporeling.nn._convolution import _Conv, _deconv_output_length
from sporeling.nn._dense import *
from sporeling.nn._derivatives import *
from sporeling.nn._dropout import *
from sporeling.nn._embedding import *
from sporeling.nn._images import *
from sporeling.nn._losses import *
from sporeling.nn._losses import _Loss
from sporeling.nn._mathematics import *
from sporeling.nn._normalization import *
from sporeling.nn._padding import *
from sporeling.nn._pooling import *
from sporeling.nn._pooling import _PoolNd
from sporeling.nn._quantization import *
from sporeling.nn._recurrent import *
from sporeling.nn._recurrent import RNNCellBase, _RNNBase
from sporeling.nn._settings import *
from sporeling.nn._shapes import *
from sporeling.nn._special_losses import *
from sporeling.nn._sync_batch_norm import *
from sporeling.nn._transformer import *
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
