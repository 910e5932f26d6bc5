#pragma once

#include <limits>
#include <numbers>

#include "sporeling/devices/cpu/simd/machinery/vector.h"

// Exponentials and logarithms of Vector<float> and Vector<double>, within two units in the last
// place and right at every special value. Call them as `math::exp(x)`.
//
// They are always inlined and leave fused multiply-adds to the compiler, so a file built without
// contraction gets the same bits on every instruction set.
namespace sporeling::cpu::math {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Word = uint32_t;
  /// ln 2 in two parts, the first so short that its product with any exponent is exact.
  static constexpr float kLn2High = 0x1.62e4p-1F;
  static constexpr float kLn2Low = 0x1.7f7d1cp-20F;
  /// `exp` is 0 below the first and infinite above the second.
  static constexpr float kExpLowest = -104;
  static constexpr float kExpHighest = 89;
  static constexpr size_t kExpTerms = 6;
  static constexpr size_t kLogTerms = 4;
};

template <>
struct Format<double> {
  using Word = uint64_t;
  static constexpr double kLn2High = 0x1.62e42feep-1;
  static constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  static constexpr double kExpLowest = -746;
  static constexpr double kExpHighest = 710;
  static constexpr size_t kExpTerms = 12;
  static constexpr size_t kLogTerms = 10;
};

template <class T>
inline constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
template <class T>
inline constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

/// Adding this to a small number rounds it to an integer, and leaves that in the low bits.
template <class T>
inline constexpr T kRounder = static_cast<T>(uint64_t{3} << (kFractionBits<T> - 1));

/// 1 / first!, sign / (first + step)!, sign^2 / (first + 2 step)!, and so on.
template <class T, size_t kTerms>
constexpr std::array<T, kTerms> taylor_series(int first, int step, int sign) {
  std::array<T, kTerms> terms{};
  double term = 1;
  for (int i = 0, factor = 1; i < static_cast<int>(kTerms); ++i, term *= sign) {
    while (factor <= first + (i * step)) term /= factor++;
    terms[i] = static_cast<T>(term);
  }
  return terms;
}

/// The coefficients start with the constant one. A long polynomial is summed as two chains, of its
/// even and its odd terms, since one chain would leave the multipliers waiting.
template <class T, size_t kTerms>
[[gnu::always_inline]] inline Vector<T> polynomial(Vector<T> x,
                                                   const std::array<T, kTerms>& coefficients) {
  static_assert(kTerms >= 3);
  const Vector<T> square = x * x;
  std::array<Vector<T>, 2> chains = {coefficients[kTerms - 1], coefficients[kTerms - 2]};
#pragma GCC unroll 32
  for (size_t i = 2; i + 1 < kTerms; ++i) {
    chains[i % 2] = (chains[i % 2].data * square.data) + coefficients[kTerms - 1 - i];
  }
  // The constant comes last, so that it is rounded only once.
  return (((chains[(kTerms + 1) % 2] * x) + chains[kTerms % 2]) * x) + coefficients[0];
}

/// As `polynomial`, in one chain and one instruction fewer. For formulas that have other chains.
template <class T, size_t kTerms>
[[gnu::always_inline]] inline Vector<T> horner(Vector<T> x,
                                               const std::array<T, kTerms>& coefficients) {
  Vector<T> sum = coefficients.back();
#pragma GCC unroll 32
  for (size_t i = kTerms - 1; i-- > 0;) sum = (sum.data * x.data) + coefficients[i];
  return sum;
}

// Both keep NaN. x86 has just these instructions, but GCC compares and blends instead.
template <class T>
[[gnu::always_inline]] inline Vector<T> at_most(Vector<T> x, std::type_identity_t<T> bound) {
  const auto bounds = Vector<T>(bound).data;
#ifdef __AVX2__
  if constexpr (std::same_as<T, float>) {
    asm("vminps %1, %2, %0" : "=v"(x.data) : "v"(x.data), "v"(bounds));
    return x;
  }
#endif
  return bounds < x.data ? bounds : x.data;
}
template <class T>
[[gnu::always_inline]] inline Vector<T> at_least(Vector<T> x, std::type_identity_t<T> bound) {
  const auto bounds = Vector<T>(bound).data;
#ifdef __AVX2__
  if constexpr (std::same_as<T, float>) {
    asm("vmaxps %1, %2, %0" : "=v"(x.data) : "v"(x.data), "v"(bounds));
    return x;
  }
#endif
  return bounds > x.data ? bounds : x.data;
}

/// For `x` well below `kRounder`.
template <class T>
[[gnu::always_inline]] inline Vector<T> nearest_integer(Vector<T> x) {
  return (x + kRounder<T>)-kRounder<T>;
}

/// 2^n, for an integer `n` that gives a normal number.
template <class T>
[[gnu::always_inline]] inline Vector<T> power_of_two(Vector<T> n) {
  using Word = Format<T>::Word;
  return bits_as<T>(bits_as<Word>(n + (kRounder<T> + kBias<T>)) << kFractionBits<T>);
}

/// x 2^n, which may overflow or be subnormal.
template <class T>
[[gnu::always_inline]] inline Vector<T> scale(Vector<T> x, Vector<T> n) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_scalef_ps(x, n);
  } else {
    return _mm512_scalef_pd(x, n);
  }
#else
  const Vector<T> half = nearest_integer(n * T{0.5});
  return x * power_of_two(half) * power_of_two(n - half);
#endif
}

/// e^r - 1, for |r| up to ln 2 / 2.
template <class T>
[[gnu::always_inline]] inline Vector<T> expm1_near_zero(Vector<T> r) {
  static constexpr auto kSeries = taylor_series<T, Format<T>::kExpTerms>(2, 1, 1);
  return (r * r * polynomial(r, kSeries)) + r;
}

/// e^x as 2^exponent (1 + fraction).
template <class T>
struct Exponential {
  [[gnu::always_inline]] explicit Exponential(Vector<T> x)
      : exponent(nearest_integer(x * std::numbers::log2e_v<T>)),
        fraction(expm1_near_zero(x - (exponent * Format<T>::kLn2High) -
                                 (exponent * Format<T>::kLn2Low))) {}

  Vector<T> exponent;
  Vector<T> fraction;
};

template <class T>
[[gnu::always_inline]] inline Vector<T> exp(Vector<T> x) {
  // Underflow is slow on some processors, and masked scores would all go through it.
  const auto vanishes = x < Format<T>::kExpLowest;
  const Vector<T> zero(0);
  const Exponential<T> e(select(vanishes, zero, at_most(x, Format<T>::kExpHighest)));
  return select(vanishes, zero, scale(e.fraction + T{1}, e.exponent));
}

/// `exp` for an x that is at most 0 or NaN. With no overflow to allow for, the power of two can be
/// made 2^64 times too large, which keeps it normal and takes a single shift.
template <class T>
[[gnu::always_inline]] inline Vector<T> exp_of_negative(Vector<T> x) {
  constexpr T kBiasedRounder = kRounder<T> + kBias<T> + 64;
  const Vector<T> unit = select(x < Format<T>::kExpLowest, Vector<T>(0), Vector<T>(0x1p-64));
  x = at_least(x, Format<T>::kExpLowest);
  const Vector<T> rounded = (x * std::numbers::log2e_v<T>)+kBiasedRounder;
  const Vector<T> n = rounded - kBiasedRounder;
  const Vector<T> power =
      bits_as<T>(bits_as<typename Format<T>::Word>(rounded) << kFractionBits<T>);
  const Vector<T> r = x - (n * Format<T>::kLn2High) - (n * Format<T>::kLn2Low);
  return ((power * expm1_near_zero(r)) + power) * unit;
}

template <class T>
[[gnu::always_inline]] inline Vector<T> expm1(Vector<T> x) {
  const Exponential<T> e(at_least(at_most(x, Format<T>::kExpHighest), -40));
  const Vector<T> one = power_of_two(at_least(-e.exponent, -64));
  return select(x == T{0}, x, scale(e.fraction + (T{1} - one), e.exponent));
}

/// 2 / first, 2 / (first + 2), and so on.
template <class T, size_t kTerms>
constexpr std::array<T, kTerms> atanh_series(size_t first) {
  std::array<T, kTerms> terms{};
  for (size_t i = 0; i < kTerms; ++i) terms[i] = T{2} / static_cast<T>((2 * i) + first);
  return terms;
}

/// A positive normal x as 2^exponent (1 + fraction), with the last factor between the square roots
/// of one half and of two.
template <class T>
struct Logarithm {
  [[gnu::always_inline]] explicit Logarithm(Vector<T> x) {
    using Word = Format<T>::Word;
    constexpr auto kLeast = std::bit_cast<Word>(std::numbers::sqrt2_v<T> / 2);
    const Vector<Word> word = bits_as<Word>(x) + (std::bit_cast<Word>(T{1}) - kLeast);
    exponent = bits_as<T>((word >> kFractionBits<T>)+std::bit_cast<Word>(kRounder<T>)) -
               (kRounder<T> + kBias<T>);
    fraction = bits_as<T>((word & ((Word{1} << kFractionBits<T>)-1)) + kLeast) - T{1};
  }

  Vector<T> exponent;
  Vector<T> fraction;
};

/// log(x 2^shift), for a positive normal `x`.
template <class T>
[[gnu::always_inline]] inline Vector<T> log_of_normal(Vector<T> x, Vector<T> shift = T{0}) {
  static constexpr auto kSeries = atanh_series<T, Format<T>::kLogTerms>(3);
  const Logarithm<T> parts(x);
  const Vector<T> n = parts.exponent + shift;
  const Vector<T> f = parts.fraction;
  // log(1 + f) = 2 atanh(s), and 2 s = f - s f.
  const Vector<T> s = f / (f + T{2});
  const Vector<T> correction = s * (f - (s * s * polynomial(s * s, kSeries)));
  return (n * Format<T>::kLn2High) + (f - (correction - (n * Format<T>::kLn2Low)));
}

template <class T>
[[gnu::always_inline]] inline Vector<T> log(Vector<T> x) {
  const auto subnormal = x < std::numeric_limits<T>::min();
  const Vector<T> finite = log_of_normal(select(subnormal, x * T{0x1p60}, x),
                                         select(subnormal, Vector<T>(-60), Vector<T>(0)));
  const Vector<T> at_edge =
      select(x == T{0}, Vector<T>(-kInfinity<T>),
             select(x < T{0}, Vector<T>(std::numeric_limits<T>::quiet_NaN()), x));
  return select((x > T{0}) & (x < kInfinity<T>), finite, at_edge);
}

template <class T>
[[gnu::always_inline]] inline Vector<T> log1p(Vector<T> x) {
  const Vector<T> sum = x + T{1};
  const Vector<T> rounded_away = (x - (sum - T{1})) / sum;
  const auto ordinary = (sum > T{0}) & (sum < kInfinity<T>);
  return select(x == T{0}, x, math::log(sum) + select(ordinary, rounded_away, Vector<T>(0)));
}

template <class T>
[[gnu::always_inline]] inline Vector<T> tanh(Vector<T> x) {
  const Exponential<T> e(at_most(abs(x), 20) * T{2});
  const Vector<T> power = power_of_two(e.exponent);
  const Vector<T> grown = (power * e.fraction) + (power - T{1});
  return copysign(grown / (grown + T{2}), x);
}

template <class T>
[[gnu::always_inline]] inline Vector<T> sigmoid(Vector<T> x) {
  const Vector<T> e = exp_of_negative(-abs(x));
  return select(x < T{0}, e, Vector<T>(1)) / (e + T{1});
}

}  // namespace sporeling::cpu::math
