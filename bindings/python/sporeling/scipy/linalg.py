"""Linear algebra, with the signatures of SciPy."""

from sporeling import _core
from sporeling.common.tensor import Tensor

__all__ = ["inv"]


def inv(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the inverses of square matrices, as float64 for integers. The options are hints."""
    return _core.inverse(a if a.dtype.is_floating_point else _core.cast(a, "float64"))
