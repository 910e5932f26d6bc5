#include "sporeling/devices/cpu/convolution.h"

#include "sporeling/devices/cpu/kernels.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

Dims channels_last(const Tensor& x) { return order_with_last(x.rank(), 1); }

Tensor as_image(const Tensor& x) { return arranged(x, channels_last(x), widened(x.dtype())); }

/// Where `gemm` measured faster than oneDNN, which wants whole vectors of input channels and takes
/// microseconds to start.
bool suits_gemm(const ConvolutionJob& job) {
  const int64_t filter = job.weight.numel() / job.weight.size(0);
  if (job.y.numel() < (1 << 18) / filter) return true;
  if (job.groups > 1) return false;
  if (job.x.size(1) <= 8) return true;
  if (job.direction == Direction::WeightGrad) return is_pointwise(job) || job.y.size(1) >= 64;
  return job.direction == Direction::InputGrad && is_pointwise(job) &&
         job.window.output != job.window.input;
}

void convolve(const ConvolutionJob& job) {
  if (convolve_with_winograd(job)) return;
  if (suits_gemm(job) || !convolve_with_onednn(job)) convolve_with_gemm(job);
}

/// Allocates the output in `order`, and has `compute` fill it in the widened dtype.
template <class Compute>
void produce(KernelCall& call, const Dims& order, const Compute& compute) {
  const Tensor result = call.allocate(order);
  if (call.inputs[0].numel() == 0 || call.inputs[1].numel() == 0) {
    if (call.inputs.size() < 3) return copy_into(result, 0);
    const Tensor& bias = call.inputs[2];
    Dims strides(result.rank(), 0);
    strides[1] = bias.strides().back();
    return copy_into(result, bias.alias(result.shape(), strides, bias.offset()));
  }
  if (!is_half(result.dtype())) return compute(result);
  const Tensor wide = Tensor::empty_in_order(result.shape(), order, DType::Float32, call.device);
  compute(wide);
  copy_into(result, wide);
}

void forward(const op::Conv& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  produce(call, channels_last(in[0]), [&](const Tensor& y) {
    const Tensor bias = in.size() > 2 ? arranged(in[2], {0}, y.dtype()) : Tensor();
    convolve({Direction::Forward, op.window, op.groups, as_image(in[0]), y, in[1], bias});
  });
}

void input_grad(const op::ConvInputGrad& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  produce(call, channels_last(in[0]), [&](const Tensor& x) {
    convolve({Direction::InputGrad, op.window, op.groups, x, as_image(in[0]), in[1]});
  });
}

void weight_grad(const op::ConvWeightGrad& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  produce(call, all_axes(in[0].rank()), [&](const Tensor& weight) {
    convolve(
        {Direction::WeightGrad, op.window, op.groups, as_image(in[0]), as_image(in[1]), weight});
  });
}

}  // namespace

void register_convolution() {
  add_kernel<op::Conv, forward>();
  add_kernel<op::ConvInputGrad, input_grad>();
  add_kernel<op::ConvWeightGrad, weight_grad>();
}

}  // namespace sporeling::cpu
