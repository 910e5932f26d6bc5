#include "sporeling/ops/normalization.h"

#include "sporeling/autograd/query.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/fallback.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

Dims all_but_channels(const Tensor& x) {
  Dims axes = all_axes(x.rank());
  axes.erase(1);
  return axes;
}

/// One value per channel, shaped to broadcast against `x`.
Tensor along_channels(const Tensor& values, const Tensor& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = values.numel();
  return detail::cheap_reshape(values, shape);
}

/// The gradient of `x`, and `x` normalised over `axes`, by ops that differentiate again.
std::pair<Tensor, Tensor> composed_backward(const Tensor& g, const Tensor& x, const Tensor& scale,
                                            const Dims& axes, double epsilon) {
  const Tensor wide = cast(x, scale.dtype());
  const Tensor centred = wide - mean(wide, axes, true);
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(x.size(axis));
  const Tensor inverse_deviation = reciprocal(norm(centred, axes, true, count, epsilon));
  const Tensor normal = centred * inverse_deviation;
  const Tensor h = g * scale;
  return {inverse_deviation * (h - mean(h, axes, true) - normal * mean(h * normal, axes, true)),
          normal};
}

Dims last_axes(const Tensor& x, int64_t count) {
  const Dims axes = all_axes(x.rank());
  return {axes.end() - count, axes.end()};
}

Tensor inverse_root(const Tensor& x, const Tensor& scale, double epsilon) {
  // Unlike that of `reciprocal`, the gradient of a quotient squares nothing.
  return 1 / norm(x, last_axes(x, scale.rank()), true, static_cast<double>(scale.numel()), epsilon);
}

/// A scale, shift or statistic as the kernels take it.
Tensor parameter(std::string_view op, std::string_view name, const Tensor& given, int absent,
                 const Tensor& x, const Shape& shape) {
  if (!given.defined()) return full(shape, absent, widened(x.dtype()), x.device());
  detail::require_floating(op, name, given);
  detail::require_shape(op, name, given, shape);
  return cast(given, widened(x.dtype()));
}

/// (x, scale, shift), checked.
Tensors channel_inputs(std::string_view op, const Tensor& x, const Tensor& scale,
                       const Tensor& shift) {
  detail::require_floating(op, "x", x);
  if (x.rank() < 2) {
    fail<ValueError>(op, "the input needs a batch axis and a channel axis, but got shape ",
                     x.shape());
  }
  const Tensor input = detail::autocast(op, x);
  return {input, parameter(op, "scale", scale, 1, input, {x.size(1)}),
          parameter(op, "bias", shift, 0, input, {x.size(1)})};
}

/// What a norm returns for an input without elements.
Tensors of_empty(const Tensor& x, const Shape& statistics) {
  const DType dtype = widened(x.dtype());
  return {clone(x), zeros(statistics, dtype, x.device()), zeros(statistics, dtype, x.device())};
}

}  // namespace

namespace op {

TensorSpecs BatchNormTrain::infer(TensorSpan inputs) {
  const TensorSpec statistic = {inputs[1].shape(), inputs[1].dtype()};
  return {{inputs[0].shape(), inputs[0].dtype()}, statistic, statistic};
}

Tensors BatchNormTrain::backward(Backward& b) const {
  const Tensor& g = b.grad();
  const Tensor x = b.input(0);
  if (!Backward::is_recorded()) {
    return detail::apply(BatchNormGrad{epsilon}, {g, x, b.input(1), b.output(1), b.output(2)});
  }
  const Dims axes = all_but_channels(x);
  const auto [of_x, normal] = composed_backward(g, x, along_channels(b.input(1), x), axes, epsilon);
  return {of_x, sum(g * normal, axes), sum(cast(g, normal.dtype()), axes)};
}

Tensors BatchNormInfer::backward(Backward& b) const {
  const Tensor& g = b.grad();
  const Dims axes = all_but_channels(g);
  const Tensor inverse_deviation = rsqrt(b.input(4) + epsilon);
  const Tensor gain = b.input(1) * inverse_deviation;
  const Tensor total = b.needs(2) || b.needs(3) ? sum(cast(g, gain.dtype()), axes) : Tensor();
  const Tensor moment = b.needs(1) || b.needs(4)
                            ? sum((b.input(0) - along_channels(b.input(3), g)) * g, axes)
                            : Tensor();
  return if_needed(
      b, [&] { return g * along_channels(gain, g); }, [&] { return moment * inverse_deviation; },
      [&] { return total; }, [&] { return -(total * gain); },
      [&] { return moment * gain * square(inverse_deviation) * -0.5; });
}

TensorSpecs BatchNormGrad::infer(TensorSpan inputs) {
  return BatchNormTrain::infer(inputs.subspan(1));
}

TensorSpecs LayerNorm::infer(TensorSpan inputs) const {
  const Tensor& x = inputs[0];
  TensorSpec statistic = {x.shape(), widened(x.dtype())};
  std::fill(statistic.shape.begin() + axis, statistic.shape.end(), 1);
  return {{x.shape(), x.dtype()}, statistic, statistic};
}

Tensors LayerNorm::backward(Backward& b) const {
  const Tensor& g = b.grad();
  const Tensor x = b.input(0);
  if (!Backward::is_recorded()) {
    return detail::apply(LayerNormGrad{axis, epsilon},
                         {g, x, b.input(1), b.output(1), b.output(2)});
  }
  const auto [of_x, normal] =
      composed_backward(g, x, b.input(1), last_axes(x, x.rank() - axis), epsilon);
  return {of_x, g * normal, cast(g, normal.dtype())};
}

TensorSpecs RmsNorm::infer(TensorSpan inputs) {
  const Tensor& x = inputs[0];
  TensorSpec inverse = {x.shape(), inputs[1].dtype()};
  std::fill(inverse.shape.end() - inputs[1].rank(), inverse.shape.end(), 1);
  return {{x.shape(), x.dtype()}, inverse};
}

Tensors RmsNorm::backward(Backward& b) const {
  const Tensor x = b.input(0);
  const Tensor scale = b.input(1);
  if (!Backward::is_recorded())
    return detail::apply(RmsNormGrad{}, {b.grad(), x, scale, b.output(1)});
  const Tensor inverse = inverse_root(x, scale, epsilon);
  const Tensor normal = x * inverse;
  const Tensor h = b.grad() * scale;
  return {inverse * (h - normal * mean(h * normal, last_axes(x, scale.rank()), true)),
          b.grad() * normal};
}

TensorSpecs GroupNorm::infer(TensorSpan inputs) const {
  const TensorSpec statistic = {{inputs[0].size(0), groups}, inputs[1].dtype()};
  return {{inputs[0].shape(), inputs[0].dtype()}, statistic, statistic};
}

Tensors GroupNorm::backward(Backward& b) const {
  const Tensor x = b.input(0);
  if (!Backward::is_recorded()) {
    return detail::apply(GroupNormGrad{epsilon},
                         {b.grad(), x, b.input(1), b.output(1), b.output(2)});
  }
  const Shape grouped = {x.size(0), groups, x.size(1) / groups, -1};
  const Tensor g = detail::cheap_reshape(b.grad(), grouped);
  const auto [of_x, normal] =
      composed_backward(g, detail::cheap_reshape(x, grouped),
                        detail::cheap_reshape(b.input(1), {groups, -1, 1}), {2, 3}, epsilon);
  return {detail::cheap_reshape(of_x, x.shape()), detail::cheap_flatten(sum(g * normal, {0, 3})),
          detail::cheap_flatten(sum(cast(g, normal.dtype()), {0, 3}))};
}

}  // namespace op

void move_statistic(const Tensor& running, const Tensor& found, double share, double correction) {
  const bool in_step = Backward::is_recorded();
  const NoGrad unrecorded;
  const Autocast exact(std::nullopt);
  const Tensor moved = found * (share * correction) + running * (1 - share);
  // A step that overflows is left out, but nothing could mend a statistic that it had spoiled.
  const double infinity = std::numeric_limits<double>::infinity();
  copy_into(running, in_step ? where(less(abs(moved), infinity), moved, running) : moved);
}

Tensors batch_norm_train(const Tensor& x, const Tensor& scale, const Tensor& shift,
                         const Tensor& running_mean, const Tensor& running_variance,
                         double momentum, double epsilon) {
  const Tensors inputs = channel_inputs("BatchNorm", x, scale, shift);
  const Shape& channels = inputs[1].shape();
  if (running_mean.defined()) detail::require_shape("BatchNorm", "mean", running_mean, channels);
  if (running_variance.defined()) {
    detail::require_shape("BatchNorm", "variance", running_variance, channels);
  }
  if (x.numel() == 0) return of_empty(inputs[0], channels);
  Tensors results = detail::apply(op::BatchNormTrain{epsilon}, inputs);

  const auto count = static_cast<double>(x.numel()) / static_cast<double>(channels[0]);
  if (running_mean.defined()) move_statistic(running_mean, results[1], momentum, 1);
  if (running_variance.defined()) {
    move_statistic(running_variance, results[2], momentum, count / std::max(count - 1, 1.0));
  }
  return results;
}

Tensor batch_norm_infer(const Tensor& x, const Tensor& scale, const Tensor& shift,
                        const Tensor& mean, const Tensor& variance, double epsilon) {
  Tensors inputs = channel_inputs("BatchNorm", x, scale, shift);
  inputs.push_back(parameter("BatchNorm", "mean", mean, 0, inputs[0], {x.size(1)}));
  inputs.push_back(parameter("BatchNorm", "variance", variance, 1, inputs[0], {x.size(1)}));
  return detail::apply(op::BatchNormInfer{epsilon}, inputs)[0];
}

Tensors layer_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, int64_t axis,
                   double epsilon) {
  constexpr std::string_view kOp = op::LayerNorm::kName;
  detail::require_floating(kOp, "x", x);
  const op::LayerNorm op{wrap_axis(kOp, axis, x.rank()), epsilon};
  const Shape line(x.shape().begin() + op.axis, x.shape().end());
  const Tensor input = detail::autocast(kOp, x);

  bool fused = true;
  for (const Tensor* given : {&scale, &shift}) {
    if (!given->defined() || given->shape() == line) continue;
    if (!broadcasts_to(given->shape(), x.shape())) {
      fail<ValueError>(kOp, "the scale and the shift must broadcast to the input's shape ",
                       x.shape(), ", but got ", given->shape());
    }
    fused = false;
  }
  if (x.numel() == 0) return of_empty(input, op.infer({&input, 1})[1].shape);
  const Autocast exact(std::nullopt);
  const Tensor values = fused ? input : cast(input, widened(input.dtype()));
  Tensors results =
      detail::apply(op, {values, parameter(kOp, "gamma", fused ? scale : Tensor(), 1, input, line),
                         parameter(kOp, "beta", fused ? shift : Tensor(), 0, input, line)});
  if (!fused && scale.defined()) results[0] = results[0] * cast(scale, values.dtype());
  if (!fused && shift.defined()) results[0] = results[0] + cast(shift, values.dtype());
  results[0] = cast(results[0], input.dtype());
  return results;
}

Tensors rms_norm(const Tensor& x, const Tensor& scale, double epsilon) {
  constexpr std::string_view kOp = op::RmsNorm::kName;
  detail::require_floating(kOp, "x", x);
  const int64_t axes = std::clamp<int64_t>(scale.rank(), std::min<int64_t>(x.rank(), 1), x.rank());
  const Tensor gain =
      parameter(kOp, "gamma", scale, 1, x, {x.shape().end() - axes, x.shape().end()});
  const Autocast exact(std::nullopt);
  const op::RmsNorm op{epsilon};
  const std::array inputs = {x, gain};
  if (!detail::has_kernel<op::RmsNorm>(x.device()) || x.numel() == 0 ||
      !detail::is_accepted(op, inputs)) {
    const Tensor inverse = inverse_root(x, gain, epsilon);
    return {cast(x * inverse * gain, x.dtype()), inverse};
  }
  const Tensors found = detail::apply(op, inputs);
  const auto rule = [count = gain.numel()](Backward& b) -> Tensors {
    const Tensor inverse = b.output();
    return {(b.grad() * inverse * inverse / -count) * (b.input() * inverse)};
  };
  return {found[0], autograd::attach_rule("InverseRoot", {&x, 1}, {&found[1], 1}, rule)[0]};
}

Tensors group_norm(const Tensor& x, int64_t groups, const Tensor& scale, const Tensor& shift,
                   double epsilon) {
  // The kernel takes a sample at a time, which small samples do not repay.
  constexpr int64_t kLeastFusedSample = 1024;
  const Tensors inputs = channel_inputs(op::GroupNorm::kName, x, scale, shift);
  if (groups < 1 || x.size(1) % groups != 0) {
    fail<ValueError>(op::GroupNorm::kName, groups,
                     " groups must divide the channels on axis 1, but got shape ", x.shape());
  }
  const Shape statistics = {x.size(0), groups};
  if (x.numel() == 0) return of_empty(inputs[0], statistics);
  const bool repays = x.numel() >= x.size(0) * kLeastFusedSample || detail::is_interpreted();
  if (detail::has_kernel<op::GroupNorm>(x.device()) && repays) {
    return detail::apply(op::GroupNorm{groups, epsilon}, inputs);
  }
  const Autocast exact(std::nullopt);
  const Tensor lines =
      detail::cheap_reshape(cast(inputs[0], inputs[1].dtype()), {x.size(0), groups, -1});
  const Tensors plain = layer_norm(lines, {}, {}, 2, epsilon);
  const Tensor y = detail::cheap_reshape(plain[0], x.shape()) * along_channels(inputs[1], x) +
                   along_channels(inputs[2], x);
  return {cast(y, inputs[0].dtype()), detail::cheap_reshape(plain[1], statistics),
          detail::cheap_reshape(plain[2], statistics)};
}

}  // namespace sporeling
