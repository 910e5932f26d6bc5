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

}  // namespace sporeling
