"""Special functions, with the signatures of PyTorch."""

from sporeling.mint.nn.functional import log_softmax
from sporeling.ops.elementwise._composed_math import exp2, sinc
from sporeling.ops.elementwise._elementary import erfc, expm1, log1p, round

__all__ = ["erfc", "exp2", "expm1", "log1p", "log_softmax", "round", "sinc"]
