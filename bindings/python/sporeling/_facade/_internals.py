"""The private MindSpore names that model code imports, from `_c_expression` and `_extends`."""

from sporeling._autograd.compiling import lazy_inline
from sporeling.common import dtype as typing
from sporeling.common.tensor import Tensor

__all__ = ["StubTensor", "Tensor", "TensorPy", "cell_attr_register", "typing"]

StubTensor = TensorPy = Tensor
cell_attr_register = lazy_inline
