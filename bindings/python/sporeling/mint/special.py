"""Special functions, with the signatures of PyTorch."""

from sporeling.mint._elementwise import erfc, exp2, expm1, log1p, round, sinc

__all__ = ["erfc", "exp2", "expm1", "log1p", "round", "sinc"]
