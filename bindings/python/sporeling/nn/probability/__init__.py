"""Probability distributions."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.nn.probability import distribution

__getattr__ = _refused_names(__name__)
