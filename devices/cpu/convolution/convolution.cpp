#include "sporeling/devices/cpu/convolution/convolution.h"

#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/onednn.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

Dims channels_last(const Tensor& x) { return order_with_last(x.rank(), 1); }

Tensor as_image(const Tensor& x, const Tensor& like) {
  return arranged(x, channels_last(x), like.dtype());
}

bool is_tiny(const ConvolutionJob& job) {
  return job.y.numel() < (1 << 18) / (job.weight.numel() / job.weight.size(0));
}

/// Where `gemm` measured faster than oneDNN, which wants whole vectors of input channels and takes
/// microseconds to start.
bool suits_gemm(const ConvolutionJob& job) {
  if (is_tiny(job)) return true;
  if (job.groups > 1) return false;
  if (job.x.size(1) <= 8) return true;
  if (job.direction == Direction::WeightGrad) return is_pointwise(job) || job.y.size(1) >= 64;
  return job.direction == Direction::InputGrad && is_pointwise(job) &&
         job.window.output != job.window.input;
}

void convolve(const ConvolutionJob& job, bool will_be_rounded) {
  if (convolve_with_winograd(job, will_be_rounded)) return;
  if (suits_gemm(job) || !convolve_with_onednn(job)) convolve_with_gemm(job);
}

/// Allocates the output in `order`, and fills it. `job_for(result)` is in the dtype of `result`.
template <class JobFor>
void produce(KernelCall& call, const Dims& order, const JobFor& job_for) {
  const Tensor result = call.allocate(order);
  if (call.inputs[0].numel() == 0 || call.inputs[1].numel() == 0) {
    if (call.inputs.size() < 3) return copy_into(result, 0);
    const Tensor& bias = call.inputs[2];
    Dims strides(result.rank(), 0);
    strides[1] = bias.strides().back();
    return copy_into(result, bias.alias(result.shape(), strides, bias.offset()));
  }
  if (!is_half(result.dtype())) return convolve(job_for(result), false);
  if (multiplies_natively(result.dtype())) {
    const ConvolutionJob job = job_for(result);
    // Without AMX, 16 bits only double the rate of multiplying.
    const bool gains =
        !is_tiny(job) && (onednn::has(dnnl::cpu_isa::avx512_core_amx) || !suits_large_tiles(job));
    if (gains && convolve_with_onednn(job)) return;
  }
  const Tensor wide = Tensor::empty_in_order(result.shape(), order, DType::Float32, call.device);
  convolve(job_for(wide), true);
  copy_into(result, wide);
}

void forward(const op::Conv& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  produce(call, channels_last(in[0]), [&](const Tensor& y) {
    const Tensor bias = in.size() > 2 ? arranged(in[2], {0}, y.dtype()) : Tensor();
    return ConvolutionJob{
        Direction::Forward, op.window, op.groups, as_image(in[0], y), y, in[1], bias};
  });
}

void input_grad(const op::ConvInputGrad& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  produce(call, channels_last(in[0]), [&](const Tensor& x) {
    return ConvolutionJob{Direction::InputGrad, op.window, op.groups, x, as_image(in[0], x), in[1]};
  });
}

void weight_grad(const op::ConvWeightGrad& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  produce(call, all_axes(in[0].rank()), [&](const Tensor& weight) {
    return ConvolutionJob{Direction::WeightGrad,   op.window, op.groups, as_image(in[0], weight),
                          as_image(in[1], weight), weight};
  });
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Conv, forward>();
  add_kernel<op::ConvInputGrad, input_grad>();
  add_kernel<op::ConvWeightGrad, weight_grad>();
});

}  // namespace sporeling::cpu
