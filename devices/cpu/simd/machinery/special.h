#pragma once

#include "sporeling/devices/cpu/simd/machinery/math.h"

// The error function, its relatives and sines, to the precision of float32 unless stated. The
// tables are minimax fits of the relative error.
namespace sporeling::cpu::math {

/// `gaussian` is 1 / kGaussianUnit times too large, so that it needs no care for subnormals.
inline constexpr int kGaussianShift = 64;
inline constexpr float kGaussianUnit = 0x1p-64F;

/// e^(factor x^2), where `factor` is -1 or -1/2. Rounding the square would cost up to 7 bits.
[[gnu::always_inline]] inline Vector<float> gaussian(Vector<float> x, float factor) {
  constexpr float kBiasedRounder = kRounder<float> + kBias<float> + kGaussianShift;
  const Vector<float> rounded = (x * x * (factor * std::numbers::log2e_v<float>)) + kBiasedRounder;
  const Vector<float> n = rounded - kBiasedRounder;
#ifdef __FMA__
  const Vector<float> r = fma(x * factor, x, n * -Format<float>::kLn2High);
#else
  const Vector<float> high = bits_as<float>(bits_as<uint32_t>(x) & 0xfffff000U);
  const Vector<float> r =
      (high * high * factor) - (n * Format<float>::kLn2High) + ((x - high) * (x + high) * factor);
#endif
  const Vector<float> power = bits_as<float>(bits_as<uint32_t>(rounded) << kFractionBits<float>);
  return (power * expm1_near_zero(r - (n * Format<float>::kLn2Low))) + power;
}

/// From here on, erfc is 0.
inline constexpr float kErfcEnd = 10.2F;

/// e^(z^2) erfc(z), for z in [0, kErfcEnd].
[[gnu::always_inline]] inline Vector<float> scaled_erfc(Vector<float> z) {
  static constexpr std::array kAbove = {1.0F, 1.23727906F, 0.730314434F, 0.228561014F,
                                        0.0326403379F};
  static constexpr std::array kBelow = {1.0F,        2.36565852F, 2.39966655F,
                                        1.32294178F, 0.40514037F, 0.0578527898F};
  return horner(z, kAbove) / horner(z, kBelow);
}

[[gnu::always_inline]] inline Vector<float> erfc(Vector<float> x) {
  const Vector<float> z = at_most(abs(x), kErfcEnd);
  const Vector<float> tail = gaussian(z, -1) * scaled_erfc(z) * kGaussianUnit;
  return select(x < 0.0F, 2.0F - tail, tail);
}

[[gnu::always_inline]] inline Vector<float> erf(Vector<float> x) {
  static constexpr std::array kFit = {0.128379167F,   -0.376126258F,  0.112835852F,
                                      -0.0268538123F, 0.00518832795F, -0.000801019368F,
                                      7.85385541e-05F};
  const Vector<float> z = at_most(abs(x), 4);
  const Vector<float> far = 1.0F - (gaussian(z, -1) * scaled_erfc(z) * kGaussianUnit);
  return copysign(select(z < 1.0F, z + (z * polynomial(z * z, kFit)), far), x);
}

/// erfinv(x) / x, from w = -log(1 - x^2) in [0, 710]. Callers can often get w without cancellation.
[[gnu::always_inline]] inline Vector<double> erfinv_ratio(Vector<double> w) {
  static constexpr std::array kCentre = {1.62354200982,      0.241630393914,    -0.00573816346914,
                                         -0.000836156780851, 0.000195099444998, -1.27340959623e-05,
                                         -1.76672938591e-06, 4.55425885998e-07, -1.95243241054e-08,
                                         -6.30454957684e-09, 6.79529571501e-10, 3.53337914483e-11};
  static constexpr std::array kTail = {0.95994596841,  -0.19818623189,  0.0805783684601,
                                       0.564552843909, -0.549169873015, 6.12577046027,
                                       33.9691820425,  45.4950961814,   -680.549172461,
                                       -2065.52874164, 4525.45172138,   20441.394407};
  const Vector<double> centre = polynomial(w - 3.0, kCentre);
  if (none(w > 6.0)) return centre;
  const Vector<double> root = sqrt(w);
  return select(w > 6.0, root * polynomial((1.0 / root) - 0.25, kTail), centre);
}

[[gnu::always_inline]] inline Vector<double> erfinv(Vector<double> x) {
  return x * erfinv_ratio(-math::log((1.0 - x) * (1.0 + x)));
}

/// For |x| up to pi / 2.
template <class T, size_t kTerms = 7>
[[gnu::always_inline]] inline Vector<T> sin_near_zero(Vector<T> x) {
  static constexpr auto kSeries = taylor_series<T, kTerms>(1, 2, -1);
  return x * polynomial(x * x, kSeries);
}

inline constexpr double kSineReach = 1e6;

/// sin(x + phase pi), for |x| below `kSineReach` and a phase of 0 or 1/2.
[[gnu::always_inline]] inline Vector<double> shifted_sin(Vector<double> x, double phase) {
  constexpr double kPiHigh = 0x1.921fb544p+1;
  constexpr double kPiLow = 0x1.0b4611a626331p-33;
  const Vector<double> rounded = (x * std::numbers::inv_pi) + phase + kRounder<double>;
  const Vector<double> half_turns = rounded - kRounder<double> - phase;
  const Vector<double> r = x - (half_turns * kPiHigh) - (half_turns * kPiLow);
  return sin_near_zero(r) ^ bits_as<double>(bits_as<uint64_t>(rounded) << 63);
}

/// sin(x + quarters pi / 2) to the precision of float64, for |x| below `kSineReach`.
[[gnu::always_inline]] inline Vector<double> precise_sin(Vector<double> x, int quarters) {
  // pi / 2 in three parts, the first two so short that their multiples are exact.
  constexpr std::array kQuarter = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
  static constexpr auto kSine = taylor_series<double, 8>(3, 2, -1);
  static constexpr auto kCosine = taylor_series<double, 7>(4, 2, -1);
  const Vector<double> n = nearest_integer(x * (2 * std::numbers::inv_pi));
  // The remainder is r + rest, where `rest` is what rounding r has lost.
  const Vector<double> coarse = x - (n * kQuarter[0]);
  const Vector<double> finer = coarse - (n * kQuarter[1]);
  const Vector<double> lost = (coarse - finer) - (n * kQuarter[1]) - (n * kQuarter[2]);
  const Vector<double> r = finer + lost;
  const Vector<double> rest = (finer - r) + lost;

  const Vector<double> square = r * r;
  const Vector<double> parabola = 1.0 - (square * 0.5);
  const Vector<double> sine = r + ((rest * parabola) - (r * square * polynomial(square, kSine)));
  const Vector<double> beyond = (square * square * polynomial(square, kCosine)) - (r * rest);
  const Vector<double> cosine = parabola + (((1.0 - parabola) - (square * 0.5)) + beyond);
  const Vector<uint64_t> quadrant = bits_as<uint64_t>(n + (kRounder<double> + quarters));
  const auto is_odd = xsimd::batch_bool_cast<double>((quadrant & uint64_t{1}) == uint64_t{1});
  return select(is_odd, cosine, select(x == 0.0, x, sine)) ^ bits_as<double>(quadrant >> 1 << 63);
}

}  // namespace sporeling::cpu::math
