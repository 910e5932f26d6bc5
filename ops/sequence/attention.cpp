#include "sporeling/ops/attention.h"

#include <cmath>

#include "sporeling/autograd/query.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/random.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/softmax.h"

namespace sporeling {
namespace {

constexpr std::string_view kOp = "Attention";

/// The union of the boolean masks and the sum of the others. Either may be undefined.
std::pair<Tensor, Tensor> merged(TensorSpan masks, DType dtype) {
  Tensor hidden;
  Tensor bias;
  for (const Tensor& mask : masks) {
    if (mask.dtype() == DType::Bool) {
      hidden = hidden.defined() ? logical_or(hidden, mask) : mask;
      continue;
    }
    detail::require_floating(kOp, "mask", mask);
    bias = bias.defined() ? bias + cast(mask, dtype) : cast(mask, dtype);
  }
  return {hidden, bias};
}

Tensors with_causal_mask(TensorSpan given, const Tensor& query, const Tensor& key, bool is_causal) {
  Tensors masks(given.begin(), given.end());
  const auto positions = [](const Tensor& x) {
    return arange(0, x.size(-2), 1, DType::Int64, x.device());
  };
  if (is_causal) masks.push_back(positions(key) > unsqueeze(positions(query), 1));
  return masks;
}

/// Applies the masks to the scores, and returns which queries are left without a key. Their rows
/// stay unmasked, which keeps NaN out of the softmax without one more pass over the scores.
Tensor apply_masks(Tensor& scores, TensorSpan masks) {
  const auto [hidden, bias] = merged(masks, scores.dtype());
  Tensor unseen = bias.defined() ? bias == -INFINITY : hidden;
  if (bias.defined() && hidden.defined()) unseen = logical_or(unseen, hidden);
  const Tensor blind = all(unseen, {-1}, true);
  if (bias.defined()) scores = std::move(scores) + where(blind, 0, bias);
  if (hidden.defined()) {
    scores = where(logical_and(hidden, logical_not(blind)), -INFINITY, std::move(scores));
  }
  return blind;
}

DType output_dtype(const Tensor& query, const Tensor& key, const Tensor& value) {
  for (const Tensor* x : {&query, &key, &value}) {
    detail::require_floating(kOp, "x", *x);
    if (!detail::mode().autocast) detail::require_same_dtype(kOp, query, *x);
  }
  return detail::autocast_type("MatMul", {&query, 1}).value_or(query.dtype());
}

/// False also for sizes that do not fit, which the composition then names.
bool suits_blocks(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks) {
  // With fewer of either, the scores are small and measured quicker to store than to compute twice.
  constexpr int64_t kLeastQueries = 32;
  constexpr int64_t kLeastKeys = 257;
  const auto has_rows = [](const Tensor& x) { return x.rank() >= 2 && x.numel() > 0; };
  const auto is_plain = [&](const Tensor& mask) {
    return !autograd::is_tracked(mask) && mask.numel() > 0 &&
           (mask.rank() < 1 || mask.size(-1) == 1 || mask.size(-1) == key.size(-2)) &&
           (mask.rank() < 2 || mask.size(-2) == 1 || mask.size(-2) == query.size(-2));
  };
  return detail::has_kernel<op::BlockAttention>(query.device()) && has_rows(query) &&
         has_rows(key) && has_rows(value) && query.size(-2) >= kLeastQueries &&
         key.size(-2) >= kLeastKeys && query.size(-1) == key.size(-1) &&
         key.size(-2) == value.size(-2) && std::ranges::all_of(masks, is_plain);
}

/// The masks as one of floats, with a row of adjacent keys for each query.
Tensor as_bias(TensorSpan masks, DType dtype, int64_t queries, int64_t keys) {
  auto [hidden, bias] = merged(masks, dtype);
  if (!bias.defined()) bias = zeros({}, dtype, hidden.device());
  if (hidden.defined()) bias = where(hidden, -INFINITY, bias);
  bias = contiguous(broadcast_to(bias, broadcast_shapes(kOp, bias.shape(), {keys})));
  return broadcast_to(bias, broadcast_shapes(kOp, bias.shape(), {queries, keys}));
}

}  // namespace

TensorSpecs op::BlockAttention::infer(TensorSpan inputs) {
  Shape shape = inputs[0].shape();
  shape.back() = inputs[2].size(-1);
  return {{shape, inputs[0].dtype()}};
}

TensorSpecs op::BlockAttentionGrad::infer(TensorSpan inputs) const {
  TensorSpecs specs;
  for (const Tensor& x : inputs.subspan(1, 3)) specs.push_back({x.shape(), x.dtype()});
  for (const size_t i : {1, 2}) specs[i].shape.insert(0, parts);
  return specs;
}

Tensors op::BlockAttention::backward(Backward& b) const {
  Tensors inputs = b.inputs();
  if (Backward::is_recorded() || b.needs(3)) {
    autograd::Query query;
    for (size_t i = 0; i < (b.needs(3) ? 4 : 3); ++i) inputs[i] = query.add_argument(inputs[i]);
    const Tensors masks =
        with_causal_mask(TensorSpan(inputs).subspan(3), inputs[0], inputs[1], is_causal);
    const Tensor output = attention(inputs[0], inputs[1], inputs[2], masks, 1).output;
    query.finish({&output, 1});
    return query.gradients({&b.grad(), 1});
  }
  // Few heads are cut up to feed the threads. By shape alone, since it changes the order of sums.
  const int64_t queries = inputs[0].size(-2);
  const int64_t heads = inputs[0].numel() / (queries * inputs[0].size(-1));
  const int64_t parts = std::max<int64_t>(std::min(16 / heads, queries / 512), 1);
  inputs.insert(0, b.grad());
  const Tensors found = detail::apply(BlockAttentionGrad{is_causal, parts}, inputs);
  const auto total = [&](const Tensor& x) { return parts > 1 ? sum(x, {0}) : select(x, 0, 0); };
  return {found[0], total(found[1]), total(found[2])};
}

Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks,
              double scale, bool is_causal, double drop) {
  const DType dtype = output_dtype(query, key, value);
  if (drop != 0 || !suits_blocks(query, key, value, masks)) {
    return attention(query, key, value, with_causal_mask(masks, query, key, is_causal), scale, drop)
        .output;
  }
  const Autocast exact(std::nullopt);
  const DType wide = widened(dtype);
  Tensors inputs = {cast(query, wide) * scale, cast(key, wide), cast(value, wide)};
  if (!masks.empty()) inputs.push_back(as_bias(masks, wide, query.size(-2), key.size(-2)));
  Shape batch;
  for (const Tensor& x : inputs) batch = broadcast_shapes(kOp, batch, detail::batch_of(x));
  for (Tensor& x : inputs) x = detail::with_batch(x, batch);
  return cast(detail::apply(op::BlockAttention{is_causal}, inputs)[0], dtype);
}

Attention attention(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks,
                    double scale, double drop) {
  const DType dtype = output_dtype(query, key, value);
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
  Tensors masks = masks_for(q, heads[1].size(2), options);
  const double scale = std::pow(q.size(3), -0.5);
  if (options.weights == HeadWeights::None) {
    const Tensor output =
        attend(q, heads[1], heads[2], masks, scale, options.is_causal, options.drop);
    return {join_heads(output), Tensor()};
  }
  masks = with_causal_mask(masks, q, heads[1], options.is_causal);
  const Attention found = attention(q, heads[1], heads[2], masks, scale, options.drop);
  const Tensor joined = join_heads(found.output);
  const bool average = options.weights == HeadWeights::Mean;
  const bool equally_blind = found.blind.rank() < 4 || found.blind.size(1) == 1;
  Tensor weights = average && equally_blind ? mean(found.weights, {1}, true) : found.weights;
  if (!masks.empty()) weights = where(found.blind, 0, weights);
  return {joined, cast(average ? mean(weights, {1}) : weights, q.dtype())};
}

}  // namespace detail
}  // namespace sporeling
