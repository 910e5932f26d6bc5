"""Operators with the signatures of PyTorch."""

from sporeling.mint import linalg, nn, optim, special
from sporeling.mint._arrangement import *
from sporeling.mint._creation import *
from sporeling.mint._elementwise import *
from sporeling.mint._layers import *
from sporeling.mint._linalg import *
from sporeling.mint._matmul import *
from sporeling.mint._reduction import *
