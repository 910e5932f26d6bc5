#pragma once

#include <cmath>

#include "sporeling/devices/cpu/simd/elementwise/on_vectors.h"
#include "sporeling/devices/cpu/simd/machinery/math.h"

// The power of float64, within 0.6 of a unit in the last place, so that exact powers are exact. An
// exponential magnifies the error of its argument, so the logarithm is carried in two doubles.
namespace sporeling::cpu::precise {

inline constexpr bool kHasFma = kCompiledIsa != Isa::Baseline;

/// A rounded result, and what the rounding lost.
struct Split {
  Doubles high;
  Doubles low;
};

/// For an `a` that is 0, or else at least as large as `b`.
inline Split sum(Doubles a, Doubles b) {
  const Doubles high = a + b;
  return {high, (a - high) + b};
}

inline Split product(Doubles a, Doubles b) {
  const Doubles high = a * b;
  return {high, fms(a, b, high)};
}

/// For a positive normal `x`, as 2 atanh(s) = 2 s + 2/3 s^3 + ...
inline Split log(Doubles x) {
  using Format = math::Format<double>;
  static constexpr auto kSeries = math::atanh_series<double, 10>(5);
  constexpr double kTwoThirds = 2.0 / 3;
  constexpr double kTwoThirdsLow = 0x1p-53 / 3;
  const math::Logarithm<double> parts(x);
  const Doubles f = parts.fraction;
  const Split below = sum(2.0, f);
  const Doubles inverse = 1.0 / below.high;
  const Doubles s = f * inverse;
  const Doubles s_low = (fnma(s, below.high, f) - (s * below.low)) * inverse;
  const Split square = product(s, s);
  const Split cube = product(square.high, s);
  const Split second = product(cube.high, kTwoThirds);
  const Doubles rest =
      (cube.high * ((square.high * math::polynomial(square.high, kSeries)) + kTwoThirdsLow)) +
      ((cube.low + (square.low * s)) * kTwoThirds) + second.low +
      (2.0 * s_low * ((square.high * (square.high + 1.0)) + 1.0));
  const Split head = sum(parts.exponent * Format::kLn2High, s + s);
  const Split more = sum(head.high, second.high);
  return sum(more.high, head.low + more.low + rest + (parts.exponent * Format::kLn2Low));
}

/// For a result that is a normal number.
inline Doubles exp(Split x) {
  using Format = math::Format<double>;
  static constexpr auto kSeries = math::taylor_series<double, 12>(3, 1, 1);
  const Doubles n = math::nearest_integer(x.high * std::numbers::log2e);
  const Split r = sum(x.high - (n * Format::kLn2High), x.low - (n * Format::kLn2Low));
  const Split half_square = product(r.high, r.high * 0.5);
  const Split linear = sum(1.0, r.high);
  const Split square = sum(linear.high, half_square.high);
  const Doubles rest = (r.high * r.high * r.high * math::polynomial(r.high, kSeries)) +
                       (linear.low + square.low + half_square.low + (r.low * square.high));
  return (square.high + rest) * math::power_of_two(n);
}

/// Special values and extreme results are the C library's, as is everything without `kHasFma`.
inline Doubles power(Doubles x, Doubles y) {
  Doubles result = x;
  uint64_t done = 0;
  if constexpr (kHasFma) {
    const Split logarithm = precise::log(abs(x));
    const Split head = product(y, logarithm.high);
    const Doubles size = precise::exp({head.high, head.low + (y * logarithm.low)});
    result = select(trunc(y * 0.5) * 2.0 == y, size, copysign(size, x));
    done = ((abs(x) >= std::numeric_limits<double>::min()) &
            (abs(x) < math::kInfinity<double>)&(abs(head.high) < 100.0) &
            ((x > 0.0) | (trunc(y) == y)))
               .mask();
  }
  for (uint64_t rest = ~done & ((1U << kLanes<double>)-1); rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    result.data[lane] = std::pow(x.data[lane], y.data[lane]);
  }
  return result;
}

}  // namespace sporeling::cpu::precise
