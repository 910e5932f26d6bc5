"""Distributions are not provided; their names import so that programs which mention them load."""

from sporeling._refused import refused_names

__getattr__ = refused_names(__name__)
