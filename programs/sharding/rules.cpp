#include "sporeling/programs/sharding/rules.h"

#include <map>

#include "sporeling/ops/ops.h"

namespace sporeling::sharding {
namespace {

using detail::apply;
using detail::cheap_reshape;

struct Site {
  template <class Op>
  const Op& as() const {
    return *static_cast<const Op*>(call.attributes);
  }
  const Tensor& operator[](size_t i) const { return call.inputs[i]; }
  Tensors on(TensorSpan slices) const { return apply(op, call.attributes, slices); }

  /// A rule that has `label(axis, rank)` for each axis of each tensor.
  template <class Label>
  Rule labelled(const Label& label) const {
    const auto labels_of = [&](const Shape& shape) {
      Labels labels;
      for (int64_t i = 0; i < std::ssize(shape); ++i) labels.push_back(label(i, std::ssize(shape)));
      return labels;
    };
    Rule rule;
    for (const Tensor& x : call.inputs) rule.inputs.push_back(labels_of(x.shape()));
    for (const TensorSpec& spec : call.specs) rule.outputs.push_back(labels_of(spec.shape));
    return rule;
  }

  const detail::OpDef& op;
  const KernelCall& call;
};
using In = const Site&;
using Places = std::initializer_list<size_t>;

void make_whole(Labels& labels) { std::ranges::fill(labels, kWhole); }

// The classes of op.

Rule by_broadcasting(In s) {
  return s.labelled([](int64_t axis, int64_t rank) { return rank - 1 - axis; });
}

Rule all_but(In s, const Dims& axes) {
  return s.labelled([&](int64_t axis, int64_t) { return axes.contains(axis) ? kWhole : axis; });
}

template <class Op>
Rule along_axis(In s) {
  return all_but(s, {s.as<Op>().axis});
}

/// The first `count` axes hold samples, in all tensors but the weights and their gradients.
Rule by_samples(In s, int64_t count, Places weights = {}, Places gradients = {}) {
  Rule rule = s.labelled([&](int64_t axis, int64_t) { return axis < count ? axis : kWhole; });
  for (const size_t i : weights) make_whole(rule.inputs[i]);
  for (const size_t i : gradients) make_whole(rule.outputs[i]);
  return rule;
}

Rule without_axes(In s, const Dims& axes, bool keep_dims) {
  Rule rule = all_but(s, {});
  rule.outputs[0].clear();
  for (int64_t axis = 0; axis < s[0].rank(); ++axis) {
    if (!axes.contains(axis) || keep_dims)
      rule.outputs[0].push_back(axes.contains(axis) ? kWhole : axis);
  }
  return rule;
}

Rule summing(In s) {
  return without_axes(s, s.as<op::Reduction>().axes, s.as<op::Reduction>().keep_dims);
}

Rule averaging(In s) {
  Rule rule = summing(s);
  if (!is_floating(s[0].dtype())) {
    for (const int64_t axis : s.as<op::Mean>().axes) rule.inputs[0][axis] = kWhole;
    return rule;
  }
  rule.run = [s, labels = rule.outputs[0]](Tensors& slices, const Cuts& cuts) {
    return Tensors{s.on(slices)[0] / group_size(absent_from(labels, cuts))};
  };
  return rule;
}

/// For a reduction that gives its result from the results of the parts.
template <class Op>
Rule in_two_stages(In s) {
  Rule rule = summing(s);
  rule.combines = true;
  rule.run = [s, labels = rule.outputs[0]](Tensors& slices, const Cuts& cuts) {
    const Digits digits = absent_from(labels, cuts);
    if (digits.empty()) return s.on(slices);
    Op first = s.as<Op>();  // NOLINT(performance-unnecessary-copy-*): a norm changes it.
    Op second = first;
    second.axes = {0};
    second.keep_dims = false;
    if constexpr (std::same_as<Op, op::Norm>) {
      first.epsilon = 0;
      second.divisor = 1;
    }
    return apply(second, {job().exchange(Exchange::Gather, apply(first, slices)[0], digits)});
  };
  return rule;
}

Rule locating(In s) {
  const auto& op = s.as<op::ArgMax>();
  Rule rule = without_axes(s, {op.axis}, op.keep_dims);
  rule.inputs[0][op.axis] = kWhole;
  return rule;
}

// Products.

constexpr int64_t kRows = kMaxRank;
constexpr int64_t kInner = kRows + 1;
constexpr int64_t kColumns = kRows + 2;

Rule product(In s, const op::MatMul& op, size_t a, size_t b) {
  Rule rule = all_but(s, {});
  const auto end_with = [](Labels& labels, int64_t first, int64_t second, bool swapped) {
    labels[labels.size() - 2] = swapped ? second : first;
    labels.back() = swapped ? first : second;
  };
  end_with(rule.inputs[a], kRows, kInner, op.transpose_a);
  end_with(rule.inputs[b], kInner, kColumns, op.transpose_b);
  end_with(a == 0 ? rule.outputs[0] : rule.inputs[0], kRows, kColumns, false);
  if (a == 0 && rule.inputs.size() > 2) rule.inputs[2] = {kColumns};
  rule.addend = a == 0 ? 2 : 0;
  return rule;
}

Rule quantized_product(In s) {
  Rule rule = by_samples(s, s[0].rank() - 1);
  for (size_t i = 1; i < rule.inputs.size(); ++i) {
    make_whole(rule.inputs[i]);
    rule.inputs[i][0] = kColumns;
  }
  rule.outputs[0].back() = kColumns;
  return rule;
}

/// `roles` tells which of the image, the weight and the result its two inputs and its output are.
Rule convolution(In s, std::array<size_t, 3> roles) {
  const bool is_dense = s.as<op::Convolution>().groups == 1;
  const int64_t in = is_dense ? kInner : kWhole;
  const int64_t out = is_dense ? kColumns : kWhole;
  const std::array<std::array<int64_t, 2>, 3> leading = {{{kRows, in}, {out, in}, {kRows, out}}};
  Rule rule = by_samples(s, 0);
  std::ranges::copy(leading[roles[0]], rule.inputs[0].begin());
  std::ranges::copy(leading[roles[1]], rule.inputs[1].begin());
  std::ranges::copy(leading[roles[2]], rule.outputs[0].begin());
  if (rule.inputs.size() > 2) rule.inputs[2] = {out};
  rule.addend = 2;
  return rule;
}

Rule attention(In s, const op::BlockAttention& op) {
  // A mask goes by the place in the slice, and the gradient may find other cuts.
  Rule rule = by_samples(s, op.drop > 0 ? 0 : s[0].rank() - 2);
  for (Labels& of_parts : rule.outputs) {
    if (std::ssize(of_parts) > s[0].rank())
      std::rotate(of_parts.begin(), of_parts.end() - 1, of_parts.end());
  }
  return rule;
}

// Indexing.

/// Makes `index` count within this rank's slice of an axis of `size`, with the label `axis`.
/// Returns which of the positions are in that slice, or nothing if it is the whole axis.
Tensor localize(Tensor& index, Cuts cuts, int64_t axis, int64_t size) {
  std::ranges::sort(cuts, {}, &Cut::runs);
  Tensor is_own;
  for (const Cut& cut : cuts) {
    if (cut.axis != axis) continue;
    const Digit digit = cut.within(size);
    const Tensor pieces = floor_div(index, digit.stride);
    const Tensor matches = floor_mod(pieces, digit.count) == cut.rank.of(job().rank);
    is_own = is_own.defined() ? logical_and(is_own, matches) : matches;
    index = index + (floor_div(pieces, digit.count) - pieces) * digit.stride;
  }
  return is_own;
}

/// Gather, whose indices begin at 1, and Scatter, where they begin at 2.
Rule indexing(In s, const Indexing& how, size_t first, bool is_linear) {
  const int64_t axis = how.axis;
  const auto count = static_cast<int64_t>(s.call.inputs.size() - first);
  Rule rule = all_but(s, {});
  Labels& table = rule.inputs[0];
  Labels indices;
  for (int64_t i = 0; i < s[first].rank(); ++i) {
    const bool is_shared = how.along && i != axis;
    if (is_shared && s[first].size(i) != s[0].size(i)) table[i] = kWhole;
    indices.push_back(is_shared ? table[i] : is_linear ? kMaxRank + i : kWhole);
  }
  if (count > 1 || !is_linear) std::fill_n(table.begin() + axis, count, kWhole);
  Labels picked(table.begin(), table.begin() + (how.along ? 0 : axis));
  picked.append(indices.begin(), indices.end());
  const size_t after = how.along ? 0 : table.size() - axis - count;
  picked.append(table.end() - after, table.end());
  std::fill(rule.inputs.begin() + static_cast<ptrdiff_t>(first), rule.inputs.end(), indices);
  (first == 1 ? rule.outputs[0] : rule.inputs[1]) = picked;
  if (first > 1) rule.addend = 0;

  rule.run = [=](Tensors& slices, const Cuts& cuts) {
    const Tensor given = slices[first];
    Tensor is_own = localize(slices[first], cuts, axis, s[0].size(axis));
    if (!is_own.defined()) return s.on(slices);
    // For the error of a position out of range, with the numbers that the user knows.
    const Tensor nothing = zeros({}, DType::Bool, given.device());
    gather(broadcast_to(nothing, {s[0].size(axis)}), {&given, 1}, {.wrap = how.wrap});
    for (size_t i = 0; i < after; ++i) is_own = unsqueeze(is_own, -1);
    const auto masked = [&](const Tensor& x) { return where(is_own, x, tensor_like(0, x)); };
    if (first == 1) return Tensors{masked(s.on(slices)[0])};
    slices[1] = masked(slices[1]);
    return s.on(slices);
  };
  return rule;
}

Rule scattering(In s) {
  const auto& op = s.as<op::Scatter>();
  return indexing(s, op.indexing, 2, op.mode == ScatterMode::Add);
}

/// Of one weight: (weight, means, squares, gradient, hyperparameters..., rows).
Rule row_step(In s) {
  Rule rule = all_but(s, {});
  rule.inputs[3][0] = rule.inputs.back()[0] = kWhole;
  rule.run = [s](Tensors& slices, const Cuts& cuts) {
    if (const Tensor is_own = localize(slices.back(), cuts, 0, s[0].size(0)); is_own.defined()) {
      const Tensor own = select(nonzero(is_own), 1, 0);
      slices.back() = take(slices.back(), own);
      slices[3] = take(slices[3], own);
    }
    return s.on(slices);
  };
  return rule;
}

Rule with_channel_weights(In s) {
  Rule rule = all_but(s, {});
  std::fill(rule.inputs.begin() + 1, rule.inputs.end(), Labels{1});
  return rule;
}

Rule rotating(In s) {
  Rule rule = by_broadcasting(s);
  for (Labels& labels : rule.inputs) labels.back() = kWhole;
  return rule;
}

const std::map<std::string_view, Rule (*)(In)>& rules() {
  using namespace op;  // NOLINT(google-build-using-namespace)
  static const auto kRules = [] {
    std::map<std::string_view, Rule (*)(In)> all = {
        {Cast::kName, by_broadcasting},
        {MomentumStep::kName, by_broadcasting},
        {AdamStep::kName, by_broadcasting},
        {AdamRowStep::kName, row_step},
        {Rotary::kName, rotating},
        {Sum::kName, summing},
        {SumOfSquares::kName, summing},
        {Mean::kName, averaging},
        {Norm::kName, in_two_stages<Norm>},
        {Prod::kName, in_two_stages<Prod>},
        {Max::kName, in_two_stages<Max>},
        {Min::kName, in_two_stages<Min>},
        {ArgMax::kName, locating},
        {ArgMin::kName, locating},
        {Flip::kName, [](In s) { return all_but(s, s.as<Flip>().axes); }},
        {MatMul::kName, [](In s) { return product(s, s.as<MatMul>(), 0, 1); }},
        {MatMulInto::kName, [](In s) { return product(s, s.as<MatMulInto>().product, 1, 2); }},
        {QuantizedMatMul::kName, quantized_product},
        {Conv::kName, [](In s) { return convolution(s, {0, 1, 2}); }},
        {ConvInputGrad::kName, [](In s) { return convolution(s, {2, 1, 0}); }},
        {ConvWeightGrad::kName, [](In s) { return convolution(s, {0, 2, 1}); }},
        {Gather::kName, [](In s) { return indexing(s, s.as<Gather>().indexing, 1, true); }},
        {Scatter::kName, scattering},
        {BatchNormInfer::kName, with_channel_weights},
        {LayerNorm::kName, [](In s) { return by_samples(s, s.as<LayerNorm>().axis, {1, 2}); }},
        {LayerNormGrad::kName,
         [](In s) { return by_samples(s, s.as<LayerNormGrad>().axis, {2}, {1, 2}); }},
        {RmsNorm::kName, [](In s) { return by_samples(s, s[0].rank() - s[1].rank(), {1}); }},
        {RmsNormGrad::kName,
         [](In s) { return by_samples(s, s[1].rank() - s[2].rank(), {2}, {1}); }},
        {GroupNorm::kName, [](In s) { return by_samples(s, 1, {1, 2}); }},
        {GroupNormGrad::kName, [](In s) { return by_samples(s, 1, {2}, {1, 2}); }},
        {BlockAttention::kName, [](In s) { return attention(s, s.as<BlockAttention>()); }},
        {BlockAttentionGrad::kName,
         [](In s) { return attention(s, s.as<BlockAttentionGrad>().forward); }},
    };
    for (const auto name :
         {MaxPool::kName, MaxPoolGrad::kName, AvgPool::kName, AvgPoolGrad::kName}) {
      all.emplace(name, [](In s) { return by_samples(s, 2); });
    }
    for (const auto name : {DenseCrossEntropy::kName, LabelCrossEntropy::kName,
                            LabelCrossEntropyGrad::kName, Sample::kName}) {
      all.emplace(name, [](In s) { return by_samples(s, 1); });
    }
    [&]<class... Ops>(std::type_identity<std::tuple<Ops...>>) {
      (all.emplace(Ops::kName, along_axis<Ops>), ...);
    }(std::type_identity<std::tuple<Concat, Softmax, SoftmaxGrad, Sort, CumSum, CumProd,
                                    CumProdGrad, CumExtreme, Resample>>());
    return all;
  }();
  return kRules;
}

// Compositions.

/// The step of each weight alone, as each has cuts of its own.
template <class Op>
std::optional<Tensors> weight_by_weight(In s) {
  Op single = s.as<Op>();
  const size_t count = std::exchange(single.count, 1);
  if (count == 1) return std::nullopt;
  const size_t columns = single.overwritten() + 1;
  Tensors inputs(s.call.inputs.begin() + static_cast<ptrdiff_t>(columns * (count - 1)),
                 s.call.inputs.end());
  for (size_t i = 0; i < count; ++i) {
    for (size_t column = 0; column < columns; ++column) inputs[column] = s[(column * count) + i];
    apply(single, inputs);
  }
  return Tensors();
}

/// A batch norm's statistics are those of all the ranks' samples.
struct Batch {
  explicit Batch(const Tensor& x)
      : axes(all_axes(x.rank())), column(x.rank() - 1, 1), count(x.numel() / x.size(1)) {
    axes.erase(1);
    column[0] = x.size(1);
  }
  Tensor along(const Tensor& per_channel) const { return cheap_reshape(per_channel, column); }

  Dims axes;
  Shape column;
  int64_t count;
};

std::optional<Tensors> batch_norm(In s) {
  const Batch batch(s[0]);
  const Tensor x = cast(s[0], s[1].dtype());
  const Tensor centre = mean(x, batch.axes);
  const Tensor spread =
      sum_of_squares(x - batch.along(centre), batch.axes, false, static_cast<double>(batch.count));
  const op::BatchNormInfer normalize{s.as<op::BatchNormTrain>().epsilon};
  return Tensors{apply(normalize, {s[0], s[1], s[2], centre, spread})[0], centre, spread};
}

std::optional<Tensors> batch_norm_gradients(In s) {
  const Batch batch(s[1]);
  const Tensor g = cast(s[0], s[2].dtype());
  const Tensor inverse = rsqrt(s[4] + s.as<op::BatchNormGrad>().epsilon);
  const Tensor normal = (s[1] - batch.along(s[3])) * batch.along(inverse);
  const Tensor of_scale = sum(g * normal, batch.axes);
  const Tensor of_shift = sum(g, batch.axes);
  const Tensor rest =
      g - batch.along(of_shift / batch.count) - normal * batch.along(of_scale / batch.count);
  return Tensors{cast(rest * batch.along(s[2] * inverse), s[1].dtype()), of_scale, of_shift};
}

}  // namespace

std::optional<Rule> rule_for(const detail::OpDef& op, const KernelCall& call) {
  if (op.kind == OpKind::Elementwise) return by_broadcasting({op, call});
  const auto found = rules().find(op.name);
  return found != rules().end() ? std::optional(found->second({op, call})) : std::nullopt;
}

std::optional<Tensors> composed(const detail::OpDef& op, const KernelCall& call) {
  static const std::map<std::string_view, std::optional<Tensors> (*)(In)> kCompositions = {
      {op::MomentumStep::kName, weight_by_weight<op::MomentumStep>},
      {op::AdamStep::kName, weight_by_weight<op::AdamStep>},
      {op::AdamRowStep::kName, weight_by_weight<op::AdamRowStep>},
      {op::BatchNormTrain::kName, batch_norm},
      {op::BatchNormGrad::kName, batch_norm_gradients},
  };
  const auto found = kCompositions.find(op.name);
  return found != kCompositions.end() ? found->second({op, call}) : std::nullopt;
}

const op::Reduction* as_reduction(const detail::OpDef& op, const void* attributes) {
  constexpr std::array kNames = {op::Sum::kName,  op::SumOfSquares::kName, op::Mean::kName,
                                 op::Norm::kName, op::Prod::kName,         op::Max::kName,
                                 op::Min::kName};
  return std::ranges::count(kNames, op.name) > 0 ? static_cast<const op::Reduction*>(attributes)
                                                 : nullptr;
}

Digits absent_from(const Labels& labels, const Cuts& cuts) {
  Digits digits;
  for (const Cut& cut : cuts) {
    if (!labels.contains(cut.axis)) digits.push_back(cut.rank);
  }
  return digits;
}

}  // namespace sporeling::sharding
