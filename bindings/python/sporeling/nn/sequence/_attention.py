"""Multi-head attention."""

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.linalg._dense import Dense
from sporeling.nn.machinery._parameters import fan_in_uniform, parameter_if


def projection(in_channels: int, out_channels: int, has_bias: bool, dtype: mstype.Type) -> Dense:
    """Return a Dense with the current default values, whatever SPORELING_LEGACY_INIT says."""
    init = fan_in_uniform(in_channels)
    return Dense(in_channels, out_channels, init, init, has_bias, dtype=dtype)


class MultiheadAttention(Cell):
    """Attention in `num_heads` heads. Returns (output, weights), or (output,) without weights.

    In a boolean mask, True hides a key. A floating mask is added to the scores.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.embed_dim = check.integer(self, "embed_dim", embed_dim, 1)
        self.num_heads = check.integer(self, "num_heads", num_heads, 1)
        self.head_dim, left_over = divmod(embed_dim, num_heads)
        if left_over:
            rule = f"'num_heads' must divide 'embed_dim', but got {num_heads} and {embed_dim}"
            raise ValueError(check.rule(self, rule))
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout = check.number(self, "dropout", dropout, 0, 1)
        self.add_zero_attn = check.typed(self, "add_zero_attn", add_zero_attn, bool)
        self.batch_first = check.typed(self, "batch_first", batch_first, bool)
        self.dtype = dtype

        init = "xavier_uniform"
        packed = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = parameter_if(packed, init, (3 * embed_dim, embed_dim), dtype)
        self.q_proj_weight = parameter_if(not packed, init, (embed_dim, embed_dim), dtype)
        self.k_proj_weight = parameter_if(not packed, init, (embed_dim, self.kdim), dtype)
        self.v_proj_weight = parameter_if(not packed, init, (embed_dim, self.vdim), dtype)
        self.in_proj_bias = parameter_if(has_bias, "zeros", 3 * embed_dim, dtype)
        self.bias_k = parameter_if(add_bias_kv, "xavier_normal", (1, 1, embed_dim), dtype)
        self.bias_v = parameter_if(add_bias_kv, "xavier_normal", (1, 1, embed_dim), dtype)
        self.out_proj = projection(embed_dim, embed_dim, has_bias, dtype)

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:
        swapped = self.batch_first and query.ndim == 3
        if swapped:
            # Inputs that are one tensor stay one, so that they are projected in one product.
            views = {id(x): _core.transpose(x, 0, 1) for x in (query, key, value)}
            query, key, value = (views[id(x)] for x in (query, key, value))
        output, weights = ops.multi_head_attention_forward(
            *(query, key, value, self.embed_dim, self.num_heads),
            *(self.in_proj_weight, self.in_proj_bias, self.bias_k, self.bias_v),
            *(self.add_zero_attn, self.dropout, None, None),
            training=self.training,
            key_padding_mask=key_padding_mask,
            attn_mask=attn_mask,
            use_separate_proj_weight=not self._qkv_same_embed_dim,
            q_proj_weight=self.q_proj_weight,
            k_proj_weight=self.k_proj_weight,
            v_proj_weight=self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            need_weights=need_weights,
        )
        output = self.out_proj.construct(output)
        output = _core.transpose(output, 0, 1) if swapped else output
        return (output, weights) if need_weights else (output,)
