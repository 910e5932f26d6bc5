"""The Transformer and its parts."""

import copy
from collections.abc import Callable
from functools import partial

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common.initializer import initializer
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.control._containers import CellList
from sporeling.nn.elementwise._activations import GELU, ReLU
from sporeling.nn.normalization._normalization import LayerNorm
from sporeling.nn.random._dropout import Dropout
from sporeling.nn.sequence._attention import MultiheadAttention, projection


class _TransformerLayer(Cell):
    """Some attentions, then a feed-forward network. Each has a residual, a norm and a dropout."""

    _has_memory = False

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Tensor], Tensor] = "relu",
        layer_norm_eps: float = 1e-05,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.d_model = d_model
        self.nhead = nhead
        self.dim_feedforward = dim_feedforward
        self.batch_first = batch_first
        self.norm_first = norm_first
        attention = partial(MultiheadAttention, batch_first=batch_first, dtype=dtype)
        self.self_attn = attention(d_model, nhead, dropout)
        if self._has_memory:
            self.multihead_attn = attention(d_model, nhead, dropout)
        self.dense1 = projection(d_model, dim_feedforward, True, dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = projection(dim_feedforward, d_model, True, dtype)
        norm = partial(LayerNorm, (d_model,), epsilon=layer_norm_eps, dtype=dtype)
        self.norm1, self.dropout1 = norm(), Dropout(p=dropout)
        self.norm2, self.dropout2 = norm(), Dropout(p=dropout)
        if self._has_memory:
            self.norm3, self.dropout3 = norm(), Dropout(p=dropout)
        if not callable(activation):
            check.one_of(self, "activation", activation, ["relu", "gelu"])
            activation = ReLU() if activation == "relu" else GELU(approximate=False)
        self.activation = activation

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.dense2(self.dropout(self.activation(self.dense1(x))))

    def _residual(
        self, x: Tensor, block: Callable[[Tensor], Tensor], norm: Cell, dropout: Cell
    ) -> Tensor:
        return x + dropout(block(norm(x))) if self.norm_first else norm(x + dropout(block(x)))


class TransformerEncoderLayer(_TransformerLayer):
    """Self-attention, then a feed-forward network. `norm_first` normalises before each."""

    def construct(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        def attend(x: Tensor) -> Tensor:
            return self.self_attn(x, x, x, src_key_padding_mask, False, src_mask)[0]

        x = self._residual(src, attend, self.norm1, self.dropout1)
        return self._residual(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_TransformerLayer):
    """Self-attention, attention to `memory`, then a feed-forward network."""

    _has_memory = True

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        def attend(x: Tensor) -> Tensor:
            return self.self_attn(x, x, x, tgt_key_padding_mask, False, tgt_mask)[0]

        def recall(x: Tensor) -> Tensor:
            padding = memory_key_padding_mask
            return self.multihead_attn(x, memory, memory, padding, False, memory_mask)[0]

        x = self._residual(tgt, attend, self.norm1, self.dropout1)
        x = self._residual(x, recall, self.norm2, self.dropout2)
        return self._residual(x, self._feed_forward, self.norm3, self.dropout3)


class _Stack(Cell):
    def __init__(self, layer: Cell, num_layers: int, norm: Cell | None) -> None:
        super().__init__()
        self.num_layers = check.integer(self, "num_layers", num_layers, 0, check.MOST_REPEATS)
        self.layers = CellList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.norm = norm

    def _run(self, x: Tensor, *context: Tensor | None) -> Tensor:
        for layer in self.layers:
            x = layer(x, *context)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """`num_layers` copies of `encoder_layer` in turn, then `norm`."""

    def __init__(self, encoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def construct(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        return self._run(src, src_mask, src_key_padding_mask)


class TransformerDecoder(_Stack):
    """`num_layers` copies of `decoder_layer` in turn, then `norm`."""

    def __init__(self, decoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        paddings = (tgt_key_padding_mask, memory_key_padding_mask)
        return self._run(tgt, memory, tgt_mask, memory_mask, *paddings)


class Transformer(Cell):
    """An encoder of `src`, and a decoder of `tgt` that attends to its result."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Tensor], Tensor] = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-05,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.d_model = d_model
        self.nhead = nhead
        self.batch_first = batch_first
        sizes = (d_model, nhead, dim_feedforward)
        options = (dropout, activation, layer_norm_eps, batch_first, norm_first, dtype)

        def build(stack: type, layer: type, count: int) -> Cell:
            norm = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
            return stack(layer(*sizes, *options), count, norm)

        if custom_encoder is None:
            custom_encoder = build(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = build(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder = custom_encoder
        self.decoder = custom_decoder
        for weight in self.get_parameters():
            if weight.ndim > 1:
                weight.set_data(initializer("xavier_uniform", weight.shape, weight.dtype))

    def construct(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        memory = self.encoder(src, src_mask, src_key_padding_mask)
        paddings = (tgt_key_padding_mask, memory_key_padding_mask)
        return self.decoder(tgt, memory, tgt_mask, memory_mask, *paddings)
