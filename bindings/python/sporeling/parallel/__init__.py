"""Settings for training on several processes. Only the data is ever split among them."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.parallel import _auto_parallel_context, _utils
from sporeling.parallel._cost_model_context import *
from sporeling.parallel._slices import *

__getattr__ = _refused_names(__name__)
