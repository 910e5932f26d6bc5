"""Layers with the signatures of PyTorch."""

from sporeling.mint.nn import functional
