#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling {
namespace op {
extern Elementwise kAdd, kSub, kMul, kDiv, kFloorDiv, kTruncDiv, kFloorMod, kTruncMod, kPow,
    kMaximum, kMinimum, kNeg, kAbs, kSign, kSquare, kBitwiseAnd, kBitwiseOr, kBitwiseXor;
/// A count that is negative or past the width shifts every bit out.
extern Elementwise kShiftLeft, kShiftRight;
}  // namespace op

inline Tensor add(Operand a, Operand b) { return op::kAdd(std::move(a), std::move(b)); }
/// On booleans, exclusive or.
inline Tensor sub(Operand a, Operand b) { return op::kSub(std::move(a), std::move(b)); }
inline Tensor mul(Operand a, Operand b) { return op::kMul(std::move(a), std::move(b)); }
/// True division: integers give float32.
inline Tensor div(Operand a, Operand b) { return op::kDiv(std::move(a), std::move(b)); }
// An integer divided by zero gives 0, as does its remainder. The lowest one over -1 wraps.
inline Tensor floor_div(Operand a, Operand b) { return op::kFloorDiv(std::move(a), std::move(b)); }
inline Tensor trunc_div(Operand a, Operand b) { return op::kTruncDiv(std::move(a), std::move(b)); }
/// The remainder with the sign of `b`.
inline Tensor floor_mod(Operand a, Operand b) { return op::kFloorMod(std::move(a), std::move(b)); }
/// The remainder with the sign of `a`.
inline Tensor trunc_mod(Operand a, Operand b) { return op::kTruncMod(std::move(a), std::move(b)); }
/// An integer to a negative power truncates: it is 0 unless the base is 1 or -1.
Tensor pow(Operand base, Operand exponent);
/// NaN if either is. A tie splits the gradient.
inline Tensor maximum(Operand a, Operand b) { return op::kMaximum(std::move(a), std::move(b)); }
inline Tensor minimum(Operand a, Operand b) { return op::kMinimum(std::move(a), std::move(b)); }
inline Tensor neg(Tensor x) { return op::kNeg(std::move(x)); }
inline Tensor abs(Tensor x) { return op::kAbs(std::move(x)); }
/// 0 for NaN.
inline Tensor sign(Tensor x) { return op::kSign(std::move(x)); }
inline Tensor square(Tensor x) { return op::kSquare(std::move(x)); }
inline Tensor shift_left(Operand x, Operand count) {
  return op::kShiftLeft(std::move(x), std::move(count));
}
inline Tensor shift_right(Operand x, Operand count) {
  return op::kShiftRight(std::move(x), std::move(count));
}
inline Tensor bitwise_and(Operand a, Operand b) {
  return op::kBitwiseAnd(std::move(a), std::move(b));
}
inline Tensor bitwise_or(Operand a, Operand b) {
  return op::kBitwiseOr(std::move(a), std::move(b));
}
inline Tensor bitwise_xor(Operand a, Operand b) {
  return op::kBitwiseXor(std::move(a), std::move(b));
}

namespace detail {
/// `total += x`, unrecorded. They do not overlap, and `x` broadcasts to `total`.
inline void add_into(const Tensor& total, const Tensor& x) {
  op::kAdd.run_into(total, std::array{total, x});
}
}  // namespace detail

inline Tensor operator+(Operand a, Operand b) { return add(std::move(a), std::move(b)); }
inline Tensor operator-(Operand a, Operand b) { return sub(std::move(a), std::move(b)); }
inline Tensor operator*(Operand a, Operand b) { return mul(std::move(a), std::move(b)); }
inline Tensor operator/(Operand a, Operand b) { return div(std::move(a), std::move(b)); }
inline Tensor operator-(Tensor x) { return neg(std::move(x)); }

}  // namespace sporeling
