#include <cmath>
#include <complex>
#include <map>

#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/simd/elementwise/complex.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/complex_forms.h"
#include "sporeling/ops/math.h"

// The standard library knows the branch cuts and the infinities. Both dtypes compute as double.
namespace sporeling::cpu {
namespace {

using Z = std::complex<double>;
/// A function of one number ignores the second.
using Function = Z (*)(Z, Z);

Z power(Z base, Z exponent) {
  // Small whole exponents are multiplied out, so that i ** 2 is exactly -1 and 0 ** 0 is 1.
  const double n = exponent.real();
  if (exponent != std::trunc(n) || std::abs(n) > 100) return std::pow(base, exponent);
  Z result = 1;
  for (auto bits = static_cast<int>(std::abs(n)); bits > 0; bits /= 2, base *= base) {
    if (bits % 2 == 1) result *= base;
  }
  return n < 0 ? 1.0 / result : result;
}

Z exp_minus_one(Z z, Z /*unused*/) {
  return std::abs(z) < 1 ? 2.0 * std::exp(z / 2.0) * std::sinh(z / 2.0) : std::exp(z) - 1.0;
}

Z log_one_plus(Z z, Z /*unused*/) {
  return std::abs(z) < 0.5 ? 2.0 * std::atanh(z / (2.0 + z)) : std::log(1.0 + z);
}

const std::map<const op::Elementwise*, Function>& functions() {
  static const auto* const kFunctions = new std::map<const op::Elementwise*, Function>{
      {&op::kMul, [](Z a, Z b) { return a * b; }},
      {&op::kDiv, [](Z a, Z b) { return a / b; }},
      {&op::kPow, power},
      {&op::kSquare, [](Z z, Z) { return z * z; }},
      {&op::kReciprocal, [](Z z, Z) { return 1.0 / z; }},
      {&op::kSqrt, [](Z z, Z) { return std::sqrt(z); }},
      {&op::kRsqrt, [](Z z, Z) { return 1.0 / std::sqrt(z); }},
      {&op::kExp, [](Z z, Z) { return std::exp(z); }},
      {&op::kExpm1, exp_minus_one},
      {&op::kLog, [](Z z, Z) { return std::log(z); }},
      {&op::kLog1p, log_one_plus},
      {&op::kSin, [](Z z, Z) { return std::sin(z); }},
      {&op::kCos, [](Z z, Z) { return std::cos(z); }},
      {&op::kTan, [](Z z, Z) { return std::tan(z); }},
      {&op::kAsin, [](Z z, Z) { return std::asin(z); }},
      {&op::kAcos, [](Z z, Z) { return std::acos(z); }},
      {&op::kAtan, [](Z z, Z) { return std::atan(z); }},
      {&op::kSinh, [](Z z, Z) { return std::sinh(z); }},
      {&op::kCosh, [](Z z, Z) { return std::cosh(z); }},
      {&op::kTanh, [](Z z, Z) { return std::tanh(z); }},
      {&op::kAsinh, [](Z z, Z) { return std::asinh(z); }},
      {&op::kAcosh, [](Z z, Z) { return std::acosh(z); }},
      {&op::kAtanh, [](Z z, Z) { return std::atanh(z); }},
      {&op::kSigmoid, [](Z z, Z) { return 1.0 / (1.0 + std::exp(-z)); }},
      {&op::kSigmoidGrad, [](Z g, Z y) { return g * y * (1.0 - y); }},
      {&op::kTanhGrad, [](Z g, Z y) { return g * (1.0 - y * y); }},
  };
  return *kFunctions;
}

template <class T>
void map_pairs(Function function, const Tensor& result, const Tensor& a, const Tensor& b) {
  auto* results = result.data<std::complex<T>>();
  const auto* first = a.data<std::complex<T>>();
  const auto* second = b.data<std::complex<T>>();
  parallel_for(result.numel() / 2, grain_for(32), [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) results[i] = function(first[i], second[i]);
  });
}

/// By the plain formula, which is not enough only where a result is not finite.
template <class T>
void multiply_pairs(Function function, const Tensor& result, const Tensor& a, const Tensor& b) {
  auto* results = result.data<std::complex<T>>();
  const auto* first = a.data<std::complex<T>>();
  const auto* second = b.data<std::complex<T>>();
  const auto multiply = loops<ComplexLoops<T>>().multiply;
  parallel_for(result.numel() / 2, grain_for(2), [=](int64_t begin, int64_t end) {
    if (multiply(results + begin, first + begin, second + begin, end - begin)) return;
    for (int64_t i = begin; i < end; ++i) {
      if (!std::isfinite(results[i].real() + results[i].imag()))
        results[i] = function(first[i], second[i]);
    }
  });
}

void map(const op::ComplexMap& op, KernelCall& call) {
  const DType part = call.specs[0].dtype;
  const auto found = functions().find(op.function);
  if (found == functions().end()) detail::refuse_complex(op.function->name, complex_type(part));
  Tensors operands;
  for (const Tensor& x : call.inputs) operands.push_back(arranged(x, all_axes(x.rank()), part));
  auto loop = part == DType::Float32 ? map_pairs<float> : map_pairs<double>;
  if (op.function == &op::kMul) {
    loop = part == DType::Float32 ? multiply_pairs<float> : multiply_pairs<double>;
  }
  loop(found->second, call.allocate(), operands[0], operands.back());
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::ComplexMap, map>(); });

}  // namespace sporeling::cpu
