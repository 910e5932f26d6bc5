#pragma once

#include "sporeling/ops/elementwise.h"

// Losses of a prediction x and a target y, element by element.
namespace sporeling {
namespace op {

/// (x, y, beta): |x - y| - beta / 2, rounded to a parabola within a positive beta of 0.
extern Elementwise kSmoothL1;
/// (x, y): the cross-entropy of sigmoid(x) and y.
extern Elementwise kLogisticLoss;
/// (x, y): the cross-entropy of x and y, with `kLeastProbability` added inside the logarithms.
extern Elementwise kBinaryCrossEntropy;
/// (g, operands...): g times the derivative by x. First order only.
extern Elementwise kSmoothL1Grad, kBinaryCrossEntropyGrad;

inline constexpr double kLeastProbability = 1e-12;

}  // namespace op

inline Tensor smooth_l1(Operand x, Operand y, Operand beta) {
  return op::kSmoothL1(std::move(x), std::move(y), std::move(beta));
}
inline Tensor logistic_loss(Operand x, Operand y) {
  return op::kLogisticLoss(std::move(x), std::move(y));
}
inline Tensor binary_cross_entropy(Operand x, Operand y) {
  return op::kBinaryCrossEntropy(std::move(x), std::move(y));
}

}  // namespace sporeling
