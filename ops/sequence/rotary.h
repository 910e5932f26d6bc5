#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (x, cos, sin), of one floating dtype and one even last size. The other two broadcast to `x`.
struct Rotary {
  static constexpr std::string_view kName = "Rotary";
  static constexpr Reads kReads = {kIn1 | kIn2, kIn0, kIn0};
  static constexpr size_t kAutocastInputs = 0;
  bool interleaved;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
};

}  // namespace op

/// `x * cos + turned(x) * sin`, where `turned` makes (-b, a) of each pair (a, b) on the last axis.
/// A pair is two neighbours if `interleaved`, and otherwise half of the axis apart.
Tensor rotary(const Tensor& x, const Tensor& cos, const Tensor& sin, bool interleaved = false);

}  // namespace sporeling
