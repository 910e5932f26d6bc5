"""Dense layers, biases and embedding tables, as functions."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._modes import own_precision
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._in_blocks import in_blocks
from sporeling.ops.machinery._layer_support import shaped, with_gradient, zeros
from sporeling.ops.machinery._numeric import require_rank, wide
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._vector_norm import lp_norm


def dense(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input @ weight.T + bias`."""
    return _core.linear(input, weight, bias)


Dense = _primitive(dense, "Dense")


@rounded_once
def bidense(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input1 @ weight[k] @ input2 + bias[k]` for each output feature k."""
    outputs, first, second = require_rank("bidense", "weight", weight, 3).shape
    leading = check.typed("bidense", "input1", input1, Tensor).shape[:-1]
    shaped("bidense", "input1", input1, (*leading, first))
    shaped("bidense", "input2", input2, (*leading, second))

    def products(a: Tensor, b: Tensor, weight: Tensor) -> Tensor:
        partial = _core.linear(b, _core.reshape(weight, (outputs * first, second)), None)
        return _core.sum(_core.reshape(partial, (len(a), outputs, first)) * a[:, None], -1, False)

    rows = tuple(_core.reshape(x, (math.prod(leading), x.shape[-1])) for x in (input1, input2))
    result = in_blocks("bidense", products, rows, (weight,), outputs * first)
    result = _core.reshape(result, (*leading, outputs))
    return result if bias is None else result + shaped("bidense", "bias", bias, (outputs,))


@own_precision
def _limit_norms(weight: Tensor, ids: Tensor, max_norm: float, order: float) -> None:
    table = _core.stop_gradient(weight)
    rows = wide(_core.gather(table, [ids], 0, False, False))
    norms = lp_norm(rows, order, -1, True)
    limited = _core.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    _core.scatter_into(table, [ids], limited, 0, False, False, "assign")


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Look up rows of `weight`. Those longer than `max_norm` are first shortened, in place."""
    return embedded(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, False)


def embedded(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
    sparse: bool,
) -> Tensor:
    """`embedding`, whose gradient is a RowTensor if `sparse`."""
    count = require_rank("embedding", "weight", weight, 2).shape[0]
    if max_norm is not None:
        _limit_norms(weight, input, max_norm, norm_type)
    if padding_idx is not None:
        padding_idx = check.integer("embedding", "padding_idx", padding_idx, -count, count - 1)
        padding_idx %= count
    if sparse:
        listed = None if padding_idx is None else input != padding_idx
        rows = _core.lookup(weight, input, False, listed)
    else:
        rows = _core.gather(weight, [input], 0, False, False)
    if padding_idx is None and not scale_grad_by_freq:
        return rows

    def gradient(g: Tensor, ids: Tensor, _: Tensor) -> list[Tensor | None]:
        if scale_grad_by_freq:
            uses = wide(zeros((count,), g))
            _core.scatter_into(uses, [ids], 1, 0, False, False, "add")
            g = g / _core.take(uses, ids, 0)[..., None]
        if padding_idx is not None:
            g = _core.where(ids[..., None] == padding_idx, 0, g)
        return [None, g]

    return with_gradient("embedding", rows, gradient, input, rows)
