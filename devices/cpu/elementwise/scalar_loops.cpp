#include <algorithm>
#include <cmath>
#include <numbers>

#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/math.h"

// The elementwise ops that run one element at a time, and so are compiled once.
namespace sporeling::cpu {
namespace {

// The processor traps on a zero divisor, and on the lowest integer over -1.
template <std::integral T>
T truncated_quotient(T a, T b) {
  if (b == 0) return 0;
  return std::is_signed_v<T> && b == T(-1) ? -a : a / b;
}

template <std::integral T>
T truncated_remainder(T a, T b) {
  return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? 0 : a % b;
}

template <std::floating_point T>
T truncated_remainder(T a, T b) {
  return std::fmod(a, b);
}

/// Whether flooring the quotient differs from truncating it.
template <class T>
bool steps_down(T remainder, T b) {
  return remainder != 0 && (remainder > 0) != (b > 0);
}

template <class T>
T floored_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  if constexpr (std::floating_point<T>) {
    if (remainder == 0) return std::copysign(T(), b);
  }
  return steps_down(remainder, b) ? remainder + b : remainder;
}

template <std::integral T>
T floored_quotient(T a, T b) {
  return truncated_quotient(a, b) - T(steps_down(truncated_remainder(a, b), b));
}

/// Flooring the rounded `a / b` would not agree with the remainder: 1 // 0.1 is 9.
template <std::floating_point T>
T floored_quotient(T a, T b) {
  if (b == 0) return a / b;
  const T remainder = std::fmod(a, b);
  const T nearly_whole = ((a - remainder) / b) - T(steps_down(remainder, b));
  const T below = std::floor(nearly_whole);
  const T quotient = below + T(nearly_whole - below > T(0.5));
  return quotient == 0 ? std::copysign(T(), a / b) : quotient;
}

template <std::integral T>
T integer_power(T base, T exponent) {
  if (exponent < T() && base != 1 && base != T(-1)) return 0;
  T result = 1;
  for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result *= base;
    base *= base;
  }
  return result;
}

/// Beyond this, the normal distribution is flat in float64.
constexpr double kNormalEnd = 40;

double normal_cumulative(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

double gelu_slope(double x) {
  x = std::clamp(x, -kNormalEnd, kNormalEnd);
  const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return normal_cumulative(x) + (x * density);
}

}  // namespace

void add_scalar_loops() {
  const auto add = [](op::Elementwise& op, auto types, auto formula) {
    define<Cost::LibraryCall>(op, types, formula);
  };
  add(op::kFloorDiv, kNumbers, [](auto a, auto b) { return floored_quotient(a, b); });
  add(op::kFloorMod, kNumbers, [](auto a, auto b) { return floored_remainder(a, b); });
  add(op::kTruncDiv, kIntegers, [](auto a, auto b) { return truncated_quotient(a, b); });
  add(op::kTruncMod, kNumbers, [](auto a, auto b) { return truncated_remainder(a, b); });
  add(op::kPow, kIntegers, [](auto a, auto b) { return integer_power(a, b); });
  add(op::kPow, kFloat64, [](double a, double b) { return std::pow(a, b); });
  add(op::kTan, kFloat64, [](double x) { return std::tan(x); });
  add(op::kAsin, kFloats, [](auto x) { return std::asin(x); });
  add(op::kAcos, kFloats, [](auto x) { return std::acos(x); });
  add(op::kAtan, kFloats, [](auto x) { return std::atan(x); });
  add(op::kAtan2, kFloats, [](auto y, auto x) { return std::atan2(y, x); });
  add(op::kSinh, kFloats, [](auto x) { return std::sinh(x); });
  add(op::kCosh, kFloats, [](auto x) { return std::cosh(x); });
  add(op::kAsinh, kFloats, [](auto x) { return std::asinh(x); });
  add(op::kAcosh, kFloats, [](auto x) { return std::acosh(x); });
  add(op::kAtanh, kFloats, [](auto x) { return std::atanh(x); });
  add(op::kErf, kFloat64, [](double x) { return std::erf(x); });
  add(op::kErfc, kFloat64, [](double x) { return std::erfc(x); });
  add(op::kGelu, kFloat64,
      [](double x) { return std::max(x, -kNormalEnd) * normal_cumulative(x); });
  add(op::kGeluGrad, kFloat64, [](double g, double x) { return g * gelu_slope(x); });
}

}  // namespace sporeling::cpu
