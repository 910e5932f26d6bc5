// Each elementwise loop against a formula of the standard library's functions.
#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"

#include <cstdio>
#include <map>
#include <numbers>
#include <string>

#include "check.h"

namespace sporeling::cpu {
namespace {

/// `Edges` has infinities, NaN and extremes, and asks for a small relative error. `Whole` is for
/// exact formulas, and checks the loops for integers too.
enum class Domain : uint8_t { Edges, Whole, Moderate, Positive, Unit };

struct Reference {
  const char* name;
  Domain domain;
  Exact (*formula)(Exact, Exact, Exact, Exact);
  bool is_predicate;
};

std::map<const op::Elementwise*, Reference> references;
std::multimap<const op::Elementwise*, TypedLoop> registered;

Exact sigmoid(Exact x) { return 1 / (1 + std::exp(-x)); }
Exact softplus(Exact x) { return std::fmax(x, 0) + std::log1p(std::exp(-std::abs(x))); }
Exact gelu(Exact x) { return x * std::erfc(-x / std::sqrt(2.0L)) / 2; }
Exact gelu_tanh(Exact x) {
  return x * sigmoid(std::sqrt(8 / std::numbers::pi_v<Exact>) * (x + (0.044715L * x * x * x)));
}
Exact slope(Exact (*f)(Exact), Exact x) {
  constexpr Exact kStep = 0x1p-13L;
  return ((8 * (f(x + kStep) - f(x - kStep))) - f(x + (2 * kStep)) + f(x - (2 * kStep))) /
         (12 * kStep);
}
Exact inverse_erf(Exact y) {
  Exact x = 0;
  for (int step = 0; step < 60; ++step) x += std::ldexp(std::erf(x) < y ? 4.0L : -4.0L, -step);
  return x;
}
Exact floored_remainder(Exact x, Exact y) {
  const Exact rest = std::fmod(x, y);
  return rest != 0 && !std::isnan(rest) && (rest < 0) != (y < 0) ? rest + y : rest;
}
Exact lower_gamma_share(Exact a, Exact x) {
  return sum_over(80, [=](int64_t k) {
    return std::exp(((a + k) * std::log(x)) - x - std::lgamma(a + k + 1));
  });
}
int64_t bits(Exact x) { return static_cast<int64_t>(x); }

template <class T>
std::vector<T> values_in(Domain domain) {
  std::vector<T> values = varied<T>(19);
  for (T& x : values) {
    if (domain == Domain::Positive) x = static_cast<T>(std::abs(exact(x)) + 0.1);
    if (domain == Domain::Unit) x = static_cast<T>((exact(x) + 4.1) / 8.2);
  }
  if (domain > Domain::Whole) return values;
  values.insert(values.end(), {0, 1, static_cast<T>(-1), 2, 31, 64});
  if constexpr (std::floating_point<T>) {
    using Limits = std::numeric_limits<T>;
    for (const T x : {T{0}, T{0.5}, T{2.5}, T(1e-10), T{88}, T{700}, T(1e10), Limits::denorm_min(),
                      Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
      values.insert(values.end(), {x, -x});
    }
  }
  return values;
}

/// The first two operands meet in every pair.
template <class T>
void check_loop(const Reference& reference, Loop loop) {
  const std::vector<T> values = values_in<T>(reference.domain);
  const size_t n = values.size();
  std::array<std::vector<T>, 4> x;
  for (size_t i = 0; i < n * n; ++i) {
    const std::array picks = {i % n, i / n, i * 7 % n, i * 11 % n};
    for (size_t k = 0; k < 4; ++k) x[k].push_back(values[picks[k]]);
  }
  const std::array<const void*, 4> operands = {x[0].data(), x[1].data(), x[2].data(), x[3].data()};
  std::vector<T> found(n * n);
  loop(found.data(), operands.data(), std::ssize(found));
  const bool is_relative = reference.domain <= Domain::Whole;
  for (size_t i = 0; i < found.size(); ++i) {
    const Exact result =
        reference.is_predicate ? reinterpret_cast<uint8_t*>(found.data())[i] : exact(found[i]);
    const auto wanted = static_cast<T>(reference.formula(x[0][i], x[1][i], x[2][i], x[3][i]));
    if (expect(reference.name, result, wanted, kTolerance<T>,
               is_relative ? std::numeric_limits<T>::min() : 4))
      continue;
    std::printf("  at %Lg and %Lg, on %zu bytes\n", exact(x[0][i]), exact(x[1][i]), sizeof(T));
    return;
  }
}

}  // namespace

void add_loop(op::Elementwise& op, DType /*dtype*/, TypedLoop loop) {
  registered.emplace(&op, loop);
}
void add_half_loop(op::Elementwise& /*op*/, DType /*dtype*/, Loop /*loop*/) {}

void check_elementwise() {
  loops<ArithmeticLoops>().add();
  loops<FunctionLoops>().add();
  loops<GammaLoops>().add();
  loops<BesselLoops>().add();
  for (const auto& [op, reference] : references) {
    expect(std::string(reference.name) + " has a loop", registered.contains(op), true);
    for (auto [entry, end] = registered.equal_range(op); entry != end; ++entry) {
      const auto [loop, dtype] = std::pair(entry->second.run, entry->second.dtype);
      if (dtype == DType::Float32) check_loop<float>(reference, loop);
      if (dtype == DType::Float64) check_loop<double>(reference, loop);
      if (reference.domain != Domain::Whole) continue;
      if (dtype == DType::Int32) check_loop<int32_t>(reference, loop);
      if (dtype == DType::Int64) check_loop<int64_t>(reference, loop);
    }
  }
}

}  // namespace sporeling::cpu

#define OP(Name, domain, expression)                                                            \
  namespace sporeling::op {                                                                     \
  extern Elementwise k##Name;                                                                   \
  Elementwise k##Name(#Name, 0, TypeRule::Same);                                                \
  }                                                                                             \
  namespace sporeling::cpu {                                                                    \
  const auto kFormulaOf##Name = [](Exact x, [[maybe_unused]] Exact y, [[maybe_unused]] Exact z, \
                                   [[maybe_unused]] Exact w) { return expression; };            \
  const bool kHas##Name =                                                                       \
      references                                                                                \
          .emplace(&op::k##Name,                                                                \
                   Reference{#Name, Domain::domain,                                             \
                             [](Exact x, Exact y, Exact z, Exact w) -> Exact {                  \
                               return kFormulaOf##Name(x, y, z, w);                             \
                             },                                                                 \
                             std::is_same_v<decltype(kFormulaOf##Name(0, 0, 0, 0)), bool>})     \
          .second;                                                                              \
  }

// clang-format off
OP(Add, Whole, x + y)
OP(Sub, Whole, x - y)
OP(Mul, Whole, x * y)
OP(Neg, Whole, -x)
OP(Abs, Whole, std::abs(x))
OP(Square, Whole, x * x)
OP(Sign, Whole, x > 0 ? 1 : x < 0 ? -1 : x)
OP(Maximum, Whole, std::isunordered(x, y) ? NAN : std::fmax(x, y))
OP(Minimum, Whole, std::isunordered(x, y) ? NAN : std::fmin(x, y))
OP(Relu, Whole, x < 0 ? 0 : x)
OP(Floor, Whole, std::floor(x))
OP(Ceil, Whole, std::ceil(x))
OP(Trunc, Whole, std::trunc(x))
OP(Round, Whole, std::nearbyint(x))
OP(Equal, Whole, x == y)
OP(NotEqual, Whole, x != y)
OP(Less, Whole, x < y)
OP(LessEqual, Whole, x <= y)
OP(Greater, Whole, x > y)
OP(GreaterEqual, Whole, x >= y)
OP(BitwiseAnd, Whole, bits(x) & bits(y))
OP(BitwiseOr, Whole, bits(x) | bits(y))
OP(BitwiseXor, Whole, bits(x) ^ bits(y))
OP(ShiftRight, Whole, bits(x) >> (y < 0 || y > 63 ? 63 : bits(y)))
OP(Div, Edges, x / y)
OP(Reciprocal, Edges, 1 / x)
OP(Sqrt, Edges, std::sqrt(x))
OP(Rsqrt, Edges, 1 / std::sqrt(x))
OP(TruncMod, Edges, std::fmod(x, y))
OP(FloorMod, Edges, floored_remainder(x, y))
OP(FloorDiv, Moderate, std::floor(x / y))
OP(Hypot, Edges, std::hypot(x, y))
OP(CopySign, Edges, std::copysign(x, y))
OP(Pow, Edges, std::pow(x, y))
OP(Exp, Edges, std::exp(x))
OP(Exp2, Edges, std::exp2(x))
OP(Expm1, Edges, std::expm1(x))
OP(Log, Edges, std::log(x))
OP(Log2, Edges, std::log2(x))
OP(Log10, Edges, std::log10(x))
OP(Log1p, Edges, std::log1p(x))
OP(Sin, Edges, std::sin(x))
OP(Cos, Edges, std::cos(x))
OP(Tan, Edges, std::tan(x))
OP(Asin, Edges, std::asin(x))
OP(Acos, Edges, std::acos(x))
OP(Atan, Edges, std::atan(x))
OP(Atan2, Edges, std::atan2(x, y))
OP(Sinh, Edges, std::sinh(x))
OP(Cosh, Edges, std::cosh(x))
OP(Tanh, Edges, std::tanh(x))
OP(Asinh, Edges, std::asinh(x))
OP(Acosh, Edges, std::acosh(x))
OP(Atanh, Edges, std::atanh(x))
OP(Erf, Edges, std::erf(x))
OP(Erfc, Edges, std::erfc(x))
OP(Erfinv, Unit, inverse_erf(x))
OP(Sigmoid, Edges, sigmoid(x))
OP(Softplus, Edges, softplus(x))
OP(Elu, Moderate, x > 0 ? x : y * std::expm1(x))
OP(LeakyRelu, Moderate, x > 0 ? x : x * y)
OP(Clamp, Moderate, std::fmin(std::fmax(x, y), z))
OP(HardSwish, Moderate, x * std::fmin(std::fmax(x + 3, 0), 6) / 6)
OP(Silu, Moderate, x * sigmoid(x))
OP(SiluGrad, Moderate, x * slope([](Exact t) { return t * sigmoid(t); }, y))
OP(Gelu, Moderate, gelu(x))
OP(GeluGrad, Moderate, x * slope(gelu, y))
OP(GeluTanh, Moderate, gelu_tanh(x))
OP(GeluTanhGrad, Moderate, x * slope(gelu_tanh, y))
OP(Addcmul, Moderate, x + (y * z * w))
OP(Normalize, Moderate, ((x - y) * z) + w)
OP(Lerp, Moderate, x + (z * (y - x)))
OP(LogAddExp, Moderate, std::log(std::exp(x) + std::exp(y)))
OP(LogisticLoss, Moderate, softplus(x) - (x * y))
OP(BinaryCrossEntropy, Unit, ((y - 1) * std::log(1 - x + 1e-12L)) - (y * std::log(x + 1e-12L)))
OP(Lgamma, Moderate, std::lgamma(x))
OP(Digamma, Positive, slope([](Exact t) { return std::lgamma(t); }, x + 1) - (1 / x))
OP(Igamma, Positive, lower_gamma_share(x, y))
OP(BesselI0, Positive, std::cyl_bessel_i(0, static_cast<double>(x)))
OP(BesselI1, Positive, std::cyl_bessel_i(1, static_cast<double>(x)))
OP(BesselJ0, Positive, std::cyl_bessel_j(0, static_cast<double>(x)))
OP(BesselJ1, Positive, std::cyl_bessel_j(1, static_cast<double>(x)))
OP(BesselK0, Positive, std::cyl_bessel_k(0, static_cast<double>(x)))
OP(BesselY0, Positive, std::cyl_neumann(0, static_cast<double>(x)))
// clang-format on
