#include "sporeling/ops/attention.h"

#include <cmath>

#include "sporeling/autograd/query.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/fallback.h"
#include "sporeling/ops/math.h"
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

/// Which keys a causal query is kept from.
Tensor later_keys(const Tensor& query, const Tensor& key, Causal causal) {
  const int64_t lead = causal == Causal::FromEnd ? key.size(-2) - query.size(-2) : 0;
  const auto positions = [](const Tensor& x, int64_t first) {
    return arange(first, first + x.size(-2), 1, DType::Int64, x.device());
  };
  return positions(key, 0) > unsqueeze(positions(query, lead), 1);
}

/// `x` with each head, on axis -3, repeated to make `heads`.
Tensor repeated_heads(const Tensor& x, int64_t heads) {
  if (x.rank() < 3 || x.size(-3) <= 1 || x.size(-3) >= heads) return x;
  Shape shape = x.shape();
  shape.insert(x.rank() - 2, heads / x.size(-3));
  return detail::cheap_flatten(broadcast_to(unsqueeze(x, -3), shape), -4, -3);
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

/// The scaled query, the key and the value in the dtype that scores have.
Tensors widened_inputs(TensorSpan given, DType dtype, double scale) {
  Tensors inputs;
  for (const Tensor& x : given) inputs.push_back(cast(x, widened(dtype)));
  if (scale != 1) inputs[0] = inputs[0] * scale;
  return inputs;
}

/// The steps of attention, with their scores stored.
struct Stored {
  /// For a query that is scaled, and a key and a value of its dtype, as `op` takes them.
  Stored(const op::BlockAttention& op, const Tensor& query, const Tensor& key, const Tensor& value,
         Tensors masks)
      : scores(matmul(query, key, false, true)) {
    if (op.causal != Causal::No) masks.push_back(later_keys(query, key, op.causal));
    if (!masks.empty()) blind = apply_masks(scores, masks);
    weights = softmax(scores);
    if (op.drop != 0) weights = dropout(contiguous(weights), op.drop, op.stream)[0];
    output = unless_blind(matmul(weights, value), 0);
  }

  Tensor unless_blind(Tensor x, double otherwise) const {
    return blind.defined() ? where(blind, otherwise, std::move(x)) : x;
  }

  Tensor statistics() const {
    const Tensor largest = amax(scores, {-1}, true);
    const Tensor inverse = reciprocal(sum(exp(scores - largest), {-1}, true));
    return concat(std::array{unless_blind(largest, -INFINITY), unless_blind(inverse, INFINITY)},
                  -1);
  }

  /// As (..., queries, keys), before and after the softmax. The rows of `blind` mean nothing.
  Tensor scores;
  Tensor weights;
  /// Undefined, or true, with a last axis of size 1, for a query that sees no key.
  Tensor blind;
  Tensor output;
};

/// The gradients of the op's output, or of its statistics, by ops that differentiate again.
Tensors stored_gradients(const op::BlockAttention& op, Backward& b, bool of_statistics) {
  Tensors inputs = b.inputs();
  autograd::Query query;
  for (size_t i = 0; i < (b.needs(3) ? 4 : 3); ++i) inputs[i] = query.add_argument(inputs[i]);
  const int64_t heads = inputs[0].rank() > 2 ? inputs[0].size(-3) : 1;
  const Tensors wide = widened_inputs(TensorSpan(inputs).first(3), inputs[0].dtype(), op.scale);
  const Stored stored(op, wide[0], repeated_heads(wide[1], heads), repeated_heads(wide[2], heads),
                      {inputs.begin() + 3, inputs.end()});
  const Tensor result =
      of_statistics ? stored.statistics() : cast(stored.output, inputs[0].dtype());
  query.finish({&result, 1});
  return query.gradients({&b.grad(), 1});
}

op::BlockAttention attributes_for(Causal causal, double drop) {
  if (!(drop >= 0 && drop <= 1)) {
    fail<ValueError>(kOp, "the dropout probability must be in [0, 1], but got ", drop);
  }
  return {causal, drop, drop > 0 ? default_generator().next() : RandomStream{}};
}

bool is_on_cpu(const Tensor& x) { return x.device().worker().is_cpu(); }

/// Whether the kernel takes its inputs as they are, unscaled and in any dtype.
bool takes_as_given(const Tensor& query) { return !is_on_cpu(query) && !detail::is_interpreted(); }

/// False also for sizes that do not fit, which the composition then names.
bool suits_blocks(TensorSpan inputs, TensorSpan masks) {
  // With fewer of either, the CPU measured quicker at storing the scores than at computing twice.
  constexpr int64_t kLeastQueries = 32;
  constexpr int64_t kLeastKeys = 257;
  const auto has_rows = [](const Tensor& x) { return x.rank() >= 2 && x.numel() > 0; };
  if (!detail::has_kernel<op::BlockAttention>(inputs[0].device()) ||
      !std::ranges::all_of(inputs, has_rows)) {
    return false;
  }
  const int64_t queries = inputs[0].size(-2);
  const int64_t keys = inputs[1].size(-2);
  const auto is_plain = [&](const Tensor& mask) {
    return !autograd::is_tracked(mask) && mask.numel() > 0 &&
           (mask.rank() < 1 || mask.size(-1) == 1 || mask.size(-1) == keys) &&
           (mask.rank() < 2 || mask.size(-2) == 1 || mask.size(-2) == queries);
  };
  const auto is_tracked = [](const Tensor& x) { return autograd::is_tracked(x); };
  return inputs[0].size(-1) == inputs[1].size(-1) && keys == inputs[2].size(-2) &&
         std::ranges::all_of(masks, is_plain) &&
         ((queries >= kLeastQueries && keys >= kLeastKeys) || !is_on_cpu(inputs[0]) ||
          std::ranges::none_of(inputs, is_tracked));
}

/// The masks as one, with a row of keys for each query. Those of a bias are adjacent.
Tensor as_one_mask(TensorSpan masks, const Tensor& query, int64_t keys) {
  const DType dtype = widened(query.dtype());
  const Shape scores = {query.size(-2), keys};
  auto [hidden, bias] = merged(masks, dtype);
  if (!bias.defined() && takes_as_given(query)) {
    return broadcast_to(hidden, broadcast_shapes(kOp, hidden.shape(), scores));
  }
  if (!bias.defined()) bias = zeros({}, dtype, hidden.device());
  if (hidden.defined()) bias = where(hidden, -INFINITY, bias);
  bias = contiguous(broadcast_to(bias, broadcast_shapes(kOp, bias.shape(), {keys})));
  return broadcast_to(bias, broadcast_shapes(kOp, bias.shape(), scores));
}

/// The one count of heads that the key and the value are left with.
int64_t share_heads(Tensors& inputs) {
  const int64_t heads = inputs[0].size(-3);
  for (const Tensor& x : TensorSpan(inputs).subspan(1)) {
    if (x.size(-3) != heads && (x.size(-3) == 0 || heads % x.size(-3) != 0)) {
      fail<ValueError>(kOp, "the heads of keys and values must divide the ", heads,
                       " of queries, but got ", x.size(-3));
    }
  }
  if (inputs[1].size(-3) == inputs[2].size(-3)) return inputs[1].size(-3);
  for (Tensor& x : inputs) x = repeated_heads(x, heads);
  return heads;
}

/// `key_heads` is 0 unless they are shared. Returns nothing if the device declines the call.
Tensors attend_in_blocks(const op::BlockAttention& op, Tensors inputs, TensorSpan masks,
                         int64_t key_heads, bool statistics) {
  if (!masks.empty()) {
    inputs.push_back(as_one_mask(masks, inputs[0], inputs[1].size(-2)));
  }
  const auto is_shared = [&](size_t i) { return key_heads > 0 && (i == 1 || i == 2); };
  Shape batch;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape own = detail::batch_of(inputs[i]);
    if (is_shared(i)) own.back() = 1;
    batch = broadcast_shapes(kOp, batch, own);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape own = batch;
    if (is_shared(i)) own.back() = key_heads;
    inputs[i] = detail::with_batch(inputs[i], std::move(own));
  }
  if (!detail::is_accepted(op, inputs)) return {};
  Tensors found = detail::apply(op, inputs);
  if (!statistics) return found;
  const auto rule = [op](Backward& b) { return stored_gradients(op, b, true); };
  return {found[0], autograd::attach_rule("AttentionStatistics", inputs, {&found[1], 1}, rule)[0]};
}

}  // namespace

TensorSpecs op::BlockAttention::infer(TensorSpan inputs) {
  TensorSpecs specs(2, {inputs[0].shape(), inputs[0].dtype()});
  specs[0].shape.back() = inputs[2].size(-1);
  specs[1].shape.back() = 2;
  specs[1].dtype = widened(specs[1].dtype);
  return specs;
}

TensorSpecs op::BlockAttentionGrad::infer(TensorSpan inputs) const {
  TensorSpecs specs;
  for (const Tensor& x : inputs.subspan(1, 3)) specs.push_back({x.shape(), x.dtype()});
  for (const size_t i : {1, 2}) specs[i].shape.insert(0, parts);
  return specs;
}

Tensors op::BlockAttention::backward(Backward& b) const {
  if (Backward::is_recorded() || b.needs(3)) return stored_gradients(*this, b, false);
  Tensors inputs = b.inputs();
  // Few heads are cut up to feed the threads. By shape alone, since it changes the order of sums.
  const int64_t heads = inputs[1].numel() / (inputs[1].size(-2) * inputs[1].size(-1));
  const int64_t queries = inputs[0].numel() / (heads * inputs[0].size(-1));
  const int64_t parts =
      is_on_cpu(inputs[0]) ? std::max<int64_t>(std::min(16 / heads, queries / 512), 1) : 1;
  inputs.insert(0, b.grad());
  const Tensors found = detail::apply(BlockAttentionGrad{*this, parts}, inputs);
  const auto total = [&](const Tensor& x) { return parts > 1 ? sum(x, {0}) : select(x, 0, 0); };
  return {found[0], total(found[1]), total(found[2])};
}

Tensors attend(const Tensor& query, const Tensor& key, const Tensor& value, TensorSpan masks,
               const AttentionOptions& options) {
  const DType dtype = output_dtype(query, key, value);
  op::BlockAttention op = attributes_for(options.causal, options.drop);
  const Autocast exact(std::nullopt);
  Tensors inputs;
  if (takes_as_given(query)) {
    inputs = {cast(query, dtype), cast(key, dtype), cast(value, dtype)};
    op.scale = options.scale;
    op.statistics = options.statistics;
  } else {
    inputs = widened_inputs(std::array{query, key, value}, dtype, options.scale);
  }
  const int64_t key_heads = options.shared_heads ? share_heads(inputs) : 0;
  Tensors found;
  // In blocks, each slice of a split tensor would drop the same weights.
  const bool drops_in_slices = op.drop > 0 && inputs[0].device().kind() == DeviceKind::Split;
  if (suits_blocks(inputs, masks) && !drops_in_slices) {
    found = attend_in_blocks(op, inputs, masks, key_heads, options.statistics);
  }
  if (found.empty()) {
    inputs = widened_inputs(inputs, dtype, op.scale);
    const int64_t heads = options.shared_heads ? query.size(-3) : 1;
    const Stored stored(op, inputs[0], repeated_heads(inputs[1], heads),
                        repeated_heads(inputs[2], heads), {masks.begin(), masks.end()});
    found = {stored.output, options.statistics ? stored.statistics() : Tensor()};
  }
  const Tensor output = cast(found[0], dtype);
  if (!options.statistics) return {output};
  return {output, narrow(found[1], -1, 0, 1), reciprocal(narrow(found[1], -1, 1, 1))};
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
  const Tensors masks = masks_for(q, heads[1].size(2), options);
  const double scale = std::pow(q.size(3), -0.5);
  const Causal causal = options.is_causal ? Causal::FromStart : Causal::No;
  if (options.weights == HeadWeights::None) {
    return {join_heads(attend(q, heads[1], heads[2], masks, {scale, causal, options.drop})[0]),
            Tensor()};
  }
  const DType dtype = output_dtype(q, heads[1], heads[2]);
  const Autocast exact(std::nullopt);
  const Tensors wide = widened_inputs(heads, dtype, scale);
  const Stored found(attributes_for(causal, options.drop), wide[0], wide[1], wide[2], masks);
  const bool average = options.weights == HeadWeights::Mean;
  const Tensor& blind = found.blind;
  const bool equally_blind = !blind.defined() || blind.rank() < 4 || blind.size(1) == 1;
  const Tensor weights = found.unless_blind(
      average && equally_blind ? mean(found.weights, {1}, true) : found.weights, 0);
  return {join_heads(cast(found.output, dtype)),
          cast(average ? mean(weights, {1}) : weights, q.dtype())};
}

}  // namespace detail
}  // namespace sporeling
