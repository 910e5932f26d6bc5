"""Special functions, with the signatures of PyTorch."""

from sporeling.mint._elementwise import erfc, exp2, expm1, log1p, round, sinc
from sporeling.mint.nn.functional import log_softmax

__all__ = ["erfc", "exp2", "expm1", "log1p", "log_softmax", "round", "sinc"]
