#pragma once

#include "sporeling/ops/elementwise.h"

// `BatchNormTrain` in two halves, of which the second can join a chain.
namespace sporeling::op {

/// (x, scale, shift) -> mean, variance, and the three operands of `kNormalize`, which broadcast
/// against `x`.
struct BatchStatistics {
  static constexpr std::string_view kName = "BatchStatistics";
  static constexpr bool kConstantResult = true;
  static constexpr size_t kAutocastInputs = 0;
  double epsilon;
  static TensorSpecs infer(TensorSpan inputs);
};

extern Elementwise kNormalize;  // (x, center, slope, offset): (x - center) * slope + offset

}  // namespace sporeling::op
