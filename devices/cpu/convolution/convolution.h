#pragma once

#include "sporeling/ops/convolution.h"

namespace sporeling::cpu {

class ChainJob;

enum class Direction : uint8_t { Forward, InputGrad, WeightGrad };

/// One of the three convolution ops. Of `x`, `y` and `weight`, none of which is empty, the
/// direction writes one and reads the other two.
struct ConvolutionJob {
  Direction direction;
  const op::Window& window;
  int64_t groups;
  /// Dense, channels-last, and float32 or float64. oneDNN may also be given bfloat16, and
  /// `convolve_with_gemm` a row-major input.
  Tensor x;
  /// The output or its gradient, held as `x` is.
  Tensor y;
  /// Row-major and of the same dtype where it is written. Otherwise as the caller gave it.
  Tensor weight;
  /// Undefined, or contiguous and of the dtype of `x`.
  Tensor bias;
  /// Null, or what follows on the image that is written. oneDNN leaves it to the caller.
  const ChainJob* tail = nullptr;
};

inline bool is_pointwise(const ConvolutionJob& job) {
  return job.weight.numel() == job.weight.size(0) * job.weight.size(1);
}

/// Does nothing, and returns false, if oneDNN has no fast routine for the job.
bool convolve_with_onednn(const ConvolutionJob& job);
/// Returns false if the job does not suit, or if a result is not finite: the transforms would turn
/// an infinity into NaN. It is for float32, which `will_be_rounded` if it stands in for 16 bits.
bool convolve_with_winograd(const ConvolutionJob& job, bool will_be_rounded);
/// Whether that saves three quarters of the multiplications, for most images of this shape.
bool suits_large_tiles(const ConvolutionJob& job);
void convolve_with_gemm(const ConvolutionJob& job);
/// About what share of the multiplications that makes, as it skips zeros.
double density_of(const ConvolutionJob& job);
/// For as many groups as there are channels, in and out.
void convolve_depthwise(const ConvolutionJob& job);

/// The result is channels-last and not empty. `tail` may be null.
void compute_into(const Tensor& y, const op::Conv& op, TensorSpan inputs, const ChainJob* tail);
void compute_into(const Tensor& x, const op::ConvInputGrad& op, TensorSpan inputs,
                  const ChainJob* tail);

}  // namespace sporeling::cpu
