"""The kinds of argument that many functions take, for annotations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NewType, TypeAlias, TypeVar

import numpy as np

from sporeling.common.dtype import Type

if TYPE_CHECKING:
    from sporeling._core import Tensor
else:  # Tensor's own file needs these names.
    from sporeling._core import TensorBase as Tensor

Number: TypeAlias = int | float | complex | np.generic
# What arithmetic takes. Arrays and nested lists are converted. The alias must not name itself:
# Jedi, which completes in Jupyter, would overflow its stack.
Operand: TypeAlias = Tensor | Number | np.ndarray | Sequence[Any]
MaybeOperand: TypeAlias = Operand | None
Operands: TypeAlias = Sequence[Operand] | Tensor | np.ndarray
# One number, which a tensor may hold.
Scalar: TypeAlias = float | Tensor
Count: TypeAlias = int | Tensor
# Sizes or positions: several in a sequence or a tensor, and for `Ints` also just one.
IntList: TypeAlias = Sequence[int | np.integer | Tensor] | np.ndarray | Tensor
Ints: TypeAlias = int | np.integer | IntList
ShapeLike: TypeAlias = Ints
# None stands for all of them.
Axes: TypeAlias = Ints | None
# Ours, NumPy's or Python's, or a name.
DTypeLike: TypeAlias = Type | type | np.dtype | str
MaybeDType: TypeAlias = DTypeLike | None
# A device's name, a tensor that is on it, or None for the default one.
DeviceLike: TypeAlias = str | Tensor | None
Pair: TypeAlias = tuple[Tensor, Tensor]
Tensors: TypeAlias = tuple[Tensor, ...]
# A result of the same form as the argument.
OneOrMore = TypeVar("OneOrMore", Tensor, Sequence[Tensor])
# The default of an argument that has two names, and must be given under one of them.
OMITTED: Any = None
# A result that the arguments make one tensor or several. Checkers allow what a Tensor does, which
# includes indexing and unpacking, so the caller need not narrow it.
Outputs: TypeAlias = Tensor | Any

if not TYPE_CHECKING:

    class Named(NewType):
        """Keeps an alias's name in `help` and in errors, which would spell out a long union."""

        def __repr__(self) -> str:
            return self.__name__

    _names = "Operand Operands Scalar Count IntList Ints ShapeLike Axes DTypeLike DeviceLike"
    globals().update({name: Named(name, globals()[name]) for name in _names.split()})
    MaybeOperand, MaybeDType = Operand | None, DTypeLike | None
