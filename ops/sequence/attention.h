#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {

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
