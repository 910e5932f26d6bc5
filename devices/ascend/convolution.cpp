#include "sporeling/ops/convolution.h"
#include "sporeling/devices/ascend/kernels.h"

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

bool has_few_groups(const op::Convolution& op, const KernelCall& /*call*/) {
  return op.groups <= kMaxGroups;
}

bool has_empty_operand(const KernelCall& call) {
  return call.inputs[0].numel() == 0 || call.inputs[1].numel() == 0;
}

void run_conv(const op::Conv& op, KernelCall& call) {
  const op::Window& w = op.window;
  const Tensor bias = call.inputs.size() > 2 ? call.inputs[2] : Tensor();
  const Tensor result = call.allocate();
  if (has_empty_operand(call)) {
    return copy_into(move_axis(result, 1, -1), bias.defined() ? Operand(bias) : 0);
  }
  const Padding padding(w);
  aclnn::convolution(padding.extend(call.inputs[0]), call.inputs[1], bias, w.stride, padding.shared,
                     w.dilation, false, Dims(w.size.size(), 0), op.groups, result,
                     aclnn::kKeepDType);
}

/// Writes whichever of the two gradients is defined. The operand that it is the gradient of gives
/// only its shape.
void launch_backward(const op::Convolution& op, const Tensor& gradient, const Tensor& x,
                     const Tensor& weight, const Tensor& of_x, const Tensor& of_weight) {
  const op::Window& w = op.window;
  aclnn::convolution_backward(gradient, x, weight, Dims{weight.size(0)}, w.stride,
                              Padding(w).shared, w.dilation, false, Dims(w.size.size(), 0),
                              static_cast<int>(op.groups),
                              Flags{of_x.defined(), of_weight.defined(), false}, aclnn::kKeepDType,
                              of_x, of_weight, Tensor());
}

void run_input_grad(const op::ConvInputGrad& op, KernelCall& call) {
  if (has_empty_operand(call)) return copy_into(call.allocate(), 0);
  const Tensor& gradient = call.inputs[0];
  const Shape& shape = call.specs[0].shape;
  const Padding padding(op.window);
  Tensor result = blank(gradient, padding.extended(shape));
  launch_backward(op, gradient, blank(result, result.shape()), call.inputs[1], result, {});
  for (int64_t i = 2; i < result.rank(); ++i) {
    result = narrow(result, i, padding.before[i], shape[i]);
  }
  deliver(call, result);
}

void run_weight_grad(const op::ConvWeightGrad& op, KernelCall& call) {
  const Tensor result = call.allocate();
  if (has_empty_operand(call)) return copy_into(result, 0);
  launch_backward(op, call.inputs[1], Padding(op.window).extend(call.inputs[0]),
                  blank(result, result.shape()), {}, result);
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Conv, run_conv, kFloats, has_few_groups>();
  add_kernel<op::ConvInputGrad, run_input_grad, kFloats, has_few_groups>();
  add_kernel<op::ConvWeightGrad, run_weight_grad, kFloats, has_few_groups>();
});

}  // namespace sporeling::ascend
