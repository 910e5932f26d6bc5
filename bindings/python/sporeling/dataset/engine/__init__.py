"""Datasets, samplers and iterators."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.dataset import config
from sporeling.dataset.engine.datasets import *
from sporeling.dataset.engine.iterators import *
from sporeling.dataset.engine.samplers import *

__getattr__ = _refused_names("sporeling.dataset")
