#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (scaled query, key, value[, bias]), all of one batch shape, float32 or float64, and not empty.
/// The bias has adjacent columns, and hides a key with minus infinity.
struct BlockAttention {
  static constexpr std::string_view kName = "Attention";
  static constexpr Reads kReads = always(inputs_from(0));
  bool is_causal;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
};

/// (gradient, the inputs above) -> the gradients of the first three. First order only. Those of
/// the key and the value come as `parts` terms along a new first axis, so threads share no sum.
struct BlockAttentionGrad {
  static constexpr std::string_view kName = "AttentionGrad";
  static constexpr bool kConstantResult = true;
  bool is_causal;
  int64_t parts;
  TensorSpecs infer(TensorSpan inputs) const;
};

}  // namespace op

/// What `attention` returns. Only `output` is rounded to 16 bits.
struct Attention {
  Tensor output;
  /// As (..., queries, keys), before and after the softmax. The rows of `blind` mean nothing.
  Tensor scores;
  Tensor weights;
  /// True, with a last axis of size 1, for a query that sees no key.
  Tensor blind;
};

/// `softmax(scale * query keyᵀ) value` over the last two axes, with `drop` of the weights dropped.
/// A boolean mask hides the keys where it is true, and a floating one is added to the scores.
/// A query that sees no key gives zeros, and passes no gradient on.
Attention attention(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks,
                    double scale, double drop = 0);

/// The output of `attention` alone. With `is_causal`, query i sees no key after key i. Long
/// sequences store no scores, but for dropout, a learned mask or a derivative of higher order.
Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks,
              double scale, bool is_causal = false, double drop = 0);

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
