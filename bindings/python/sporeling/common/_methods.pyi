"""Each class of methods that joins Tensor at run time, as a base of it for type checkers."""

from sporeling import _core
from sporeling._autograd import hooks
from sporeling.ops.control import _offloading
from sporeling.ops.convolution import _patches
from sporeling.ops.elementwise import (
    _activations,
    _arithmetic,
    _bessel,
    _bitwise,
    _casting,
    _clipping,
    _comparison,
    _complex,
    _composed_math,
    _elementary,
    _gamma,
)  # fmt: skip
from sporeling.ops.indexing import _gather, _row_tensors, _scatter, _sets, _slicing, _sorting
from sporeling.ops.linalg import _decomposition, _linear_systems, _matmul, _matrix_functions
from sporeling.ops.random import _distributions, _random, _sampling
from sporeling.ops.reduction import _extrema, _reduction, _scan, _segments, _statistics
from sporeling.ops.shapes import _creation, _diagonals, _joining, _shapes

class TensorMethods: ...
class AllMethods(
    _core.TensorBase, hooks._Methods, _offloading._Methods, _patches._Methods,
    _activations._Methods, _arithmetic._Methods, _bessel._Methods, _bitwise._Methods,
    _casting._Methods, _clipping._Methods, _comparison._Methods, _complex._Methods,
    _composed_math._Methods, _elementary._Methods, _gamma._Methods, _gather._Methods,
    _scatter._Methods, _sets._Methods, _slicing._Methods, _sorting._Methods,
    _decomposition._Methods, _linear_systems._Methods, _matmul._Methods, _matrix_functions._Methods,
    _distributions._Methods, _random._Methods, _sampling._Methods, _extrema._Methods,
    _reduction._Methods, _scan._Methods, _segments._Methods, _statistics._Methods,
    _creation._Methods, _diagonals._Methods, _joining._Methods, _shapes._Methods,
    _row_tensors._Methods,
): ...  # fmt: skip
