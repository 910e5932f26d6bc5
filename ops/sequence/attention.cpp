#include "sporeling/ops/attention.h"

#include <cmath>

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/random.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/softmax.h"

namespace sporeling {
namespace {

constexpr std::string_view kOp = "Attention";

/// Applies the masks to the scores, and returns which queries are left without a key. Their rows
/// stay unmasked, which keeps NaN out of the softmax without one more pass over the scores.
Tensor apply_masks(Tensor& scores, TensorSpan masks) {
  Tensor hidden;
  Tensor bias;
  for (const Tensor& mask : masks) {
    if (mask.dtype() == DType::Bool) {
      hidden = hidden.defined() ? logical_or(hidden, mask) : mask;
      continue;
    }
    detail::require_floating(kOp, "mask", mask);
    bias = bias.defined() ? bias + cast(mask, scores.dtype()) : cast(mask, scores.dtype());
  }
  Tensor unseen = bias.defined() ? bias == -INFINITY : hidden;
  if (bias.defined() && hidden.defined()) unseen = logical_or(unseen, hidden);
  const Tensor blind = all(unseen, {-1}, true);
  if (bias.defined()) scores = std::move(scores) + where(blind, 0, bias);
  if (hidden.defined()) {
    scores = where(logical_and(hidden, logical_not(blind)), -INFINITY, std::move(scores));
  }
  return blind;
}

}  // namespace

Attention attention(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks,
                    double scale, double drop) {
  for (const Tensor* x : {&query, &key, &value}) {
    detail::require_floating(kOp, "x", *x);
    if (!detail::mode().autocast) detail::require_same_dtype(kOp, query, *x);
  }
  const DType dtype = detail::autocast_type("MatMul", {&query, 1}).value_or(query.dtype());
  const Autocast exact(std::nullopt);
  const auto wide = [&](const Tensor& x) { return cast(x, widened(dtype)); };

  Attention result;
  result.scores = matmul(wide(query) * scale, wide(key), false, true);
  result.blind =
      masks.empty() ? zeros({1}, DType::Bool, query.device()) : apply_masks(result.scores, masks);
  result.weights = softmax(result.scores);
  if (drop != 0) result.weights = dropout(result.weights, drop)[0];
  Tensor output = matmul(result.weights, wide(value));
  if (!masks.empty()) output = where(result.blind, 0, std::move(output));
  result.output = cast(output, dtype);
  return result;
}

}  // namespace sporeling
