"""Fourier transforms, whose names import but are not provided."""

from sporeling._refused import refused_names as _refused_names

__getattr__ = _refused_names(__name__)
