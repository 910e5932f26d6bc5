"""Dropping elements or whole channels at random."""

import math
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Scalar
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import of_rank, shaped
from sporeling.ops.machinery._numeric import floating, require_rank
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.random._seeds import _count_calls, _operator_stream, _stream

# `DropoutGenMask` packs eight elements into a byte, and rounds up to this many.
_MASK_BLOCK = 128


def dropout(
    input: Tensor, p: float = 0.5, training: bool = True, seed: int | None = None
) -> Tensor:
    """Zero each element with probability `p`, and scale the others up to keep the mean."""
    if training is False or (check.typed("dropout", "training", training, bool) and p == 0):
        return input
    return _core.dropout(input, p, None if seed is None else _stream("dropout", seed))[0]


def _check_dropout(op: _Described) -> None:
    check.number(op, "keep_prob", check.positive(op, "keep_prob", op.keep_prob), high=1)
    _count_calls(op)


@_primitive(check=_check_dropout)
def Dropout(
    x: Tensor, *, keep_prob: float = 0.5, Seed0: int = 0, Seed1: int = 0
) -> tuple[Tensor, Tensor]:
    """Keep each element with probability `keep_prob`, scaled up. Also return 1 where it did."""
    y, mask = _core.dropout(x, 1 - keep_prob, _operator_stream(Seed0, Seed1))
    return y, _core.cast(mask, y.dtype)


def _drop_channels(op: str, x: Tensor, rank: int, keep: float) -> tuple[Tensor, Tensor]:
    shape = require_rank(op, "input", x, rank + 1, rank + 2).shape[:-rank] + (1,) * rank
    mask = _core.random("bernoulli", shape, keep, 0, mstype.bool_, None, x)
    return _core.cast(_core.masked_scale(mask, x, 1 / keep if keep else 0.0), x.dtype), mask


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, *, rank: int = 0) -> Tensor:
    """Zero each channel of {} with probability `p`, and scale the others up."""
    op = f"dropout{rank}d"
    keep = 1 - check.number(op, "p", p, 0, 1)
    check.typed(op, "training", training, bool)
    return _drop_channels(op, input, rank, keep)[0] if training else input


dropout1d = of_rank(1, _dropout)
dropout2d = of_rank(2, _dropout)
dropout3d = of_rank(3, _dropout)


def _check_share(op: _Described) -> None:
    check.number(op, "keep_prob", op.keep_prob, 0, 1)


@_primitive(check=_check_share)
def Dropout2D(x: Tensor, *, keep_prob: float = 0.5) -> tuple[Tensor, Tensor]:
    """Keep each channel of an image with probability `keep_prob`. Also return where it did."""
    y, mask = _drop_channels("Dropout2D", require_rank("Dropout2D", "x", x, 4), 2, keep_prob)
    return y, _core.clone(_core.broadcast_to(mask, x.shape))


@_primitive(check=_check_share)
def Dropout3D(x: Tensor, *, keep_prob: float = 0.5) -> tuple[Tensor, Tensor]:
    """Keep each channel of a volume with probability `keep_prob`. Also return where it did."""
    y, mask = _drop_channels("Dropout3D", require_rank("Dropout3D", "x", x, 5), 3, keep_prob)
    return y, _core.clone(_core.broadcast_to(mask, x.shape))


def _mask_bytes(shape: Sequence[int]) -> int:
    return -(-math.prod(shape) // _MASK_BLOCK) * (_MASK_BLOCK // 8)


def _bits(like: Tensor) -> Tensor:
    return _core.shift_left(1, _core.arange(0, 8, 1, mstype.uint8, like))


@_primitive(check=_count_calls)
def DropoutGenMask(shape: tuple, keep_prob: Scalar, *, Seed0: int = 0, Seed1: int = 0) -> Tensor:
    """Draw a bit for each element of `shape`, set with probability `keep_prob`, packed in bytes."""
    size, stream = (_mask_bytes(shape), 8), _operator_stream(Seed0, Seed1)
    kept = _core.random("bernoulli", size, float(keep_prob), 0, mstype.bool_, stream, None)
    return _core.cast(_core.sum(kept * _bits(kept), 1, False), mstype.uint8)


@_primitive
def DropoutDoMask(input_x: Tensor, mask: Tensor, keep_prob: Scalar) -> Tensor:
    """Keep the elements whose bit from `DropoutGenMask` is set, and divide them by `keep_prob`."""
    shape = floating("DropoutDoMask", input_x).shape
    bits = shaped("DropoutDoMask", "mask", mask, (_mask_bytes(shape),))[:, None] & _bits(mask)
    kept = _core.reshape(bits.reshape(-1)[: input_x.size], shape) != 0
    return _core.masked_scale(kept, input_x, _core.cast(_core.div(1.0, keep_prob), input_x.dtype))


Dropout2d, Dropout3d = Dropout2D, Dropout3D
