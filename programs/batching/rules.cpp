#include "sporeling/programs/batching/rules.h"

#include <map>

#include "sporeling/ops/complex_forms.h"
#include "sporeling/ops/ops.h"
#include "sporeling/ops/view_calls.h"

namespace sporeling::batching {
namespace {

using detail::apply;
using detail::cheap_flatten;
using detail::cheap_reshape;
using In = const Calls&;
using Rule = Tensors (*)(In);

Tensors one_by_one(In c) {
  std::vector<Tensors> columns;
  for (int64_t slice = 0; slice < c.count; ++slice) {
    Tensors inputs = c.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (c.varies[i]) inputs[i] = select(inputs[i], 0, slice);
    }
    const Tensors outputs = c.on(inputs);
    columns.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) columns[i].push_back(outputs[i]);
    detail::host_hooks.check_interrupt();
  }
  Tensors results;
  for (const Tensors& column : columns) results.push_back(stack(column));
  return results;
}

/// `x` with axes of size 1 after its first, up to `rank`.
Tensor aligned(const Tensor& x, size_t rank) {
  if (x.shape().size() >= rank) return x;
  Shape shape(rank, 1);
  shape[0] = x.size(0);
  std::copy_backward(x.shape().begin() + 1, x.shape().end(), shape.end());
  return cheap_reshape(x, shape);
}

/// `x` with `axis` cut in two, of which the first counts the slices.
Tensor unfolded(const Tensor& x, int64_t axis, int64_t count) {
  Shape shape = x.shape();
  shape.insert(axis, count);
  shape[axis + 1] /= count;
  return move_axis(cheap_reshape(x, shape), axis, 0);
}

/// The inverse.
Tensor folded(const Tensor& x, int64_t axis) {
  return cheap_flatten(move_axis(x, 0, axis), axis, axis + 1);
}

// The classes of op.

Tensors by_broadcasting(In c) {
  Tensors inputs = c.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (c.varies[i]) inputs[i] = aligned(inputs[i], c.shape.size());
  }
  return c.on(inputs);
}

Tensors with_any_leading_axes(In c) { return c.on(c.wholes()); }

Tensors with_shared_weights(In c) { return c.shares_from(1) ? c.on(c.inputs) : one_by_one(c); }

template <class Op>
Tensors along_next_axis(In c) {
  auto op = c.attributes_as<Op>();
  if constexpr (requires { op.axes; }) {
    for (int64_t& axis : op.axes) ++axis;
  } else {
    ++op.axis;
  }
  return apply(op, c.wholes());
}

template <class Op>
Tensors reduction(In c) {
  if (c.inputs[0].rank() > 1) return along_next_axis<Op>(c);
  auto op = c.attributes_as<Op>();
  op.axes = {1};
  op.keep_dims = false;
  return apply(op, {unsqueeze(c.inputs[0], 1)});
}

/// For an op that treats the positions of its first axis apart, in the first `kFolded` inputs.
template <size_t kFolded>
Tensors as_more_samples(In c) {
  if (!c.shares_from(kFolded)) return one_by_one(c);
  Tensors inputs = c.inputs;
  for (size_t i = 0; i < std::min(kFolded, inputs.size()); ++i) inputs[i] = folded(c.whole(i), 0);
  Tensors outputs = c.on(inputs);
  for (Tensor& y : outputs) y = unfolded(y, 0, c.count);
  return outputs;
}

/// For an op that treats channels apart. The first `images` inputs have them on axis 1, as has the
/// first output unless there are `weights_out`. All the others have them on axis 0.
Tensors as_more_channels(In c, const void* attributes, size_t images, bool weights_out = false) {
  Tensors inputs = c.wholes();
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = folded(inputs[i], i < images ? 1 : 0);
  Tensors outputs = apply(c.op, attributes, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = unfolded(outputs[i], i == 0 && !weights_out ? 1 : 0, c.count);
  }
  return outputs;
}

template <size_t kImages>
Tensors batch_norm(In c) {
  return as_more_channels(c, c.attributes, kImages);
}

template <class Op>
Tensors convolution(In c) {
  constexpr bool kOfWeight = std::same_as<Op, op::ConvWeightGrad>;
  if (!kOfWeight && c.shares_from(1)) return as_more_samples<1>(c);
  auto op = c.attributes_as<Op>();
  op.groups *= c.count;
  return as_more_channels(c, &op, kOfWeight ? 2 : 1, kOfWeight);
}

// Single ops.

Tensors product(In c) {
  const auto op = c.attributes_as<op::MatMul>();
  const Tensor a = op.transpose_a ? transpose(c.inputs[0]) : c.inputs[0];
  if (c.shares_from(1) && c.inputs[1].rank() == 2) {
    Tensors inputs = c.inputs;
    inputs[0] = a;
    return apply(op::MatMul{false, op.transpose_b}, inputs);
  }
  const Tensor b = op.transpose_b ? transpose(c.inputs[1]) : c.inputs[1];
  const auto placed = [&](const Tensor& x, size_t i) {
    return c.varies[i] ? aligned(x, c.shape.size()) : x;
  };
  Tensor y;
  if (a.size(-1) == 1) {
    // As for each sample's gradient of a weight.
    y = placed(a, 0) * placed(b, 1);
  } else if (!c.varies[0] && a.rank() == 2 && b.size(-1) == 1) {
    y = transpose(matmul(transpose(b), a, false, true));
  } else {
    y = matmul(placed(a, 0), placed(b, 1));
  }
  if (c.inputs.size() > 2) y = std::move(y) + placed(c.inputs[2], 2);
  return {y};
}

/// Gather and Scatter, whose indices begin at `kFirst`.
template <class Op, size_t kFirst>
Tensors indexing(In c) {
  auto op = c.attributes_as<Op>();
  const int64_t axis = op.indexing.axis;
  if (op.indexing.along || c.shares_from(kFirst)) {
    Tensors inputs = op.indexing.along ? c.wholes() : c.inputs;
    inputs[kFirst - 1] = c.whole(kFirst - 1);
    ++op.indexing.axis;
    return apply(op, inputs);
  }
  Tensors inputs = c.wholes();
  if (kFirst > 1) inputs[1] = move_axis(inputs[1], 0, axis);
  inputs[0] = c.varies[0] ? move_axis(inputs[0], 0, axis) : c.inputs[0];
  if (c.varies[0]) {
    const Tensor& index = inputs[kFirst];
    const Tensor slices = arange(0, c.count, 1, index.dtype(), index.device());
    inputs.insert(kFirst, broadcast_to(aligned(slices, index.rank()), index.shape()));
  }
  Tensors outputs = apply(op, inputs);
  for (Tensor& y : outputs) y = move_axis(y, axis, 0);
  return outputs;
}

Tensors layer_norm(In c) {
  if (!c.shares_from(1)) return one_by_one(c);
  auto op = c.attributes_as<op::LayerNorm>();
  ++op.axis;
  return apply(op, c.inputs);
}

Tensors layer_norm_gradients(In c) {
  if (c.varies[2]) return one_by_one(c);
  auto op = c.attributes_as<op::LayerNormGrad>();
  ++op.axis;
  const Tensors in = c.wholes();
  const Tensor g = cast(in[0], in[2].dtype());
  const auto over_rows = [&](const Tensor& x) {
    return sum(cheap_flatten(unsqueeze(x, 1), 1, op.axis), {1});
  };
  return {apply(op, {in[0], in[1], c.inputs[2], contiguous(in[3]), contiguous(in[4])})[0],
          over_rows((in[1] - in[3]) * rsqrt(in[4] + op.epsilon) * g), over_rows(g)};
}

Tensors attention_gradients(In c) {
  Tensors outputs = with_any_leading_axes(c);
  for (const size_t of_parts : {1, 2}) outputs[of_parts] = transpose(outputs[of_parts], 0, 1);
  return outputs;
}

Tensors borders(In c) {
  auto op = c.attributes_as<op::PadWithBorders>();
  op.before.insert(0, 0);
  op.after.insert(0, 0);
  return apply(op, c.inputs);
}

Tensors transposed(In c) {
  Dims axes = {0};
  for (const int64_t axis : c.attributes_as<op::Transpose>().axes) axes.push_back(axis + 1);
  return {permute(c.inputs[0], axes)};
}

Tensors sliced(In c) {
  detail::AxisRanges ranges = c.attributes_as<op::Slice>().ranges;
  ranges.insert(0, detail::whole_axis(c.count));
  return {detail::slice(c.inputs[0], ranges, c.shape)};
}

Tensors diagonals(In c) {
  const auto op = c.attributes_as<op::Diagonal>();
  return {diagonal(c.inputs[0], op.offset, op.row + 1, op.column + 1)};
}

Tensors strided(In c) {
  detail::Layout to = c.attributes_as<op::AsStrided>().to;
  to.strides.insert(0, c.inputs[0].numel() / c.count);
  return {as_strided(contiguous(c.inputs[0]), c.shape, to.strides, to.offset)};
}

template <class... Ops>
void along_axes(std::map<std::string_view, Rule>& rules) {
  (rules.emplace(Ops::kName, along_next_axis<Ops>), ...);
}

template <class... Ops>
void reductions(std::map<std::string_view, Rule>& rules) {
  (rules.emplace(Ops::kName, reduction<Ops>), ...);
}

const std::map<std::string_view, Rule>& rules() {
  using namespace op;  // NOLINT(google-build-using-namespace)
  static const auto kRules = [] {
    std::map<std::string_view, Rule> all = {
        {Copy::kName, by_broadcasting},
        {Reshape::kName, [](In c) { return Tensors{cheap_reshape(c.inputs[0], c.shape)}; }},
        {BroadcastTo::kName,
         [](In c) { return Tensors{broadcast_to(aligned(c.inputs[0], c.shape.size()), c.shape)}; }},
        {"Packed", [](In c) { return Tensors{contiguous(c.inputs[0])}; }},
        {Reinterpret::kName,
         [](In c) {
           const DType dtype = c.attributes_as<Reinterpret>().dtype;
           return Tensors{detail::reinterpreted(contiguous(c.inputs[0]), dtype)};
         }},
        {Transpose::kName, transposed},
        {op::Slice::kName, sliced},
        {Diagonal::kName, diagonals},
        {AsStrided::kName, strided},
        {PadWithBorders::kName, borders},
        {MatMul::kName, product},
        {QuantizedMatMul::kName, with_shared_weights},
        {Gather::kName, indexing<Gather, 1>},
        {Scatter::kName, indexing<Scatter, 2>},
        {Conv::kName, convolution<Conv>},
        {ConvInputGrad::kName, convolution<ConvInputGrad>},
        {ConvWeightGrad::kName, convolution<ConvWeightGrad>},
        {BatchNormTrain::kName, batch_norm<1>},
        {BatchNormGrad::kName, batch_norm<2>},
        {BatchNormInfer::kName,
         [](In c) { return c.shares_from(1) ? as_more_samples<1>(c) : batch_norm<1>(c); }},
        {LayerNorm::kName, layer_norm},
        {LayerNormGrad::kName, layer_norm_gradients},
        {BlockAttentionGrad::kName, attention_gradients},
    };
    for (const std::string_view name :
         {Alias::kName, Cast::kName, ViewAsReal::kName, ViewAsComplex::kName, ComplexMap::kName,
          Cholesky::kName, Solve::kName, LogDeterminant::kName, Qr::kName, Householder::kName,
          Svd::kName, Eigh::kName, Eig::kName, Distances::kName, Pulls::kName,
          BlockAttention::kName, Random::kName, std::string_view("ToDevice"),
          std::string_view("SparingAlias")}) {
      all.emplace(name, with_any_leading_axes);
    }
    for (const std::string_view name :
         {MaxPool::kName, MaxPoolGrad::kName, AvgPool::kName, AvgPoolGrad::kName, Sample::kName,
          DenseCrossEntropy::kName, LabelCrossEntropy::kName, LabelCrossEntropyGrad::kName}) {
      all.emplace(name, as_more_samples<SIZE_MAX>);
    }
    along_axes<Concat, Flip, Softmax, SoftmaxGrad, Sort, ArgMax, ArgMin, CumSum, CumProd,
               CumProdGrad, CumExtreme, Resample, Fourier>(all);
    reductions<Sum, Mean, SumOfSquares, Norm, Prod, Max, Min>(all);
    return all;
  }();
  return kRules;
}

}  // namespace

Tensor repeated(const Tensor& x, int64_t count) {
  Shape shape = x.shape();
  shape.insert(0, count);
  return broadcast_to(x, std::move(shape));
}

Tensor Calls::whole(size_t i) const { return varies[i] ? inputs[i] : repeated(inputs[i], count); }

Tensors Calls::wholes() const {
  Tensors tensors;
  for (size_t i = 0; i < inputs.size(); ++i) tensors.push_back(whole(i));
  return tensors;
}

bool Calls::shares_from(size_t first) const {
  return std::none_of(varies.begin() + std::min(first, varies.size()), varies.end(),
                      std::identity());
}

bool has_rule(std::string_view op) { return rules().contains(op); }

Tensors run_at_once(const Calls& calls) {
  if (calls.op.kind == OpKind::Elementwise) return by_broadcasting(calls);
  const auto found = rules().find(calls.op.name);
  return found != rules().end() ? found->second(calls) : one_by_one(calls);
}

}  // namespace sporeling::batching
