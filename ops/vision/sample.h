#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

struct Interpolation {
  /// Reads the element at or before each position, and does not blend.
  bool nearest;
  /// A bit for each axis along which the blend is differentiated.
  int64_t slopes = 0;
  void visit(Visitor& v) const { v("nearest", nearest)("slopes", slopes); }
};

/// (images, positions...) -> [batch, channel, point], in the widened dtype that the positions have.
/// The images have one to
/// three axes after their channels, and each axis has positions of the shape [batch, point].
struct Sample : Interpolation {
  static constexpr std::string_view kName = "Sample";
  static constexpr size_t kAutocastInputs = 0;
  static constexpr Reads kReads = {inputs_from(1), inputs_from(0), inputs_from(0)};
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
  Tensors compose(TensorSpan inputs) const;
};

/// (samples, positions...) -> images of `shape`. It is the transpose of Sample.
struct SpreadSamples : Interpolation {
  static constexpr std::string_view kName = "SpreadSamples";
  static constexpr size_t kAutocastInputs = 0;
  static constexpr Reads kReads = Sample::kReads;
  Shape shape;
  void visit(Visitor& v) const { v("nearest", nearest)("slopes", slopes)("shape", shape); }
  TensorSpecs infer(TensorSpan inputs) const { return {{shape, inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
};

}  // namespace op

/// Reads images between their elements, linearly or at the `nearest` below, as `op::Sample` says.
/// Positions count elements, there are zeros around the images, and a NaN reads NaN.
Tensor sample(const Tensor& images, TensorSpan positions, bool nearest = false);

}  // namespace sporeling
