"""Tables of vectors, looked up by index."""

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._splitting import hook
from sporeling.common._types import Ints
from sporeling.common.initializer import Normal
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import Init, parameter
from sporeling.nn.machinery._settings import check_rank, describe, has_strategy, offered
from sporeling.ops.linalg._dense import embedded
from sporeling.parallel._splitter import splitter


class Embedding(Cell):
    """Returns a row of `embedding_table` for each integer id: (...) gives (..., embedding_size).

    The argument `embedding_table` fills the table: an Initializer, its name, a number or a Tensor
    of shape (vocab_size, embedding_size). The row `padding_idx` starts as zeros, but is trained
    like any other. `use_one_hot` changes nothing.

    >>> embedding = nn.Embedding(3, 2, embedding_table=ops.arange(6.0).reshape(3, 2))
    >>> embedding(Tensor([2, 0])).tolist()
    [[4.0, 5.0], [0.0, 1.0]]
    """

    gather = offered("Gather")

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Init = "normal",
        dtype: mstype.Type = mstype.float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        self.vocab_size = check.integer(self, "vocab_size", vocab_size)
        self.embedding_size = check.integer(self, "embedding_size", embedding_size)
        self.use_one_hot = check.typed(self, "use_one_hot", use_one_hot, bool)
        self.dtype = check.typed(self, "dtype", dtype, mstype.Type)
        self.padding_idx = padding_idx
        self.embedding_table = parameter(embedding_table, (vocab_size, embedding_size), dtype)
        if padding_idx is not None:
            check.integer(self, "padding_idx", padding_idx, 0, vocab_size)
            _core.assign(
                _core.stop_gradient(self.embedding_table)[padding_idx : padding_idx + 1], 0
            )

    def construct(self, ids: Tensor) -> Tensor:
        if hook.splitter and has_strategy(self):
            rows = self.gather(self.embedding_table, _core.reshape(ids, -1), 0)
            return _core.reshape(rows, (*ids.shape, rows.shape[-1]))
        return _core.take(self.embedding_table, ids, 0)

    def extend_repr(self) -> str:
        return describe(self, "vocab_size", "embedding_size", "use_one_hot", "padding_idx")


class EmbeddingExt(Cell):
    """Returns a row of `weight` for each index. The row `padding_idx` gets no gradient.

    With `sparse`, the gradient is a `RowTensor`.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        self.num_embeddings = check.integer(self, "num_embeddings", num_embeddings)
        self.embedding_dim = check.integer(self, "embedding_dim", embedding_dim)
        if padding_idx is not None:
            check.integer(self, "padding_idx", padding_idx, -num_embeddings, num_embeddings - 1)
            padding_idx %= num_embeddings
        self.padding_idx = padding_idx
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.scale_grad_by_freq = scale_grad_by_freq
        self.sparse = sparse
        self.dtype = dtype or mstype.float32
        init = Normal(1) if _weight is None else _weight
        self.weight = parameter(init, (num_embeddings, embedding_dim), dtype, None, not _freeze)
        if padding_idx is not None and _weight is None:
            _core.assign(_core.stop_gradient(self.weight)[padding_idx], 0)

    def construct(self, input: Tensor) -> Tensor:
        options = (self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)
        return embedded(input, self.weight, *options, self.sparse)

    def extend_repr(self) -> str:
        return describe(self, "num_embeddings", "embedding_dim", "padding_idx")


class EmbeddingLookup(Cell):
    """Returns a row of `embedding_table` for each index, scaled down to a norm of `max_norm`.

    With `sparse`, the table's gradient is a `RowTensor`, and `nn.LazyAdam`, `nn.FTRL` and
    `nn.ProximalAdagrad` change only the rows that were read. With the `target` "CPU" an index
    outside the table gives zeros. In a split model, `slice_mode` may cut the table by rows
    ('table_row_slice') or by columns ('table_column_slice').

    >>> lookup = nn.EmbeddingLookup(3, 1, "ones")
    >>> step = nn.TrainOneStepCell(lookup, nn.LazyAdam(lookup.trainable_params(), 0.25))
    >>> _ = step(Tensor([0])), step(Tensor([1]))
    >>> print(lookup.embedding_table.asnumpy().ravel().round(2))
    [0.75 0.81 1.  ]
    """

    BATCH_SLICE = "batch_slice"
    FIELD_SLICE = "field_slice"
    TABLE_ROW_SLICE = "table_row_slice"
    TABLE_COLUMN_SLICE = "table_column_slice"
    _slice_mode = BATCH_SLICE

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: Ints | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        dtype: mstype.Type = mstype.float32,
        *,
        vocab_cache_size: int = 0,
    ) -> None:
        super().__init__()
        self.vocab_size = check.integer(self, "vocab_size", vocab_size, 1)
        self.embedding_size = check.integer(self, "embedding_size", embedding_size, 1)
        self.vocab_cache_size = check.integer(self, "vocab_cache_size", vocab_cache_size)
        self.target = check.one_of(self, "target", target, ["CPU", "DEVICE"])
        self.sparse = check.typed(self, "sparse", sparse, bool)
        if target == "CPU" and not sparse:
            raise ValueError(check.rule(self, "'sparse' must be True when 'target' is 'CPU'"))
        self.max_norm = None if max_norm is None else check.positive(self, "max_norm", max_norm)
        self.embedding_table = parameter(param_init, (vocab_size, embedding_size), dtype)
        self._slice_mode = slice_mode

    def construct(self, indices: Tensor) -> Tensor:
        if (present := splitter()) and (call := present.open):
            cuts = {self.TABLE_ROW_SLICE: (call.ranks, 1), self.TABLE_COLUMN_SLICE: (1, call.ranks)}
            given = (x.in_strategy for x in vars(self).values() if isinstance(x, ops.Primitive))
            if counts := next((s[0] for s in given if s), cuts.get(self._slice_mode)):
                call.lay_out(self.cls_name, self.embedding_table, counts)
        if self.target == "CPU":
            rows = ops.EmbeddingLookup._function(self.embedding_table, indices, 0)
        elif self.sparse:
            rows = _core.lookup(self.embedding_table, indices, True, None)
        else:
            rows = _core.take(self.embedding_table, indices, 0)
        return rows if self.max_norm is None else ops.ClipByNorm(-1)(rows, self.max_norm)


class MultiFieldEmbeddingLookup(EmbeddingLookup):
    """Looks up weighted rows, and combines those of each field by their sum, mean or maximum.

    Each input is (batch, length), and the result (batch, field_size, embedding_size). An entry of
    weight 0 is absent, and a field without entries gives zeros.
    """

    OPERATOR_SUM = "SUM"
    OPERATOR_MEAN = "MEAN"
    OPERATOR_MAX = "MAX"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        field_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        feature_num_list: Ints | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        operator: str = "SUM",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        placement = (target, slice_mode, feature_num_list)
        super().__init__(
            vocab_size, embedding_size, param_init, *placement, max_norm, sparse, dtype
        )
        self.field_size = check.integer(self, "field_size", field_size, 1)
        self.operator = check.one_of(self, "operator", operator, ["SUM", "MEAN", "MAX"])

    def construct(  # type: ignore[override]
        self, input_indices: Tensor, input_values: Tensor, field_ids: Tensor
    ) -> Tensor:
        for x in (input_indices, input_values, field_ids):
            check_rank(self, x, 2)
        batch = len(input_indices)
        count = batch * self.field_size
        first_fields = _core.arange(0, count, self.field_size, field_ids.dtype, field_ids)
        segments = _core.reshape(field_ids + _core.unsqueeze(first_fields, 1), -1)
        weights = _core.reshape(input_values, (-1, 1))
        rows = _core.flatten(super().construct(input_indices), 0, 1) * weights
        if self.operator == "SUM":
            combined = ops.unsorted_segment_sum(rows, segments, count)
        else:
            totals = ops.unsorted_segment_sum(weights, segments, count)
            if self.operator == "MEAN":
                combined = ops.DivNoNan()(ops.unsorted_segment_sum(rows, segments, count), totals)
            else:
                present = _core.where(_core.reshape(weights, -1) == 0, -1, segments)
                combined = _core.where(
                    totals == 0, 0, ops.unsorted_segment_max(rows, present, count)
                )
        return _core.reshape(combined, (batch, self.field_size, self.embedding_size))
