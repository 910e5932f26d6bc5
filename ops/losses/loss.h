#pragma once

#include "sporeling/ops/elementwise.h"

// Losses of a prediction x and a target y, element by element.
namespace sporeling::op {

/// (x, y, beta): |x - y| - beta / 2, rounded to a parabola within a positive beta of 0.
extern Elementwise kSmoothL1;
/// (x, y): the cross-entropy of sigmoid(x) and y.
extern Elementwise kLogisticLoss;
/// (x, y): the cross-entropy of x and y, with `kLeastProbability` added inside the logarithms.
extern Elementwise kBinaryCrossEntropy;
/// (g, operands...): g times the derivative by x. First order only.
extern Elementwise kSmoothL1Grad, kBinaryCrossEntropyGrad;

inline constexpr double kLeastProbability = 1e-12;

}  // namespace sporeling::op
