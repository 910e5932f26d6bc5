#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

// In all of these, `x` is floating and not empty. Scales, shifts and statistics have the dtype
// `widened(x.dtype())`, and variances are biased. The batch norms keep channels on axis 1 and have
// one-dimensional parameters. The gradient ops are of the first order only.

/// (x, scale, shift) -> y, mean, variance.
struct BatchNormTrain {
  static constexpr std::string_view kName = "BatchNormTrain";
  static constexpr Reads kReads = always(kIn0 | kIn1 | output_value(1) | output_value(2));
  static constexpr size_t kAutocastInputs = 0;
  double epsilon;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("epsilon", epsilon); }
};

/// (x, scale, shift, mean, variance) -> y.
struct BatchNormInfer {
  static constexpr std::string_view kName = "BatchNormInfer";
  static constexpr Reads kReads = {kIn1 | inputs_from(3), kIn0 | kIn1 | inputs_from(3),
                                   kIn0 | kIn1 | inputs_from(3)};
  static constexpr size_t kAutocastInputs = 0;
  double epsilon;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("epsilon", epsilon); }
};

/// (gradient, x, scale, mean, variance) -> the gradients of x, scale and shift.
struct BatchNormGrad {
  static constexpr std::string_view kName = "BatchNormGrad";
  static constexpr bool kConstantResult = true;
  double epsilon;
  static TensorSpecs infer(TensorSpan inputs);
  void visit(Visitor& v) const { v("epsilon", epsilon); }
};

/// (x, scale, shift) -> y, mean, variance. It normalises over the axes from `axis` on, which give
/// the shape of the scale and the shift. The statistics keep those axes, with size 1.
struct LayerNorm {
  static constexpr std::string_view kName = "LayerNorm";
  static constexpr Reads kReads = BatchNormTrain::kReads;
  static constexpr size_t kAutocastInputs = 0;
  int64_t axis;
  double epsilon;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axis", axis)("epsilon", epsilon); }
};

/// (gradient, x, scale, mean, variance) -> the gradients of x, scale and shift.
struct LayerNormGrad {
  static constexpr std::string_view kName = "LayerNormGrad";
  static constexpr bool kConstantResult = true;
  int64_t axis;
  double epsilon;
  static TensorSpecs infer(TensorSpan inputs) { return BatchNormGrad::infer(inputs); }
  void visit(Visitor& v) const { v("axis", axis)("epsilon", epsilon); }
};

/// (x, scale) -> y, and the inverse of the root mean square over the last axes, which are those of
/// the scale. It keeps them, with size 1.
struct RmsNorm {
  static constexpr std::string_view kName = "RmsNorm";
  static constexpr Reads kReads = always(kIn0 | kIn1 | output_value(1));
  static constexpr size_t kAutocastInputs = 0;
  double epsilon;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("epsilon", epsilon); }
};

/// (gradient, x, scale, inverse) -> the gradients of x and scale.
struct RmsNormGrad {
  static constexpr std::string_view kName = "RmsNormGrad";
  static constexpr bool kConstantResult = true;
  static TensorSpecs infer(TensorSpan inputs) {
    return {{inputs[1].shape(), inputs[1].dtype()}, {inputs[2].shape(), inputs[2].dtype()}};
  }
};

/// (x, scale, shift) -> y, mean, variance. Each sample's channels form `groups` equal runs, and the
/// statistics have the shape (samples, groups).
struct GroupNorm {
  static constexpr std::string_view kName = "GroupNorm";
  static constexpr Reads kReads = BatchNormTrain::kReads;
  static constexpr size_t kAutocastInputs = 0;
  int64_t groups;
  double epsilon;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("groups", groups)("epsilon", epsilon); }
};

/// (gradient, x, scale, mean, variance) -> the gradients of x, scale and shift.
struct GroupNormGrad {
  static constexpr std::string_view kName = "GroupNormGrad";
  static constexpr bool kConstantResult = true;
  double epsilon;
  static TensorSpecs infer(TensorSpan inputs) { return BatchNormGrad::infer(inputs); }
  void visit(Visitor& v) const { v("epsilon", epsilon); }
};

}  // namespace op

// An undefined scale is ones, and an undefined shift is zeros. Statistics come back as constants.

/// Moves a running statistic by `share` of the way to `found * correction`. In a gradient query it
/// stays finite.
void move_statistic(const Tensor& running, const Tensor& found, double share, double correction);

/// Normalises by the batch's statistics, and returns y, the mean and the biased variance. Moves the
/// running statistics, if defined, towards the batch's (unbiased) ones by the share `momentum`.
Tensors batch_norm_train(const Tensor& x, const Tensor& scale, const Tensor& shift,
                         const Tensor& running_mean, const Tensor& running_variance,
                         double momentum, double epsilon);
Tensor batch_norm_infer(const Tensor& x, const Tensor& scale, const Tensor& shift,
                        const Tensor& mean, const Tensor& variance, double epsilon);
/// Normalises over the axes from `axis` on, and returns y, the mean and the biased variance. The
/// scale and the shift broadcast to `x`.
Tensors layer_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, int64_t axis,
                   double epsilon);
/// Divides by the root mean square over the last axes, which are those of the scale, whatever a
/// Cell's precision. Returns y and the inverse of that root, which has a gradient too.
Tensors rms_norm(const Tensor& x, const Tensor& scale, double epsilon);
/// Normalises each of a sample's `groups` runs of channels, then scales and shifts each channel.
/// Returns y, and the mean and the biased variance as (samples, groups).
Tensors group_norm(const Tensor& x, int64_t groups, const Tensor& scale, const Tensor& shift,
                   double epsilon);

}  // namespace sporeling
