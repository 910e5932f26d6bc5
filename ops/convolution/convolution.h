#pragma once

#include "sporeling/ops/op.h"
#include "sporeling/ops/window.h"

namespace sporeling {
namespace op {

/// What the three convolution ops share. They take floats of one dtype with one to three spatial
/// axes, and each one's gradient is made of the other two. An input may be empty while the result
/// is not.
struct Convolution {
  static constexpr Reads kReads = {kIn1, kIn0, 0};
  Window window;
  int64_t groups;
  void visit(Visitor& v) const { window.visit(v)("groups", groups); }
};

/// (x, weight[, bias]), with the weight shaped (out, in / groups, window...).
struct Conv : Convolution {
  static constexpr std::string_view kName = "Conv";
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
};

/// (gradient of the output, weight). This is also the transposed convolution.
struct ConvInputGrad : Convolution {
  static constexpr std::string_view kName = "ConvInputGrad";
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
};

/// (x, gradient of the output).
struct ConvWeightGrad : Convolution {
  static constexpr std::string_view kName = "ConvWeightGrad";
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
};

}  // namespace op

/// `bias` may be undefined.
Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                   const Sliding& sliding = {}, int64_t groups = 1);
/// The weight is shaped (in, out / groups, window...). `output_padding` is below the stride.
Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                      const Sliding& sliding = {}, int64_t groups = 1,
                      const Dims& output_padding = {0});
Tensor conv_input_grad(const Tensor& gradient, const Tensor& weight, const Shape& input_shape,
                       const Sliding& sliding, int64_t groups);
Tensor conv_weight_grad(const Tensor& x, const Tensor& gradient, const Shape& weight_shape,
                        const Sliding& sliding, int64_t groups);

}  // namespace sporeling
