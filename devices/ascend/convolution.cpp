#include "sporeling/ops/convolution.h"
#include "sporeling/core/mode.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/fallback.h"

namespace sporeling::ascend {
namespace {

constexpr int64_t kMaxPadding = 255;
constexpr int64_t kMaxGroups = 65535;

/// aclnn pads both ends of an axis alike, and not far. The rest is put around the input.
struct Padding {
  explicit Padding(const op::Window& window) {
    for (size_t i = 0; i < window.input.size(); ++i) {
      shared.push_back(std::min({window.before[i], window.after[i], kMaxPadding}));
      before.push_back(window.before[i] - shared[i]);
      after.push_back(window.after[i] - shared[i]);
    }
  }

  Shape extended(Shape shape) const {
    for (size_t i = 0; i < shape.size(); ++i) shape[i] += before[i] + after[i];
    return shape;
  }
  Tensor extend(const Tensor& x) const {
    return extended(x.shape()) == x.shape() ? x : pad(x, before, after);
  }

  Dims shared;
  Dims before = {0, 0};
  Dims after = {0, 0};
};

/// Whether the height's and the width's entries, or the length's, are at most `limit`.
bool is_within(const Dims& values, int64_t limit) {
  return *std::max_element(values.begin() + (values.size() == 3 ? 1 : 0), values.end()) <= limit;
}

bool suits_both_ways(const op::Convolution& op) {
  return op.groups <= kMaxGroups && (op.window.size.size() < 3 || is_within(op.window.stride, 63));
}

bool suits_forward(const op::Convolution& op, const KernelCall& call) {
  const op::Window& w = op.window;
  const auto is_short = [](const Shape& shape) { return std::ranges::max(shape) <= 1'000'000; };
  return suits_both_ways(op) && is_short(Padding(w).extended(call.inputs[0].shape())) &&
         is_short(call.inputs[1].shape()) &&
         (w.size.size() < 3 || (is_within(w.size, 511) && is_within(w.dilation, 255)));
}

bool suits_backward(const op::Convolution& op, const KernelCall& /*call*/) {
  return suits_both_ways(op) && is_within(op.window.size, 255) &&
         std::ranges::max(op.window.dilation) <= 255;
}

void warn_of_hf32(const KernelCall& call) {
  static constinit std::atomic<bool> warned = false;
  if (warned.exchange(true)) return;
  detail::host_hooks.warn(join_text(
      "'", call.op,
      "' rounds its float32 factors to HF32, about three digits, as CANN refused them whole on ",
      call.device.name(), "."));
}

/// Whether `attempt(cubeMathType)` was taken. If not, the CPU has finished the call. Within its
/// stated limits aclnn may still lack the room on the chip, and its manual and its source disagree
/// on whether it takes float32 as it is.
template <class Op>
bool convolves(KernelCall& call, const auto& attempt) {
  if (attempt(aclnn::kKeepDType)) return true;
  if (call.specs[0].dtype == DType::Float32 && attempt(aclnn::kAllowHf32)) {
    warn_of_hf32(call);
    return true;
  }
  detail::run_on_cpu(detail::definition<Op>, call, 0);
  return false;
}

bool has_empty_operand(const KernelCall& call) {
  return call.inputs[0].numel() == 0 || call.inputs[1].numel() == 0;
}

void run_conv(const op::Conv& op, KernelCall& call) {
  const op::Window& w = op.window;
  const Tensor bias = call.inputs.size() > 2 ? call.inputs[2] : Tensor();
  if (has_empty_operand(call)) {
    return copy_into(move_axis(call.allocate(), 1, -1), bias.defined() ? Operand(bias) : 0);
  }
  const Padding padding(w);
  const Tensor x = padding.extend(call.inputs[0]);
  const Tensor result = blank(x, call.specs[0].shape);
  const auto attempt = [&](int8_t math) {
    return aclnn::convolution.attempt(x, call.inputs[1], bias, w.stride, padding.shared, w.dilation,
                                      false, Dims(w.size.size(), 0), op.groups, result, math);
  };
  if (convolves<op::Conv>(call, attempt)) deliver(call, result);
}

/// Writes whichever of the two gradients is defined. The operand that it is the gradient of gives
/// only its shape.
template <class Op>
bool convolves_back(const Op& op, KernelCall& call, const Tensor& gradient, const Tensor& x,
                    const Tensor& weight, const Tensor& of_x, const Tensor& of_weight) {
  const op::Window& w = op.window;
  return convolves<Op>(call, [&](int8_t math) {
    return aclnn::convolution_backward.attempt(
        gradient, x, weight, Dims{weight.size(0)}, w.stride, Padding(w).shared, w.dilation, false,
        Dims(w.size.size(), 0), static_cast<int>(op.groups),
        Flags{of_x.defined(), of_weight.defined(), false}, math, of_x, of_weight, Tensor());
  });
}

void run_input_grad(const op::ConvInputGrad& op, KernelCall& call) {
  if (has_empty_operand(call)) return copy_into(call.allocate(), 0);
  const Tensor& gradient = call.inputs[0];
  const Shape& shape = call.specs[0].shape;
  const Padding padding(op.window);
  Tensor result = blank(gradient, padding.extended(shape));
  if (!convolves_back(op, call, gradient, blank(result, result.shape()), call.inputs[1], result,
                      {}))
    return;
  for (int64_t i = 2; i < result.rank(); ++i) {
    result = narrow(result, i, padding.before[i], shape[i]);
  }
  deliver(call, result);
}

void run_weight_grad(const op::ConvWeightGrad& op, KernelCall& call) {
  if (has_empty_operand(call)) return copy_into(call.allocate(), 0);
  const Tensor x = Padding(op.window).extend(call.inputs[0]);
  const Tensor result = blank(x, call.specs[0].shape);
  if (convolves_back(op, call, call.inputs[1], x, blank(result, result.shape()), {}, result))
    deliver(call, result);
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Conv, run_conv, kFloats, suits_forward>();
  add_kernel<op::ConvInputGrad, run_input_grad, kFloats, suits_backward>();
  add_kernel<op::ConvWeightGrad, run_weight_grad, kFloats, suits_backward>();
});

}  // namespace sporeling::ascend
