#include "sporeling/devices/cpu/convolution/convolution.h"

#include "sporeling/devices/cpu/elementwise/chain.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/onednn.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kFewChannels = 8;
// The densities at which `gemm`, by skipping zeros, measured as fast as these.
constexpr double kEvenWithOneDnn = 0.6;
constexpr double kEvenWithWinograd = 0.2;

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
  if (job.x.size(1) <= kFewChannels || is_pointwise(job)) return true;
  return job.direction == Direction::WeightGrad && job.y.size(1) >= 64;
}

void convolve(const ConvolutionJob& job, bool will_be_rounded) {
  if (job.groups > 1 && job.groups == job.x.size(1) && job.groups == job.y.size(1)) {
    return convolve_depthwise(job);
  }
  const double density = density_of(job);
  if (density > kEvenWithWinograd && convolve_with_winograd(job, will_be_rounded)) return;
  if (density <= kEvenWithOneDnn || suits_gemm(job) || !convolve_with_onednn(job))
    return convolve_with_gemm(job);
  run_whole(job.tail);
}

void convolve_empty(const Tensor& result, TensorSpan inputs) {
  if (inputs.size() < 3) return copy_into(result, 0);
  const Tensor& bias = inputs[2];
  Dims strides(result.rank(), 0);
  strides[1] = bias.strides().back();
  copy_into(result, bias.alias(result.shape(), strides, bias.offset()));
}

template <class JobFor>
void convolve_halves(const Tensor& result, const Dims& order, const JobFor& job_for) {
  if (multiplies_natively(result.dtype())) {
    const ConvolutionJob job = job_for(result);
    // Without AMX, 16 bits only double the rate of multiplying.
    const bool gains =
        !is_tiny(job) && (onednn::has(dnnl::cpu_isa::avx512_core_amx) || !suits_large_tiles(job));
    if (gains && convolve_with_onednn(job)) return;
  }
  const Tensor wide =
      Tensor::empty_in_order(result.shape(), order, DType::Float32, result.device());
  convolve(job_for(wide), true);
  copy_into(result, wide);
}

/// Fills `result`, whose axes nest as in `order`. `job_for(x)` is in the dtype of `x`.
template <class JobFor>
void produce(const Tensor& result, const Dims& order, TensorSpan inputs, const ChainJob* tail,
             const JobFor& job_for) {
  if (inputs[0].numel() == 0 || inputs[1].numel() == 0) {
    convolve_empty(result, inputs);
  } else if (is_half(result.dtype())) {
    convolve_halves(result, order, job_for);
  } else {
    ConvolutionJob job = job_for(result);
    job.tail = tail;
    return convolve(job, false);
  }
  run_whole(tail);
}

template <class Op>
void make_image(const Op& op, KernelCall& call) {
  compute_into(call.allocate(channels_last(call.inputs[0])), op, call.inputs, nullptr);
}

void weight_grad(const op::ConvWeightGrad& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  produce(call.allocate(), all_axes(in[0].rank()), in, nullptr, [&](const Tensor& weight) {
    return ConvolutionJob{Direction::WeightGrad,   op.window, op.groups, as_image(in[0], weight),
                          as_image(in[1], weight), weight};
  });
}

}  // namespace

void compute_into(const Tensor& y, const op::Conv& op, TensorSpan inputs, const ChainJob* tail) {
  produce(y, channels_last(y), inputs, tail, [&](const Tensor& to) {
    const Tensor bias = inputs.size() > 2 ? arranged(inputs[2], {0}, to.dtype()) : Tensor();
    const Tensor& x = inputs[0];
    const bool stays = op.groups == 1 && x.size(1) <= kFewChannels && x.is_contiguous() &&
                       x.dtype() == to.dtype() && !is_half(x.dtype());
    return ConvolutionJob{Direction::Forward, op.window, op.groups, stays ? x : as_image(x, to), to,
                          inputs[1],          bias};
  });
}

void compute_into(const Tensor& x, const op::ConvInputGrad& op, TensorSpan inputs,
                  const ChainJob* tail) {
  produce(x, channels_last(x), inputs, tail, [&](const Tensor& to) {
    return ConvolutionJob{Direction::InputGrad,    op.window, op.groups, to,
                          as_image(inputs[0], to), inputs[1]};
  });
}

const Kernels kKernels([] {
  add_kernel<op::Conv, make_image<op::Conv>>();
  add_kernel<op::ConvInputGrad, make_image<op::ConvInputGrad>>();
  add_kernel<op::ConvWeightGrad, weight_grad>();
});

}  // namespace sporeling::cpu
