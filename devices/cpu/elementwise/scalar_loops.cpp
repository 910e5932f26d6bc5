#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/fused.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/special.h"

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

/// Whether flooring the quotient differs from truncating it.
template <class T>
bool steps_down(T remainder, T b) {
  return remainder != 0 && (remainder > 0) != (b > 0);
}

template <class T>
T floored_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  return steps_down(remainder, b) ? remainder + b : remainder;
}

template <std::integral T>
T floored_quotient(T a, T b) {
  return truncated_quotient(a, b) - T(steps_down(truncated_remainder(a, b), b));
}

template <std::integral T>
T common_divisor(T a, T b) {
  const auto size = [](T x) { return static_cast<std::make_unsigned_t<T>>(x < T() ? -x : x); };
  return static_cast<T>(std::gcd(size(a), size(b)));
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
  add(op::kFloorDiv, kIntegers, [](auto a, auto b) { return floored_quotient(a, b); });
  add(op::kFloorMod, kIntegers, [](auto a, auto b) { return floored_remainder(a, b); });
  add(op::kTruncDiv, kIntegers, [](auto a, auto b) { return truncated_quotient(a, b); });
  add(op::kTruncMod, kIntegers, [](auto a, auto b) { return truncated_remainder(a, b); });
  add(op::kPow, kIntegers, [](auto a, auto b) { return integer_power(a, b); });
  add(op::kTan, kFloat64, [](double x) { return std::tan(x); });
  add(op::kGcd, kIntegers, [](auto a, auto b) { return common_divisor(a, b); });
  add(op::kHypot, kFloat64, [](double a, double b) { return std::hypot(a, b); });
  add(op::kLog2, kFloat64, [](double x) { return std::log2(x); });
  add(op::kLog10, kFloat64, [](double x) { return std::log10(x); });
  add(op::kErf, kFloat64, [](double x) { return std::erf(x); });
  add(op::kErfc, kFloat64, [](double x) { return std::erfc(x); });
  add(op::kGelu, kFloat64,
      [](double x) { return std::max(x, -kNormalEnd) * normal_cumulative(x); });
  add(op::kGeluGrad, kFloat64, [](double g, double x) { return g * gelu_slope(x); });
}

}  // namespace sporeling::cpu
