"""The steps of MindSpore's own layers, from which libraries build variants of those."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from sporeling import _arguments as check
from sporeling import _core, mint, ops
from sporeling.common._types import Tensors
from sporeling.common.seed import get_seed
from sporeling.common.tensor import Tensor

_Item = TypeVar("_Item")
_Bias = Tensor | None
linear = mint.nn.functional.linear


def _in_projection(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w_q: Tensor,
    w_k: Tensor,
    w_v: Tensor,
    b_q: _Bias = None,
    b_k: _Bias = None,
    b_v: _Bias = None,
) -> Tensors:
    """Project queries, keys and values, each by its own weight."""
    return linear(q, w_q, b_q), linear(k, w_k, b_k), linear(v, w_v, b_v)


def _in_projection_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: _Bias, k_is_v: bool, q_is_k: bool
) -> Tensors:
    """Project queries, keys and values by the thirds of one weight."""
    return _in_projection(q, k, v, *w.chunk(3), *(() if b is None else b.chunk(3)))


def _require(holds: bool, rule: str, found: object) -> None:
    if not holds:
        raise ValueError(check.rule("MultiheadAttention", f"{rule}, but got {found}"))


def _check_qkv_shape(query_ndim: int, key_ndim: int, value_ndim: int) -> bool:
    """Require queries, keys and values of one rank, and return whether they have a batch axis."""
    ranks = query_ndim, key_ndim, value_ndim
    _require(set(ranks) in ({2}, {3}), "query, key and value must all have 2 or all 3 axes", ranks)
    return query_ndim == 3


def _check_kpm_shape(query_ndim: int, kmp_ndim: int) -> None:
    """Require a padding mask with one axis fewer than the queries."""
    _require(kmp_ndim == query_ndim - 1, f"the padding mask needs {query_ndim - 1} axes", kmp_ndim)


def _check_attn_mask_shape(
    query_ndim: int,
    query_shape: Sequence[int],
    key_shape: Sequence[int],
    attn_mask_ndim: int,
    attn_mask_shape: Sequence[int],
    num_heads: int,
) -> None:
    """Require a mask for all heads, or one for each."""
    _require(attn_mask_ndim in (2, 3), "'attn_mask' must have 2 or 3 axes", attn_mask_ndim)
    wanted = num_heads, query_shape[0], key_shape[0]
    fits = query_ndim == 3 or attn_mask_ndim == 2 or tuple(attn_mask_shape) == wanted
    _require(fits, f"'attn_mask' must have shape {wanted}", attn_mask_shape)


def _inner_dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """The same as `ops.dropout`."""
    return ops.dropout(x, p, training)


def _inner_pad(x: Tensor, padding: Sequence[int], value: float | None = None) -> Tensor:
    """Pad the last axes with a constant."""
    return ops.pad(x, padding, value=value)


def _interploate_ext_make_tuple(input: Tensor, value: _Item | Sequence[_Item]) -> Sequence[_Item]:
    """Return a value for each spatial axis."""
    return tuple(value) if isinstance(value, Sequence) else (value,) * (input.ndim - 2)


def _interpolate_ext_scale_factor_convert_size(
    input: Tensor, scale_factor: Sequence[float]
) -> tuple[int, ...]:
    """Return the spatial sizes after scaling."""
    return tuple(math.floor(n * by) for n, by in zip(input.shape[2:], scale_factor, strict=True))


def _get_seed(op_seed: int | None, kernel_name: str) -> tuple[int, int]:
    """Return the two seeds of a random primitive. Two zeros draw from the default generator."""
    return (0, 0) if op_seed is None else (get_seed() or 0, op_seed)


def _set_prim_op_user_data(prim: _Item, key: str, value: object) -> _Item:
    """Return the operator: the data only guides MindSpore's cache of kernels."""
    return prim


def _single_step(mode: str) -> Callable[..., Tensor | Tensors]:
    def step(
        inputs: Tensor,
        hidden: Tensor | Tensors,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: _Bias,
        b_hh: _Bias,
    ) -> Tensor | Tensors:
        """Return the next state of a recurrent layer."""
        state = (hidden,) if isinstance(hidden, Tensor) else hidden
        state = _core.recurrent_step(mode, inputs, state, (w_ih, w_hh, b_ih, b_hh))
        return state if mode == "LSTM" else state[0]

    return step


_rnn_tanh_cell, _rnn_relu_cell = _single_step("RNN_TANH"), _single_step("RNN_RELU")
_gru_cell, _lstm_cell = _single_step("GRU"), _single_step("LSTM")
