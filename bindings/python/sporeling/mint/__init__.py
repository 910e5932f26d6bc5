"""Operators with the signatures of PyTorch."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.mint import distributed, linalg, nn, optim, special
from sporeling.mint._arrangement import *
from sporeling.mint._creation import *
from sporeling.mint._elementwise import *
from sporeling.mint._layers import *
from sporeling.mint._linalg import *
from sporeling.mint._matmul import *
from sporeling.mint._reduction import *

__getattr__ = _refused_names(__name__)
