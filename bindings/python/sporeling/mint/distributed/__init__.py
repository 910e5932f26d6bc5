"""Exchanges among processes, with the signatures of PyTorch.

They write their results into the tensors or lists that they are given, and each has finished when
it returns. A group is a name, and None is the world. `src` and `dst` are ranks of the world.
"""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.mint.distributed._membership import *
from sporeling.mint.distributed._objects import *
from sporeling.mint.distributed._tensors import *

__getattr__ = _refused_names(__name__)
