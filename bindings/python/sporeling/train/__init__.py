"""The training loop, its callbacks and metrics, and checkpoints."""

from sporeling._facade import _aliases
from sporeling._facade._refused import refused_names as _refused_names
from sporeling.context import ParallelMode
from sporeling.train import amp, callback, serialization, summary
from sporeling.nn import metrics
from sporeling.train.amp import build_train_network
from sporeling.train.callback import *
from sporeling.train.dataset_helper import *
from sporeling.train.loss_scale_manager import *
from sporeling.nn.metrics import *
from sporeling.train.model import *
from sporeling.train.serialization import *
from sporeling.train.summary import SummaryRecord
from sporeling.train.train_thor import *

__getattr__ = _refused_names(__name__)

_aliases.install()
