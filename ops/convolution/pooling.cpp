#include "sporeling/ops/pooling.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

using detail::compute;

bool window_meets_input(const op::Window& w, size_t axis, int64_t output) {
  const int64_t start = (output * w.stride[axis]) - w.before[axis];
  const int64_t tap = start < 0 ? (w.dilation[axis] - 1 - start) / w.dilation[axis] : 0;
  return tap < w.size[axis] && start + (tap * w.dilation[axis]) < w.input[axis];
}

op::Pooling sliding_pool(std::string_view op, const Tensor& x, const Dims& size,
                         const Sliding& sliding, bool ceil_mode) {
  const op::Window w(op, x.shape(), size, sliding, ceil_mode && !sliding.same);
  for (size_t i = 0; i < w.input.size(); ++i) {
    bool meets = window_meets_input(w, i, 0) && window_meets_input(w, i, w.output[i] - 1);
    // Only taps further apart than the input is long can straddle it.
    for (int64_t o = 1; meets && w.dilation[i] > w.input[i] && o < w.output[i]; ++o) {
      meets = window_meets_input(w, i, o);
    }
    if (!meets) {
      fail<ValueError>(op, "no window may lie wholly in the padding, but got input ", x.shape(),
                       ", window ", w.size, " and padding ", sliding.padding);
    }
  }
  return {w, false};
}

op::Pooling adaptive_pool(std::string_view op, const Tensor& x, const Dims& output_size) {
  op::Window window(op, x.shape(), {1}, {});
  window.output = op::per_axis(op, "output_size", output_size, window.input.size(), 1);
  return {window, true};
}

Tensors pool_maxima(const op::Pooling& pooling, const Tensor& x, bool with_indices) {
  const op::MaxPool op{pooling, with_indices || autograd::is_tracked(x)};
  if (!is_integer(x.dtype()) || item_size(x.dtype()) == 8) return detail::apply(op, {x});
  const Autocast exact(std::nullopt);
  Tensors results = detail::apply(op, {cast(x, DType::Float64)});
  results[0] = cast(results[0], x.dtype());
  return results;
}

}  // namespace

namespace op {

TensorSpec Pooling::pooled(std::string_view op, const Tensor& x) const {
  detail::require_floating(op, "x", x);
  return {window.result_shape(x.size(0), x.size(1)), x.dtype()};
}

TensorSpec Pooling::unpooled(const Tensor& gradient) const {
  Shape shape = {gradient.size(0), gradient.size(1)};
  shape.append(window.input.begin(), window.input.end());
  return {shape, gradient.dtype()};
}

TensorSpecs MaxPool::infer(TensorSpan inputs) const {
  if (product(window.input, 0, std::ssize(window.input)) > INT32_MAX) {
    fail<ValueError>(kName, "a channel must hold fewer than 2**31 elements, but got shape ",
                     inputs[0].shape());
  }
  TensorSpecs specs = {pooled(kName, inputs[0])};
  if (with_indices) specs.push_back({specs[0].shape, DType::Int32});
  return specs;
}

Tensors MaxPool::backward(Backward& b) const {
  return {compute(MaxPoolGrad{*this}, {b.grad(), b.output(1)})};
}

Tensors MaxPoolGrad::backward(Backward& b) {
  const Tensor positions = b.input(1);
  return {detail::cheap_reshape(
      take_along_axis(detail::cheap_flatten(b.grad(), 2), detail::cheap_flatten(positions, 2), 2),
      positions.shape())};
}

Tensors AvgPool::backward(Backward& b) const {
  return {compute(AvgPoolGrad{*this, count_padding}, {b.grad()})};
}

Tensors AvgPoolGrad::backward(Backward& b) const {
  return {compute(AvgPool{*this, count_padding}, {b.grad()})};
}

}  // namespace op

Tensor max_pool(const Tensor& x, const Dims& size, const Sliding& sliding, bool ceil_mode) {
  return pool_maxima(sliding_pool(op::MaxPool::kName, x, size, sliding, ceil_mode), x, false)[0];
}

Tensors max_pool_with_indices(const Tensor& x, const Dims& size, const Sliding& sliding,
                              bool ceil_mode) {
  return pool_maxima(sliding_pool(op::MaxPool::kName, x, size, sliding, ceil_mode), x, true);
}

Tensor avg_pool(const Tensor& x, const Dims& size, const Sliding& sliding, bool ceil_mode,
                bool count_padding) {
  const op::Pooling pooling = sliding_pool(op::AvgPool::kName, x, size, sliding, ceil_mode);
  return compute(op::AvgPool{pooling, count_padding}, {x});
}

Tensors adaptive_max_pool(const Tensor& x, const Dims& output_size) {
  return pool_maxima(adaptive_pool("AdaptiveMaxPool", x, output_size), x, true);
}

Tensor adaptive_avg_pool(const Tensor& x, const Dims& output_size) {
  const op::Pooling pooling = adaptive_pool("AdaptiveAvgPool", x, output_size);
  if (std::ranges::max(pooling.window.output) > 1 || !is_floating(x.dtype())) {
    return compute(op::AvgPool{pooling, false}, {x});
  }
  const Dims axes = all_axes(x.rank());
  return mean(x, Dims(axes.begin() + 2, axes.end()), true);
}

}  // namespace sporeling
