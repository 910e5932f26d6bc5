"""Dense layers, embeddings, convolutions and attention."""

import math
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import Sizes, batched, spatial, unbatched
from sporeling.ops.machinery._numeric import FLOATS, require_rank
from sporeling.ops.sequence import _attention


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input @ weight.T + bias`."""
    return _core.linear(input, weight, bias)


def _convolution(rank: int, subject: str) -> Callable[..., Tensor]:
    op = f"conv{rank}d"

    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        if isinstance(padding, str):
            if check.one_of(op, "padding", padding, ("valid", "same")) == "valid":
                padding = 0
            elif max(spatial(op, "stride", stride, rank)) > 1:
                raise ValueError(check.rule(op, f"'same' needs a stride of 1, but got {stride}"))
        x = batched(op, input, rank)
        y = _core.convolution(x, weight, bias, (stride, padding, dilation), groups)
        return y if x is input else unbatched(y, input)

    convolve.__name__ = convolve.__qualname__ = op
    convolve.__doc__ = f"Convolve {subject} with `weight`, shaped (out, in / groups, window...)."
    return convolve


conv1d = _convolution(1, "sequences")
conv2d = _convolution(2, "images")
conv3d = _convolution(3, "volumes")


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attend over the last two axes. A boolean mask is true for the keys that take part.

    With `is_causal`, query i sees the keys up to i. With `enable_gqa`, each head of keys and values
    serves a run of the queries' heads. Unless the mask is learned, memory grows with the length and
    not with its square.
    """
    for name, x in ("query", query), ("key", key), ("value", value):
        require_rank("scaled_dot_product_attention", name, x, 2 + enable_gqa, math.inf)
    masks = []
    if attn_mask is not None:
        masks.append(attn_mask if attn_mask.dtype in FLOATS else ~_attention.as_mask(attn_mask))
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    options = ("from_start" if is_causal else "no", dropout_p, bool(enable_gqa), False)
    return _core.attend(query, key, value, masks, scale, *options)[0]
