// aclnn's max pooling takes no NaN or minus infinity, and its operators cover few windows. So most
// pooling here gathers each window's elements and reduces them, one spatial axis at a time.

#include <vector>

#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/pooling.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/resample.h"

namespace sporeling::ascend {
namespace {

/// The input positions that each output reads along one spatial axis.
class Taps {
 public:
  Taps(const op::Pooling& pooling, size_t spatial_axis, bool count_padding, Device& device)
      : axis_(static_cast<int64_t>(spatial_axis) + 2), device_(device) {
    const op::Window& w = pooling.window;
    const size_t i = spatial_axis;
    for (int64_t o = 0; o < w.output[i]; ++o) {
      std::vector<int64_t>& window = windows_.emplace_back();
      int64_t start = (o * w.stride[i]) - w.before[i];
      int64_t end = start + (w.size[i] * w.dilation[i]);
      if (pooling.adaptive) {
        start = o * w.input[i] / w.output[i];
        end = (((o + 1) * w.input[i]) + w.output[i] - 1) / w.output[i];
      }
      int64_t with_padding = 0;
      for (int64_t p = start; p < std::min(end, w.input[i] + w.after[i]); p += w.dilation[i]) {
        ++with_padding;
        if (p >= 0 && p < w.input[i]) window.push_back(p);
      }
      divisors_.push_back(count_padding ? with_padding : std::ssize(window));
      width_ = std::max(width_, std::ssize(window));
    }
  }

  /// The axis of each window's elements, in what `spread` returns.
  int64_t inner_axis() const { return axis_ + 1; }

  /// Each window in turn, with a short one repeating its last position.
  Tensor positions() const {
    std::vector<int64_t> table;
    for (const auto& window : windows_) {
      table.insert(table.end(), window.begin(), window.end());
      table.insert(table.end(), width_ - window.size(), window.back());
    }
    return upload(table, 1);
  }

  /// `x` with the axis replaced by two: the outputs, and the elements of each one's window.
  Tensor spread(const Tensor& x, const Tensor& positions) const {
    Shape shape = x.shape();
    shape[axis_] = std::ssize(windows_);
    shape.insert(inner_axis(), width_);
    return detail::cheap_reshape(take_slices(x, axis_, positions), shape);
  }

  /// Zeroes the repeats in what `spread` returns.
  Tensor without_repeats(const Tensor& elements) const {
    std::vector<int64_t> lengths;
    for (const auto& window : windows_) lengths.push_back(std::ssize(window));
    const Tensor is_first =
        positions_along(elements, inner_axis()) < upload(lengths, elements.rank() - axis_);
    return where(is_first, elements, 0);
  }

  Tensor divide(const Tensor& sums) const {
    return sums / cast(upload(divisors_, sums.rank() - axis_), sums.dtype());
  }

  /// The transpose of summing each window, onto an axis of `size`.
  Tensor share_out(const Tensor& gradient, int64_t size) const {
    Shape shape = gradient.shape();
    shape.insert(inner_axis(), width_);
    const Tensor shares = without_repeats(broadcast_to(unsqueeze(gradient, inner_axis()), shape));
    return sum_slices(detail::cheap_flatten(shares, axis_, inner_axis()), axis_, positions(), size);
  }

 private:
  /// Along the first of `rank` axes.
  Tensor upload(const std::vector<int64_t>& values, int64_t rank) const {
    Shape shape(rank, 1);
    shape[0] = std::ssize(values);
    return Tensor::from_host(values.data(), shape, DType::Int64, device_);
  }

  int64_t axis_;
  Device& device_;
  std::vector<std::vector<int64_t>> windows_;
  std::vector<int64_t> divisors_;
  int64_t width_ = 0;
};

void run_max_pool(const op::MaxPool& op, KernelCall& call) {
  Tensor maxima = call.inputs[0];
  Tensor origins;
  if (op.with_indices) {
    Shape channel = maxima.shape();
    channel[0] = channel[1] = 1;
    origins = detail::cheap_reshape(
        arange(0, element_count(call.op, channel), 1, DType::Int32, call.device), channel);
  }
  for (size_t i = op.window.input.size(); i-- > 0;) {
    const Taps taps(op, i, false, call.device);
    const Tensor positions = taps.positions();
    const Tensor elements = taps.spread(maxima, positions);
    const int64_t axis = taps.inner_axis();
    maxima = amax(elements, {axis});
    if (!op.with_indices) continue;
    const Tensor wins = logical_or(elements == unsqueeze(maxima, axis), elements != elements);
    origins = amin(where(wins, taps.spread(origins, positions), INT32_MAX), {axis});
  }
  deliver(call, maxima);
  if (op.with_indices) deliver(call, origins);
}

void run_max_pool_grad(const op::MaxPoolGrad& /*op*/, KernelCall& call) {
  const Tensor gradient = widen(call.inputs[0]);
  const Shape& shape = call.specs[0].shape;
  const Shape rows = {product(shape, 0, 2), product(shape, 2, std::ssize(shape))};
  const Tensor origins = detail::cheap_reshape(cast(call.inputs[1], DType::Int64), {rows[0], -1});
  deliver(call,
          sum_slices(detail::cheap_flatten(gradient), 0,
                     detail::cheap_flatten(flat_positions(rows, 1, origins)), rows[0] * rows[1]));
}

bool suits_avg_pool_2d(const op::Pooling& op, DType dtype) {
  const op::Window& w = op.window;
  const auto is_plain = [&](size_t i) {
    return w.before[i] == w.after[i] && 2 * w.before[i] <= w.size[i] && w.dilation[i] == 1 &&
           ((w.output[i] - 1) * w.stride[i]) + w.size[i] <= w.input[i] + (2 * w.before[i]);
  };
  return contains(kFloats, dtype) && !op.adaptive && w.size.size() == 2 && is_plain(0) &&
         is_plain(1);
}

void run_avg_pool(const op::AvgPool& op, KernelCall& call) {
  const op::Window& w = op.window;
  if (suits_avg_pool_2d(op, call.specs[0].dtype)) {
    return aclnn::avg_pool(call.inputs[0], w.size, w.stride, w.before, false, op.count_padding,
                           int64_t{0}, aclnn::kKeepDType, call.allocate());
  }
  Tensor x = widen(call.inputs[0]);
  for (size_t i = 0; i < w.input.size(); ++i) {
    const Taps taps(op, i, op.count_padding, call.device);
    x = taps.divide(
        sum(taps.without_repeats(taps.spread(x, taps.positions())), {taps.inner_axis()}));
  }
  deliver(call, x);
}

void run_avg_pool_grad(const op::AvgPoolGrad& op, KernelCall& call) {
  const op::Window& w = op.window;
  if (suits_avg_pool_2d(op, call.specs[0].dtype)) {
    const Tensor result = call.allocate();
    return aclnn::avg_pool_backward(call.inputs[0], blank(result, result.shape()), w.size, w.stride,
                                    w.before, false, op.count_padding, int64_t{0},
                                    aclnn::kKeepDType, result);
  }
  Tensor gradient = widen(call.inputs[0]);
  for (size_t i = 0; i < w.input.size(); ++i) {
    const Taps taps(op, i, op.count_padding, call.device);
    gradient = taps.share_out(taps.divide(gradient), w.input[i]);
  }
  deliver(call, gradient);
}

bool has_elements(const op::Pooling& /*op*/, const KernelCall& call) {
  return call.inputs[0].numel() > 0;
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::MaxPool, run_max_pool, kReals, has_elements>();
  add_kernel<op::MaxPoolGrad, run_max_pool_grad, kReals, has_elements>();
  add_kernel<op::AvgPool, run_avg_pool, kReals, has_elements>();
  add_kernel<op::AvgPoolGrad, run_avg_pool_grad, kReals, has_elements>();
});

}  // namespace sporeling::ascend
