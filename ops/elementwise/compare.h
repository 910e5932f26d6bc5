#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling {
namespace op {
extern Elementwise kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kLogicalAnd,
    kLogicalOr, kLogicalXor, kLogicalNot, kWhere, kMaskedScale;
}  // namespace op

inline Tensor equal(Operand a, Operand b) { return op::kEqual(std::move(a), std::move(b)); }
inline Tensor not_equal(Operand a, Operand b) { return op::kNotEqual(std::move(a), std::move(b)); }
inline Tensor less(Operand a, Operand b) { return op::kLess(std::move(a), std::move(b)); }
inline Tensor less_equal(Operand a, Operand b) {
  return op::kLessEqual(std::move(a), std::move(b));
}
inline Tensor greater(Operand a, Operand b) { return op::kGreater(std::move(a), std::move(b)); }
inline Tensor greater_equal(Operand a, Operand b) {
  return op::kGreaterEqual(std::move(a), std::move(b));
}
inline Tensor logical_and(Operand a, Operand b) {
  return op::kLogicalAnd(std::move(a), std::move(b));
}
inline Tensor logical_or(Operand a, Operand b) {
  return op::kLogicalOr(std::move(a), std::move(b));
}
inline Tensor logical_xor(Operand a, Operand b) {
  return op::kLogicalXor(std::move(a), std::move(b));
}
inline Tensor logical_not(Tensor x) { return op::kLogicalNot(std::move(x)); }
inline Tensor where(Operand mask, Operand a, Operand b) {
  return op::kWhere(std::move(mask), std::move(a), std::move(b));
}
/// `x * scale` where `mask` holds, and 0 elsewhere.
inline Tensor masked_scale(Operand mask, Operand x, Operand scale) {
  return op::kMaskedScale(std::move(mask), std::move(x), std::move(scale));
}

inline Tensor operator==(Operand a, Operand b) { return equal(std::move(a), std::move(b)); }
inline Tensor operator!=(Operand a, Operand b) { return not_equal(std::move(a), std::move(b)); }
inline Tensor operator<(Operand a, Operand b) { return less(std::move(a), std::move(b)); }
inline Tensor operator<=(Operand a, Operand b) { return less_equal(std::move(a), std::move(b)); }
inline Tensor operator>(Operand a, Operand b) { return greater(std::move(a), std::move(b)); }
inline Tensor operator>=(Operand a, Operand b) { return greater_equal(std::move(a), std::move(b)); }

}  // namespace sporeling
