#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling {
namespace op {
extern Elementwise kRelu, kLeakyRelu, kClamp, kElu, kSigmoid, kTanh, kSoftplus, kSilu, kGelu,
    kGeluTanh, kHardSwish;

// Gradients in one pass, from the arriving gradient g and the input x or the output y.
extern Elementwise kReluGrad;       // (g, y): 0 where y <= 0, else g
extern Elementwise kLeakyReluGrad;  // (g, x, slope): g where x > 0, else g * slope
extern Elementwise kClampGrad;      // (g, x, low, high): g where low <= x <= high, else 0
extern Elementwise kSigmoidGrad;    // (g, y): g * y * (1 - y)
extern Elementwise kTanhGrad;       // (g, y): g * (1 - y * y)
// (g, x): g times the derivative at x. First order only.
extern Elementwise kSiluGrad, kGeluGrad, kGeluTanhGrad, kHardSwishGrad;
}  // namespace op

// NaN goes through every activation.
inline Tensor relu(Tensor x) { return op::kRelu(std::move(x)); }
inline Tensor leaky_relu(Operand x, Operand slope) {
  return op::kLeakyRelu(std::move(x), std::move(slope));
}
/// `minimum(maximum(x, low), high)`, with the gradient passing at both bounds.
inline Tensor clamp(Operand x, Operand low, Operand high) {
  return op::kClamp(std::move(x), std::move(low), std::move(high));
}
inline Tensor elu(Operand x, Operand alpha) { return op::kElu(std::move(x), std::move(alpha)); }
inline Tensor sigmoid(Tensor x) { return op::kSigmoid(std::move(x)); }
inline Tensor tanh(Tensor x) { return op::kTanh(std::move(x)); }
inline Tensor softplus(Tensor x) { return op::kSoftplus(std::move(x)); }
inline Tensor silu(Tensor x) { return op::kSilu(std::move(x)); }
/// The exact form, with erf.
inline Tensor gelu(Tensor x) { return op::kGelu(std::move(x)); }
inline Tensor gelu_tanh(Tensor x) { return op::kGeluTanh(std::move(x)); }
inline Tensor hard_swish(Tensor x) { return op::kHardSwish(std::move(x)); }

}  // namespace sporeling
