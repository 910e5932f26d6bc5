"""The arithmetic of a reduction, on the parts that have arrived. It runs where they are."""

from collections.abc import Callable, Sequence

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor

_Join = Callable[[Tensor, Tensor], Tensor]
_JOINS: dict[str, _Join] = {
    "sum": Tensor.__add__, "prod": Tensor.__mul__, "max": _core.maximum, "min": _core.minimum,
}  # fmt: skip
# A card can only move these, but their sums and products have the bits of the signed ones'.
_SIGNED = {mstype.uint16: mstype.int16, mstype.uint32: mstype.int32, mstype.uint64: mstype.int64}


def reducible(dtype: mstype.Type) -> mstype.Type:
    """Return the dtype in which values are combined, which for numbers has 32 bits or more."""
    if dtype.itemsize > 2 or dtype is mstype.bool_:
        return dtype
    return mstype.float32 if dtype.is_floating_point else mstype.int32


def _folded(join: _Join, parts: Sequence[Tensor]) -> Tensor:
    """In one order on every rank, so that all get the same bits."""
    if len(parts) <= 2:
        return join(*parts) if len(parts) == 2 else parts[0]
    middle = len(parts) // 2
    return join(_folded(join, parts[:middle]), _folded(join, parts[middle:]))


@own_precision
def combined(parts: Sequence[Tensor], op: str) -> Tensor:
    """Return a new tensor of the dtype of two or more `parts`."""
    dtype = parts[0].dtype
    if dtype in _SIGNED and op != "avg":
        # Turning the top bit gives the signed numbers the order of the unsigned ones.
        top = -(1 << (8 * dtype.itemsize - 1)) if op in ("max", "min") else 0
        result = combined([_core.bitcast(x, _SIGNED[dtype]) + top for x in parts], op)
        return _core.bitcast(result + top, dtype)
    if dtype is mstype.bool_:
        return _folded(_core.logical_and if op in ("prod", "min") else _core.logical_or, parts)
    if (wide := reducible(dtype)) is not dtype:
        return _core.cast(combined([_core.cast(x, wide) for x in parts], op), dtype)
    if op != "avg":
        return _folded(_JOINS[op], parts)
    if dtype.is_floating_point or parts[0].is_complex():
        return _folded(_JOINS["sum"], parts) / len(parts)
    return _integer_mean(parts)


def _integer_mean(parts: Sequence[Tensor]) -> Tensor:
    """Round towards zero, exactly. Quotients and remainders have sums that cannot overflow."""
    count = len(parts)
    quotients = _folded(_JOINS["sum"], [x // count for x in parts])
    remainders = _folded(_JOINS["sum"], [x % count for x in parts])
    floor = quotients + remainders // count
    return _core.where((floor < 0) & (remainders % count != 0), floor + 1, floor)
