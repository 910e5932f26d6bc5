#pragma once

#include <cmath>

#include "sporeling/devices/cpu/simd/machinery/special.h"

// The exact GELU of float32 is x P(x), where P is the standard normal distribution function. Both
// P and GELU's slope are 1 - f(-x) for positive x, so only their lower tails are computed.
namespace sporeling::cpu::math {

/// P(-distance), or with `kSlope` the slope of GELU there.
template <bool kSlope>
[[gnu::always_inline]] inline Vector<float> gelu_tail(Vector<float> distance) {
  constexpr float kRootTwo = std::numbers::sqrt2_v<float>;
  distance = at_most(distance, kErfcEnd * kRootTwo);
  Vector<float> factor = scaled_erfc(distance * (kRootTwo / 2));
  if constexpr (kSlope) factor -= distance * (kRootTwo * std::numbers::inv_sqrtpi_v<float>);
  return gaussian(distance, -0.5F) * (factor * (kGaussianUnit / 2));
}

#ifdef __AVX512F__

/// Taylor series of `gelu_tail` about 32 evenly spaced points. They take half the instructions,
/// since one instruction looks up a coefficient for every lane.
template <bool kSlope>
class GeluTable {
 public:
  static constexpr float kSpacing = 5.0F / 32;
  static constexpr float kReach = 31.49F * kSpacing;

  [[gnu::noinline]] GeluTable() {
    for (int point = 0; point < 32; ++point) {
      const double centre = point * double{kSpacing};
      std::array<double, kTerms + 1> tail = {
          std::erfc(centre / std::numbers::sqrt2) / 2,
          -std::exp(-centre * centre / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2};
      // The tail obeys f'' = -x f', and the slope is f + x f'.
      for (int k = 2; k <= kTerms; ++k) {
        tail[k] = -((centre * (k - 1) * tail[k - 1]) + ((k - 2) * tail[k - 2])) / (k * (k - 1));
      }
      for (int k = 0; k < kTerms; ++k) {
        const double slope = (k + 1) * (tail[k] + (centre * tail[k + 1]));
        terms_[k][point] = static_cast<float>(kSlope ? slope : tail[k]);
      }
    }
  }

  /// For a distance within `kReach`.
  [[gnu::always_inline]] Vector<float> at(Vector<float> distance) const {
    const Vector<float> point = (distance * (1 / kSpacing)) + kRounder<float>;
    const Vector<float> offset = distance - ((point - kRounder<float>)*kSpacing);
    const auto term = [&](int k) -> Vector<float> {
      return _mm512_permutex2var_ps(load(terms_[k].data()), bits_as<int32_t>(point),
                                    load(terms_[k].data() + 16));
    };
    Vector<float> sum = term(kTerms - 1);
#pragma GCC unroll 8
    for (int k = kTerms - 2; k >= 0; --k) sum = (sum * offset) + term(k);
    return sum;
  }

 private:
  static constexpr int kTerms = 7;
  alignas(64) std::array<std::array<float, 32>, kTerms> terms_;
};

#endif

/// P(x), or with `kSlope` the slope of GELU at x.
template <bool kSlope>
[[gnu::always_inline]] inline Vector<float> gelu_gate(Vector<float> x) {
  const Vector<float> distance = abs(x);
#ifdef __AVX512F__
  static const GeluTable<kSlope> kTable;
  Vector<float> tail = kTable.at(distance);
  if (const auto near = distance < kTable.kReach; !all(near)) [[unlikely]] {
    tail = select(near, tail, gelu_tail<kSlope>(distance));
  }
#else
  const Vector<float> tail = gelu_tail<kSlope>(distance);
#endif
  return select(x < 0.0F, tail, 1.0F - tail);
}

}  // namespace sporeling::cpu::math
