"""Operators with the signatures of PyTorch."""

from sporeling.mint import nn
