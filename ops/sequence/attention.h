#pragma once

#include "sporeling/core/generator.h"
#include "sporeling/ops/op.h"

namespace sporeling {

/// Whether a query is kept from the keys after its own, and which key that is: the first query has
/// the first key, or the last has the last.
enum class Causal : uint8_t { No, FromStart, FromEnd };

namespace op {

/// (scaled query, key, value[, bias]) -> the output, and each softmax's maximum and inverse sum
/// along a last axis. The inputs are float32 or float64, not empty, and of one batch shape, but
/// runs of queries' heads on its last axis may share a key's. The bias has adjacent columns, and
/// hides a key with minus infinity. It drops what `dropout` of all the weights would.
///
/// Outside any interpreter, a device other than the CPU gets the inputs as they were given: 16-bit
/// floats too, a query still to be scaled, and in place of the bias a mask that hides where true.
struct BlockAttention {
  static constexpr std::string_view kName = "Attention";
  static constexpr Reads kReads = always(inputs_from(0));
  Causal causal;
  double drop;
  RandomStream stream;
  double scale = 1;
  /// If not, the second output may be zeros.
  bool statistics = true;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const {
    v("causal", causal)("drop", drop)("seed", stream.seed)("index", stream.index);
  }
};

/// (gradient, the inputs above) -> the gradients of the first three. First order only. Those of
/// the key and the value come as `parts` terms along a new first axis, so threads share no sum.
struct BlockAttentionGrad {
  static constexpr std::string_view kName = "AttentionGrad";
  static constexpr bool kConstantResult = true;
  BlockAttention forward;
  int64_t parts;
  TensorSpecs infer(TensorSpan inputs) const;
};

}  // namespace op

struct AttentionOptions {
  double scale;
  Causal causal = Causal::No;
  /// The share of the weights that is dropped.
  double drop = 0;
  /// Whether each head of the keys and values, on axis -3, serves a run of the queries' heads.
  bool shared_heads = false;
  /// Whether to return each softmax's maximum and sum too.
  bool statistics = false;
};

/// `softmax(scale * query keyᵀ) value` over the last two axes. A boolean mask hides the keys where
/// it is true, and a floating one is added to the scores. A query that sees no key gives zeros, and
/// passes no gradient on. Long sequences store no scores, but for a learned mask or a derivative of
/// higher order.
Tensors attend(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks,
               const AttentionOptions& options);

// Multi-head attention, for the layers of Python and of C++, which check the shapes.
namespace detail {

/// (length, batch, features) as (batch, heads, length, features of a head), and back.
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor join_heads(const Tensor& x);

/// The heads of the query, the key and the value, projected by three weights or by the thirds of
/// one. One product serves all three if they are `same`.
Tensors project_heads(TensorSpan inputs, TensorSpan weights, const Tensor& bias, int64_t heads,
                      bool same);

/// Which of the attention's weights a caller wants.
enum class HeadWeights : uint8_t { None, Each, Mean };

/// A mask of floats is added to the scores, and any other hides keys where it is not zero. Keys
/// past the end of a mask are visible.
struct HeadOptions {
  /// (queries, keys) or (batch * heads, queries, keys).
  Tensor attn_mask{};
  /// (batch, keys).
  Tensor key_padding_mask{};
  bool is_causal = false;
  double drop = 0;
  HeadWeights weights = HeadWeights::Mean;
};

/// Attends with the three results of `project_heads`. Returns the joined heads and the weights.
Tensors attend_by_heads(TensorSpan heads, const HeadOptions& options);

}  // namespace detail
}  // namespace sporeling
