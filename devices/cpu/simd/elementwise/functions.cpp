#include <bit>
#include <cmath>

#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"
#include "sporeling/devices/cpu/simd/elementwise/gelu.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/loss.h"
#include "sporeling/ops/math.h"

// The transcendental ops that are worth vectorising by hand.
namespace sporeling::cpu {
namespace {

using Floats = Vector<float>;
using Doubles = Vector<double>;

/// For a `count` that is a multiple of the lanes.
template <class Formula, class T>
[[gnu::flatten, gnu::noinline]] void on_whole_vectors(T* result, const T* first, const T* last,
                                                      int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    fetch_ahead(first + i, result + i);
    if constexpr (arity_of<Formula, Vector<T>>() == 1) {
      store(result + i, Formula()(load(first + i)));
    } else {
      fetch_ahead(last + i, result + i);
      store(result + i, Formula()(load(first + i), load(last + i)));
    }
  }
}

/// Unlike `for_each_vector`, this compiles the formula once: the tail is padded to a whole vector.
template <class Formula, class T>
void vector_loop(void* result, const void* const* operands, int64_t count) {
  auto* out = static_cast<T*>(result);
  const auto* first = static_cast<const T*>(operands[0]);
  const auto* last = static_cast<const T*>(operands[arity_of<Formula, Vector<T>>() - 1]);
  const int64_t rest = count % kLanes<T>;
  const int64_t whole = count - rest;
  if (whole > 0) on_whole_vectors<Formula>(out, first, last, whole);
  if (rest == 0) return;
  std::array<T, kLanes<T>> x;
  std::array<T, kLanes<T>> y;
  store(x.data(), load(first + whole, rest));
  store(y.data(), load(last + whole, rest));
  on_whole_vectors<Formula>(x.data(), x.data(), y.data(), kLanes<T>);
  store(out + whole, load(x.data()), rest);
}

template <class Formula, class... T>
void define_on_vectors(op::Elementwise& op, Types<T...> /*types*/, Formula /*formula*/) {
  (add_loop(op, kDTypeOf<T>, {vector_loop<Formula, T>, kDTypeOf<T>, Cost::Polynomial}), ...);
}

template <class To, class From, size_t kCount>
std::array<To, kCount> converted(const std::array<From, kCount>& from) {
  std::array<To, kCount> to;
#pragma omp simd
  for (size_t i = 0; i < kCount; ++i) to[i] = static_cast<To>(from[i]);
  return to;
}

/// For float32 ops whose intermediate values need the bits of a double.
template <class Formula>
void define_float32_on_doubles(op::Elementwise& op, Formula /*formula*/) {
  constexpr auto kOnFloats = []<class... V>(V... x)
    requires(sizeof...(V) == arity_of<Formula, Doubles>())
  {
    const auto on_halves = [](const auto&... wide) {
      std::array<double, kLanes<float>> result;
      SPORELING_UNROLLED for (int64_t i = 0; i < kLanes<float>; i += kLanes<double>) {
        store(&result[i], Formula()(load(&wide[i])...));
      }
      return result;
    };
    return std::bit_cast<Floats>(converted<float>(
        on_halves(converted<double>(std::bit_cast<std::array<float, kLanes<float>>>(x))...)));
  };
  define_on_vectors(op, kFloat32, kOnFloats);
}

/// `mend(x, estimate)` for each lane.
[[gnu::noinline]] Doubles mend_lanes(Doubles x, Doubles estimate, double (*mend)(double, double)) {
  for (int64_t i = 0; i < kLanes<double>; ++i) estimate.data[i] = mend(x.data[i], estimate.data[i]);
  return estimate;
}

template <double (*exact)(double)>
Doubles exact_when_far(Doubles x, Doubles near) {
  if (all(abs(x) < math::kSineReach)) return near;
  return mend_lanes(x, near, [](double angle, double estimate) {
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
  if (all((x > 0.0) & (x + abs(y) < math::kInfinity<double>))) {
    // Beyond these bounds, float32 has only 0 and infinity.
    const Doubles logarithm = y * math::log_of_normal(x);
    const math::Exponential<double> e(math::at_least(math::at_most(logarithm, 110), -110));
    return (e.fraction + 1.0) * math::power_of_two(e.exponent);
  }
  const Doubles size = select(abs(x) == 1.0, Doubles(1), math::exp(y * math::log(abs(x))));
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
    add_activations();
    add_losses();
  }};
  return kLoops;
}

}  // namespace sporeling::cpu
