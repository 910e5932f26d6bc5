#include "sporeling/ops/attention.h"

#include <cmath>

#include "sporeling/ops/autocast.h"
#include "sporeling/ops/basics.h"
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

namespace detail {
namespace {

/// The masks, shaped to broadcast against scores of (batch, heads, queries, keys).
Tensors masks_for(const Tensor& q, int64_t keys, const HeadOptions& options) {
  Tensors masks;
  const auto add = [&](const Tensor& given, Shape shape) {
    const int64_t known = given.size(given.rank() - 1);
    shape.push_back(known);
    Dims after(shape.size(), 0);
    after[shape.size() - 1] = keys - known;
    const Tensor mask =
        cheap_reshape(is_floating(given.dtype()) ? given : cast(given, DType::Bool), shape);
    masks.push_back(keys == known ? mask : pad(mask, Dims(shape.size(), 0), after));
  };
  if (options.is_causal) {
    const auto positions = [&](int64_t end) { return arange(0, end, 1, DType::Int64, q.device()); };
    masks.push_back(positions(keys) > unsqueeze(positions(q.size(2)), 1));
  }
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    add(mask, mask.rank() == 2 ? Shape{q.size(2)} : Shape{q.size(0), q.size(1), q.size(2)});
  }
  if (options.key_padding_mask.defined()) add(options.key_padding_mask, {q.size(0), 1, 1});
  return masks;
}

}  // namespace

Tensor split_heads(const Tensor& x, int64_t heads) {
  if (x.rank() != 3 || heads < 1) {
    fail<ValueError>("Attention", "shape ", x.shape(), " cannot be split into ", heads, " heads");
  }
  return permute(cheap_reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), {1, 2, 0, 3});
}

Tensor join_heads(const Tensor& x) { return cheap_flatten(permute(x, {2, 0, 1, 3}), 2); }

Tensors project_heads(TensorSpan inputs, TensorSpan weights, const Tensor& bias, int64_t heads,
                      bool same) {
  const Dims thirds(3, inputs[0].size(2));
  Tensors parts;
  if (same && weights.size() == 1) {
    parts = split(linear(inputs[0], weights[0], bias), thirds, -1);
  } else {
    parts =
        weights.size() == 1 ? split(weights[0], thirds) : Tensors(weights.begin(), weights.end());
    const Tensors biases = bias.defined() ? split(bias, thirds) : Tensors(3, Tensor());
    for (size_t i = 0; i < 3; ++i) parts[i] = linear(inputs[i], parts[i], biases[i]);
  }
  for (Tensor& part : parts) part = split_heads(part, heads);
  return parts;
}

Tensors attend_by_heads(TensorSpan heads, const HeadOptions& options) {
  const Tensor& q = heads[0];
  const Tensors masks = masks_for(q, heads[1].size(2), options);
  const Attention found =
      attention(q, heads[1], heads[2], masks, std::pow(q.size(3), -0.5), options.drop);
  const Tensor joined = join_heads(found.output);
  if (options.weights == HeadWeights::None) return {joined, Tensor()};
  const bool average = options.weights == HeadWeights::Mean;
  const bool equally_blind = found.blind.rank() < 4 || found.blind.size(1) == 1;
  Tensor weights = average && equally_blind ? mean(found.weights, {1}, true) : found.weights;
  if (!masks.empty()) weights = where(found.blind, 0, weights);
  return {joined, cast(average ? mean(weights, {1}) : weights, q.dtype())};
}

}  // namespace detail
}  // namespace sporeling
