#pragma once

#include "sporeling/ops/elementwise.h"

// Short formulas that take one pass on the CPU. Other devices and formats get their compositions.
namespace sporeling {
namespace op {

extern Elementwise kAddcmul;     // (x, a, b, scale): x + a * b * scale
extern Elementwise kAddcdiv;     // (x, a, b, scale): x + a / b * scale
extern Elementwise kLerp;        // (a, b, weight): a + weight * (b - a)
extern Elementwise kThreshold;   // (x, bound, value): value where x <= bound, else x
extern Elementwise kHardShrink;  // (x, bound): 0 where |x| <= bound, else x
extern Elementwise kSoftShrink;  // (x, bound): x moved towards 0 by at most the bound
extern Elementwise kNanToNum;    // (x, for NaN, for infinity, for minus infinity)
/// (x, a, b): a * softplus(-x) + b * softplus(x), where a weight of 0 silences an infinity.
extern Elementwise kWeightedLogisticLoss;
extern Elementwise kFrac, kHardSigmoid, kSoftsign, kCopySign, kHypot, kLogAddExp, kLogAddExp2;
/// These are exact at whole powers.
extern Elementwise kExp2, kLog2, kLog10;

}  // namespace op

inline Tensor addcmul(Operand x, Operand a, Operand b, Operand scale) {
  return op::kAddcmul(std::move(x), std::move(a), std::move(b), std::move(scale));
}
inline Tensor addcdiv(Operand x, Operand a, Operand b, Operand scale) {
  return op::kAddcdiv(std::move(x), std::move(a), std::move(b), std::move(scale));
}
inline Tensor lerp(Operand a, Operand b, Operand weight) {
  return op::kLerp(std::move(a), std::move(b), std::move(weight));
}
inline Tensor threshold(Operand x, Operand bound, Operand value) {
  return op::kThreshold(std::move(x), std::move(bound), std::move(value));
}
inline Tensor hard_shrink(Operand x, Operand bound) {
  return op::kHardShrink(std::move(x), std::move(bound));
}
inline Tensor soft_shrink(Operand x, Operand bound) {
  return op::kSoftShrink(std::move(x), std::move(bound));
}
inline Tensor nan_to_num(Operand x, Operand nan, Operand posinf, Operand neginf) {
  return op::kNanToNum(std::move(x), std::move(nan), std::move(posinf), std::move(neginf));
}
inline Tensor weighted_logistic_loss(Operand x, Operand a, Operand b) {
  return op::kWeightedLogisticLoss(std::move(x), std::move(a), std::move(b));
}
/// `x - trunc(x)`.
inline Tensor frac(Tensor x) { return op::kFrac(std::move(x)); }
/// `clamp(x / 6 + 0.5, 0, 1)`.
inline Tensor hard_sigmoid(Tensor x) { return op::kHardSigmoid(std::move(x)); }
/// `x / (1 + |x|)`.
inline Tensor softsign(Tensor x) { return op::kSoftsign(std::move(x)); }
inline Tensor copy_sign(Operand size, Operand sign) {
  return op::kCopySign(std::move(size), std::move(sign));
}
inline Tensor hypot(Operand a, Operand b) { return op::kHypot(std::move(a), std::move(b)); }
/// `log(exp(a) + exp(b))`, without overflow.
inline Tensor log_add_exp(Operand a, Operand b) {
  return op::kLogAddExp(std::move(a), std::move(b));
}
/// The same in base 2.
inline Tensor log_add_exp2(Operand a, Operand b) {
  return op::kLogAddExp2(std::move(a), std::move(b));
}
inline Tensor exp2(Tensor x) { return op::kExp2(std::move(x)); }
inline Tensor log2(Tensor x) { return op::kLog2(std::move(x)); }
inline Tensor log10(Tensor x) { return op::kLog10(std::move(x)); }

}  // namespace sporeling
