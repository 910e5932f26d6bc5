"""Operators with the signatures of PyTorch."""

from sporeling.mint import nn, optim
from sporeling.mint._elementwise import *
from sporeling.mint._matmul import *
from sporeling.mint._reduction import *
