"""Data pipelines: sources, stages and transforms on NumPy arrays, read by prefetching iterators."""

from sporeling import context
from sporeling._facade import _aliases
from sporeling._facade._refused import refused_names as _refused_names
from sporeling.dataset import config, engine, transforms, vision
from sporeling.dataset.config import get_seed, set_seed
from sporeling.dataset.engine import *

__getattr__ = _refused_names(__name__)

_aliases.install()
