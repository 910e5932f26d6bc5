#include <cmath>

#include "sporeling/devices/cpu/simd/elementwise/gelu.h"
#include "sporeling/devices/cpu/simd/elementwise/on_vectors.h"
#include "sporeling/devices/cpu/simd/elementwise/precise_power.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/fused.h"
#include "sporeling/ops/loss.h"
#include "sporeling/ops/math.h"

// The transcendental ops that are worth vectorising by hand.
namespace sporeling::cpu {
namespace {

/// `mend(x, estimate)` for each lane.
template <class T>
[[gnu::noinline]] Vector<T> mend_lanes(Vector<T> x, Vector<T> estimate, T (*mend)(T, T)) {
  for (int64_t i = 0; i < kLanes<T>; ++i) estimate.data[i] = mend(x.data[i], estimate.data[i]);
  return estimate;
}

template <double (*exact)(double)>
Doubles exact_when_far(Doubles x, Doubles near) {
  if (all(abs(x) < math::kSineReach)) return near;
  return mend_lanes<double>(x, near, [](double angle, double estimate) {
    return std::abs(angle) < math::kSineReach ? estimate : exact(angle);
  });
}

/// One step of Halley's method, which cubes the error.
double refine_erfinv(double x, double z) {
  if (x == 0 || std::isinf(z)) return z;
  const long double size = std::abs(z);
  const auto miss = static_cast<double>(size < 0.5 ? std::erf(size) - std::abs(x)
                                                   : 1.0L - std::abs(x) - std::erfc(size));
  const double step = miss * std::exp(z * z) / (2 * std::numbers::inv_sqrtpi);
  return std::copysign(std::abs(z) - (step / (1 + (std::abs(z) * step))), x);
}

Doubles power(Doubles x, Doubles y) {
  Doubles size;
  if (all((x != 0.0) & (abs(x) + abs(y) < math::kInfinity<double>))) {
    // Beyond these bounds, float32 has only 0 and infinity.
    const Doubles logarithm = y * math::log_of_normal(abs(x));
    const math::Exponential<double> e(math::at_least(math::at_most(logarithm, 110), -110));
    size = (e.fraction + 1.0) * math::power_of_two(e.exponent);
    if (all(x > 0.0)) return size;
  } else {
    size = select(abs(x) == 1.0, Doubles(1), math::exp(y * math::log(abs(x))));
  }
  // Every larger float32 is even too.
  const Doubles count = math::at_most(abs(y), 0x1p30);
  const auto odd = abs(count - (2.0 * math::nearest_integer(count * 0.5))) == 1.0;
  const auto unreal =
      (x < 0.0) & (x > -math::kInfinity<double>)&(count != math::nearest_integer(count));
  const Doubles real = select(y == 0.0, Doubles(1), select(odd, copysign(size, x), size));
  return select(unreal, Doubles(NAN), real);
}

/// `x` kept finite below, so that a factor of 0 gives 0.
template <class T>
Vector<T> bounded_below(Vector<T> x) {
  return math::at_least(x, std::numeric_limits<T>::lowest());
}

/// The derivative of x sigmoid(u), from u and x u'.
template <class T>
Vector<T> gated_slope(Vector<T> u, Vector<T> x_times_u_slope) {
  const Vector<T> e = math::exp_of_negative(-abs(u));
  const Vector<T> larger = T{1} / (e + T{1});
  const Vector<T> smaller = e * larger;
  return select(u < T{0}, smaller, larger) + (x_times_u_slope * larger * smaller);
}

/// Beyond this, the slope of every gated activation is 0 or 1.
template <class T>
Vector<T> within_gate(Vector<T> x) {
  return math::at_least(math::at_most(x, 800), -800);
}

/// (1 + tanh(u)) / 2 is sigmoid(2 u). This is 2 u for a weight of 1, and its x u' for one of 3.
template <class T>
Vector<T> tanh_gate(Vector<T> x, int cubic_weight) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * ((x * x * static_cast<T>(kScale * 0.044715 * cubic_weight)) + static_cast<T>(kScale));
}

/// As `std::fmod`, which is exact.
template <class T>
Vector<T> truncated_remainder(Vector<T> a, Vector<T> b) {
#ifdef __FMA__
  // The quotient is right or one too large, and a fused product leaves the rest of either exact.
  const Vector<T> quotient = trunc(abs(a) / abs(b));
  if (all((quotient < math::kRounder<T> / 2) & (abs(b) < math::kInfinity<T>))) {
    const Vector<T> rest = fnma(quotient, abs(b), abs(a));
    return copysign(select(rest < T{0}, rest + abs(b), rest), a);
  }
#endif
  return mend_lanes<T>(a, b, [](T x, T y) { return std::fmod(x, y); });
}

/// Whether flooring the quotient differs from truncating it.
template <class V>
auto steps_down(V remainder, V b) {
  return ((remainder < V(0)) & (b > V(0))) | ((remainder > V(0)) & (b < V(0)));
}

void add_remainders() {
  define_on_vectors(op::kTruncMod, kFloats,
                    [](auto a, auto b) { return truncated_remainder(a, b); });
  define_on_vectors(op::kFloorMod, kFloats, []<class V>(V a, V b) {
    const V rest = truncated_remainder(a, b);
    return copysign(select(steps_down(rest, b), rest + b, rest), b);
  });
  // Flooring the rounded `a / b` would not agree with the remainder: 1 // 0.1 is 9.
  define_on_vectors(op::kFloorDiv, kFloats, []<class V>(V a, V b) {
    const V rest = truncated_remainder(a, b);
    const V nearly_whole = ((a - rest) / b) - select(steps_down(rest, b), V(1), V(0));
    const V below = floor(nearly_whole);
    const V quotient = select(nearly_whole - below > V(0.5), below + V(1), below);
    return select(b == V(0), a / b, copysign(quotient, a ^ b));
  });
}

/// Up to here, e^x is finite in every float. Beyond it, e^-x and 1 are lost beside that.
constexpr float kSteep = 80;
/// From here on, 1 is lost beside x^2.
constexpr float kFar = 0x1p28F;

template <class V>
V inverse_hyperbolic(V size, V above_one) {
  const auto far = size > V(kFar);
  return math::log1p(select(far, size - V(1), above_one)) + select(far, V(std::numbers::ln2), V(0));
}

void add_inverses_and_hyperbolics() {
  define_on_vectors(op::kAsin, kFloats, [](auto x) { return copysign(xsimd::asin(x), x); });
  define_on_vectors(op::kAcos, kFloats, [](auto x) { return xsimd::acos(x); });
  define_on_vectors(op::kAtan, kFloats, [](auto x) { return xsimd::atan(x); });
  define_on_vectors(op::kAtan2, kFloats, []<class V>(V y, V x) {
    // Two zeros or two infinities have an angle, though they have no quotient.
    const V angle =
        xsimd::atan(select(abs(y) == abs(x), select(y == V(0), V(0), V(1)), abs(y / x)));
    return copysign(select(copysign(V(1), x) < V(0), V(std::numbers::pi) - angle, angle), y);
  });
  define_on_vectors(op::kSinh, kFloats, []<class V>(V x) {
    const auto steep = abs(x) > V(kSteep);
    const V e = math::expm1(abs(x) * select(steep, V(0.5), V(1)));
    return copysign(select(steep, e * V(0.5) * e, (e + (e / (e + V(1)))) * V(0.5)), x);
  });
  define_on_vectors(op::kCosh, kFloats, []<class V>(V x) {
    const auto steep = abs(x) > V(kSteep);
    const V e = math::exp(abs(x) * select(steep, V(0.5), V(1)));
    return select(steep, e * V(0.5) * e, (e * V(0.5)) + (V(0.5) / e));
  });
  define_on_vectors(op::kAsinh, kFloats, []<class V>(V x) {
    const V square = x * x;
    return copysign(inverse_hyperbolic(abs(x), abs(x) + (square / (sqrt(square + V(1)) + V(1)))),
                    x);
  });
  define_on_vectors(op::kAcosh, kFloats, []<class V>(V x) {
    const V t = x - V(1);
    return select(x < V(1), V(NAN), inverse_hyperbolic(x, t + sqrt((t * t) + t + t)));
  });
  define_on_vectors(op::kAtanh, kFloats, []<class V>(V x) {
    return copysign(math::log1p((abs(x) + abs(x)) / (V(1) - abs(x))) * V(0.5), x);
  });
}

template <class T>
Vector<T> add_powers(Vector<T> a, Vector<T> b, double log_base) {
  const Vector<T> gap = select(a == b, Vector<T>(0), abs(a - b));
  const Vector<T> excess = math::log1p(math::exp_of_negative(gap * static_cast<T>(-log_base)));
  return select(a > b, a, b) + (excess * static_cast<T>(1 / log_base));
}

void add_other_bases() {
  define_on_vectors(op::kExp2, kFloats, []<class T>(Vector<T> x) {
    constexpr T kReach = math::kBias<T> + 64;
    x = math::at_least(math::at_most(x, kReach), -kReach);
    const Vector<T> n = math::nearest_integer(x);
    return math::scale(math::expm1_near_zero((x - n) * std::numbers::ln2_v<T>) + T{1}, n);
  });
  define_float32_on_doubles(op::kLog2,
                            [](Doubles x) { return math::log(x) * std::numbers::log2e; });
  define_float32_on_doubles(op::kLog10,
                            [](Doubles x) { return math::log(x) * std::numbers::log10e; });
  define_on_vectors(op::kLogAddExp, kFloats, [](auto a, auto b) { return add_powers(a, b, 1); });
  define_on_vectors(op::kLogAddExp2, kFloats,
                    [](auto a, auto b) { return add_powers(a, b, std::numbers::ln2); });
}

void add_functions() {
  define_on_vectors(op::kExp, kFloats, [](auto x) { return math::exp(x); });
  define_on_vectors(op::kExpm1, kFloats, [](auto x) { return math::expm1(x); });
  define_on_vectors(op::kLog, kFloats, [](auto x) { return math::log(x); });
  define_on_vectors(op::kLog1p, kFloats, [](auto x) { return math::log1p(x); });
  define_on_vectors(op::kErf, kFloat32, [](Floats x) { return math::erf(x); });
  define_on_vectors(op::kErfc, kFloat32, [](Floats x) { return math::erfc(x); });
  define_on_vectors(op::kErfinv, kFloat64,
                    [](Doubles x) { return mend_lanes(x, math::erfinv(x), refine_erfinv); });
  define_float32_on_doubles(op::kErfinv, [](Doubles x) { return math::erfinv(x); });
  define_float32_on_doubles(op::kPow, [](Doubles x, Doubles y) { return power(x, y); });
  define_on_vectors(op::kPow, kFloat64, [](Doubles x, Doubles y) { return precise::power(x, y); });
  define_float32_on_doubles(
      op::kSin, [](Doubles x) { return exact_when_far<::sin>(x, math::shifted_sin(x, 0)); });
  define_float32_on_doubles(
      op::kCos, [](Doubles x) { return exact_when_far<::cos>(x, math::shifted_sin(x, 0.5)); });
  define_on_vectors(op::kSin, kFloat64,
                    [](Doubles x) { return exact_when_far<::sin>(x, math::precise_sin(x, 0)); });
  define_on_vectors(op::kCos, kFloat64,
                    [](Doubles x) { return exact_when_far<::cos>(x, math::precise_sin(x, 1)); });
  define_float32_on_doubles(op::kTan, [](Doubles x) {
    return exact_when_far<::tan>(x, math::shifted_sin(x, 0) / math::shifted_sin(x, 0.5));
  });
}

void add_activations() {
  define_on_vectors(op::kTanh, kFloats, [](auto x) { return math::tanh(x); });
  define_on_vectors(op::kSigmoid, kFloats, [](auto x) { return math::sigmoid(x); });
  define_on_vectors(op::kElu, kFloats, []<class V>(V x, V alpha) {
    return select(x > V(0), x, alpha * math::expm1(x));
  });
  define_on_vectors(op::kSoftplus, kFloats, [](auto x) {
    return math::at_least(x, 0) + math::log1p(math::exp_of_negative(-abs(x)));
  });
  define_on_vectors(op::kSilu, kFloats, [](auto x) { return bounded_below(x) * math::sigmoid(x); });
  define_on_vectors(op::kSiluGrad, kFloats,
                    [](auto g, auto x) { return g * gated_slope(x, within_gate(x)); });
  define_on_vectors(op::kGeluTanh, kFloats,
                    [](auto x) { return bounded_below(x) * math::sigmoid(tanh_gate(x, 1)); });
  define_on_vectors(op::kGeluTanhGrad, kFloats, [](auto g, auto x) {
    return g * gated_slope(tanh_gate(x, 1), tanh_gate(within_gate(x), 3));
  });
  define_on_vectors(op::kGelu, kFloat32,
                    [](Floats x) { return bounded_below(x) * math::gelu_gate<false>(x); });
  define_on_vectors(op::kGeluGrad, kFloat32,
                    [](Floats g, Floats x) { return g * math::gelu_gate<true>(x); });
}

void add_losses() {
  define(op::kSmoothL1, kFloats, [](auto x, auto y, auto beta) {
    const auto gap = std::abs(x - y);
    return gap < beta ? gap * gap / (2 * beta) : gap - (beta / 2);
  });
  define(op::kSmoothL1Grad, kFloats, []<class T>(T g, T x, T y, T beta) {
    return g * std::min(std::max((x - y) / beta, T{-1}), T{1});
  });
  define_on_vectors(op::kLogisticLoss, kFloats, []<class T>(Vector<T> x, Vector<T> y) {
    // An infinite logit costs nothing if the label agrees with it.
    const Vector<T> error = select(x > T{0}, T{1} - y, -y);
    return select(error == T{0}, error, x * error) + math::log1p(math::exp_of_negative(-abs(x)));
  });
  define_on_vectors(op::kWeightedLogisticLoss, kFloats, []<class V>(V x, V a, V b) {
    const V wrong = select(x > V(0), b, a);
    return select(wrong == V(0), wrong, wrong * abs(x)) +
           ((a + b) * math::log1p(math::exp_of_negative(-abs(x))));
  });
  define_on_vectors(op::kBinaryCrossEntropy, kFloats, []<class T>(Vector<T> x, Vector<T> y) {
    constexpr auto kLeast = static_cast<T>(op::kLeastProbability);
    return ((y - T{1}) * math::log(T{1} - x + kLeast)) - (y * math::log(x + kLeast));
  });
  define(op::kBinaryCrossEntropyGrad, kFloats, []<class T>(T g, T x, T y) {
    return g * (x - y) / std::max(x * (1 - x), static_cast<T>(op::kLeastProbability));
  });
}

}  // namespace

template <>
const FunctionLoops& loops_for<FunctionLoops, kCompiledIsa>() {
  static constexpr FunctionLoops kLoops = {[] {
    add_functions();
    add_remainders();
    add_inverses_and_hyperbolics();
    add_other_bases();
    add_activations();
    add_losses();
  }};
  return kLoops;
}

}  // namespace sporeling::cpu
