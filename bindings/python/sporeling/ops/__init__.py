"""Operators, as functions and as primitive classes. Each family has one file."""

from sporeling._autograd.jacobians import *
from sporeling._autograd.queries import *
from sporeling._refused import refused_names as _refused_names
from sporeling.ops._arithmetic import *
from sporeling.ops._casting import *
from sporeling.ops._creation import *
from sporeling.ops._gather import *
from sporeling.ops._higher_order import *
from sporeling.ops._joining import *
from sporeling.ops._shapes import *
from sporeling.ops._state import *
from sporeling.ops._summaries import *
from sporeling.ops.primitive import *

__getattr__ = _refused_names(__name__)
