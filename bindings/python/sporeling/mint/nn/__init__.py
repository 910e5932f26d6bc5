"""Layers with the signatures of PyTorch."""

from sporeling.mint.nn import functional
from sporeling.mint.nn._activations import *
from sporeling.mint.nn._convolution import *
from sporeling.mint.nn._layers import *
from sporeling.mint.nn._losses import *
from sporeling.mint.nn._normalization import *
from sporeling.nn.cell import Cell
