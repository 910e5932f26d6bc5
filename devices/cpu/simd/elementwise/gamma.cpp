#include "sporeling/devices/cpu/simd/elementwise/on_vectors.h"
#include "sporeling/devices/cpu/simd/machinery/special.h"
#include "sporeling/ops/special.h"

// The gamma function's relatives. Most shift their argument up by a recurrence, and sum the
// asymptotic series there.
namespace sporeling::cpu {
namespace {

using std::numbers::pi;

constexpr int kShift = 12;
constexpr double kInfinity = math::kInfinity<double>;
/// The Bernoulli numbers 2, 4, 6...
constexpr std::array kBernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                   5.0 / 66, -691.0 / 2730, 7.0 / 6};

/// Each Bernoulli number over `divisor` of its index.
template <class Divisor>
constexpr auto bernoulli_over(Divisor divisor) {
  auto terms = kBernoulli;
  for (int n = 2; double& term : terms) term /= divisor(std::exchange(n, n + 2));
  return terms;
}

/// What the reflection formulas and the recurrence make of x.
struct Shifted {
  explicit Shifted(Doubles x) : reflected(x <= 0.0), angle((x - nearbyint(x)) * pi) {
    z = select(reflected, 1.0 - x, x);
    const auto small = z < double{kShift};
    const Doubles start = math::at_most(z, kShift);
    SPORELING_UNROLLED for (int i = 0; i < kShift; ++i) {
      slope = (slope * (start + i)) + product;
      product *= start + i;
    }
    product = select(small, product, Doubles(1));
    slope = select(small, slope, Doubles(0));
    z = select(small, z + kShift, z);
  }

  xsimd::batch_bool<double> reflected;
  /// That of `pi x`, up to half turns.
  Doubles angle;
  Doubles z;
  /// Of the steps up to z, and its derivative.
  Doubles product = 1;
  Doubles slope = 0;
};

Doubles log_gamma(Doubles x) {
  static constexpr auto kSeries = bernoulli_over([](int n) { return n * (n - 1); });
  Shifted at(x);
  const Doubles inverse = 1.0 / at.z;
  const Doubles stirling = ((at.z - 0.5) * (math::log_of_normal(at.z) - 1.0)) +
                           (inverse * math::polynomial(inverse * inverse, kSeries)) +
                           0.41893853320467274178;  // (log(2 pi) - 1) / 2
  if (any(at.reflected)) {
    at.product /= select(at.reflected, abs(math::precise_sin(at.angle, 0)) / pi, Doubles(1));
  }
  const Doubles result = stirling - math::log(at.product);
  return select(abs(x) == kInfinity, abs(x),
                select((x == 1.0) | (x == 2.0), Doubles(0), select(at.reflected, -result, result)));
}

Doubles digamma(Doubles x) {
  static constexpr auto kSeries = bernoulli_over([](int n) { return n; });
  const Shifted at(x);
  const Doubles inverse = 1.0 / at.z;
  const Doubles square = inverse * inverse;
  const Doubles result = math::log(at.z) - (inverse * 0.5) -
                         (square * math::polynomial(square, kSeries)) - (at.slope / at.product);
  if (none(at.reflected)) return result;
  const Doubles cotangent = math::precise_sin(at.angle, 1) / math::precise_sin(at.angle, 0);
  return select((x < 0.0) & (at.angle == 0.0), Doubles(NAN),
                select(at.reflected, result - (pi * cotangent), result));
}

/// By Euler and Maclaurin's formula.
[[gnu::noinline]] Doubles zeta_of_positive(Doubles s, Doubles q) {
  const bool squares = all(s == 2.0);
  const auto power = [&](Doubles x) {
    return squares ? 1.0 / (x * x) : math::exp(-s * math::log(x));
  };
  const Doubles z = q + kShift;
  const Doubles inverse = 1.0 / z;
  Doubles series = (z / (s - 1.0)) + 0.5;
  Doubles factor = s * inverse;
  for (double n = 2; const double bernoulli : kBernoulli) {
    factor *= 1 / (n * (n - 1));
    series += factor * bernoulli;
    factor *= (s + (n - 1)) * (s + n) * inverse * inverse;
    n += 2;
  }
  Doubles total = power(z);
  total = select(total == 0.0, total, total * series);
  for (int i = kShift; i-- > 0;) total += power(q + i);
  return total;
}

Doubles zeta(Doubles s, Doubles q) {
  const auto negative = q < 0.0;
  const Doubles fraction = q - floor(q);
  Doubles result = zeta_of_positive(s, select(negative, fraction, q));
  if (any(negative)) {
    // The terms with a negative base are a difference of two series.
    const Doubles mirrored = zeta_of_positive(s, 1.0 - fraction) - zeta_of_positive(s, 1.0 - q);
    const Doubles odd = s - (2.0 * floor(s * 0.5));
    const Doubles sign = select(s == floor(s), 1.0 - (2.0 * odd), Doubles(NAN));
    result = select(negative, result + (sign * mirrored), result);
  }
  return select(s == 1.0, Doubles(kInfinity), select(s < 1.0, Doubles(NAN), result));
}

/// A series converges fast below a + 1, and a continued fraction above. A lane that has converged
/// stands still, so that its result does not depend on its neighbours.
[[gnu::noinline]] Doubles gamma_share(Doubles a, Doubles x, bool above) {
  constexpr int kMostTerms = 100'000;
  constexpr double kRounding = 0x1p-51;
  const auto valid = (a > 0.0) & (a < kInfinity) & (x >= 0.0);
  const auto inside = valid & (x > 0.0) & (x < kInfinity);
  const auto low = x < a + 1.0;
  Doubles term = 1.0 / a;
  Doubles series = term;
  auto open = inside & low;
  for (int count = 1; count < kMostTerms && any(open); ++count) {
    const double n = count;
    term *= x / (a + n);
    series = select(open, series + term, series);
    open = open & (term > series * (kRounding / 8));
  }
  // Steed's form, which adds the differences between the convergents.
  Doubles ratio = 1.0 / (x + 1.0 - a);
  Doubles fraction = term = ratio;
  open = inside & !low;
  for (int count = 1; count < kMostTerms && any(open); ++count) {
    const double n = count;
    const Doubles pull = (a - n) * n * ratio;
    ratio = 1.0 / (x + ((2 * n) + 1) - a + pull);
    term *= -pull * ratio;
    fraction = select(open, fraction + term, fraction);
    open = open & (abs(term) > fraction * (kRounding / 8));
  }
  const Doubles weight = math::exp((a * math::log(x)) - x - log_gamma(a));
  const Doubles share = select(inside, weight * select(low, series, fraction), Doubles(0));
  return select(valid, select(above ? !low : low, share, 1.0 - share), Doubles(NAN));
}

}  // namespace

template <>
const GammaLoops& loops_for<GammaLoops, kCompiledIsa>() {
  static constexpr GammaLoops kLoops = {[] {
    define_on_doubles(op::kLgamma, [](Doubles x) { return log_gamma(x); });
    define_on_doubles(op::kDigamma, [](Doubles x) { return digamma(x); });
    define_on_doubles(op::kZeta, [](Doubles s, Doubles q) { return zeta(s, q); });
    define_on_doubles(op::kIgamma, [](Doubles a, Doubles x) { return gamma_share(a, x, false); });
    define_on_doubles(op::kIgammac, [](Doubles a, Doubles x) { return gamma_share(a, x, true); });
  }};
  return kLoops;
}

}  // namespace sporeling::cpu
