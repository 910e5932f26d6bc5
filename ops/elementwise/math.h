#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling {
namespace op {
extern Elementwise kReciprocal, kSqrt, kRsqrt, kExp, kExpm1, kLog, kLog1p, kSin, kCos, kTan, kAsin,
    kAcos, kAtan, kAtan2, kSinh, kCosh, kAsinh, kAcosh, kAtanh, kErf, kErfc, kErfinv, kFloor, kCeil,
    kTrunc, kRound;
}  // namespace op

inline Tensor reciprocal(Tensor x) { return op::kReciprocal(std::move(x)); }
inline Tensor sqrt(Tensor x) { return op::kSqrt(std::move(x)); }
inline Tensor rsqrt(Tensor x) { return op::kRsqrt(std::move(x)); }
inline Tensor exp(Tensor x) { return op::kExp(std::move(x)); }
inline Tensor expm1(Tensor x) { return op::kExpm1(std::move(x)); }
inline Tensor log(Tensor x) { return op::kLog(std::move(x)); }
inline Tensor log1p(Tensor x) { return op::kLog1p(std::move(x)); }
inline Tensor sin(Tensor x) { return op::kSin(std::move(x)); }
inline Tensor cos(Tensor x) { return op::kCos(std::move(x)); }
inline Tensor tan(Tensor x) { return op::kTan(std::move(x)); }
inline Tensor asin(Tensor x) { return op::kAsin(std::move(x)); }
inline Tensor acos(Tensor x) { return op::kAcos(std::move(x)); }
inline Tensor atan(Tensor x) { return op::kAtan(std::move(x)); }
inline Tensor atan2(Operand y, Operand x) { return op::kAtan2(std::move(y), std::move(x)); }
inline Tensor sinh(Tensor x) { return op::kSinh(std::move(x)); }
inline Tensor cosh(Tensor x) { return op::kCosh(std::move(x)); }
inline Tensor asinh(Tensor x) { return op::kAsinh(std::move(x)); }
inline Tensor acosh(Tensor x) { return op::kAcosh(std::move(x)); }
inline Tensor atanh(Tensor x) { return op::kAtanh(std::move(x)); }
inline Tensor erf(Tensor x) { return op::kErf(std::move(x)); }
inline Tensor erfc(Tensor x) { return op::kErfc(std::move(x)); }
inline Tensor erfinv(Tensor x) { return op::kErfinv(std::move(x)); }
// These four leave integers as they are.
inline Tensor floor(Tensor x) { return op::kFloor(std::move(x)); }
inline Tensor ceil(Tensor x) { return op::kCeil(std::move(x)); }
inline Tensor trunc(Tensor x) { return op::kTrunc(std::move(x)); }
/// Halves go to the even neighbour.
inline Tensor round(Tensor x) { return op::kRound(std::move(x)); }

}  // namespace sporeling
