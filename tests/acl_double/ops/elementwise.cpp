// Arithmetic, comparisons and logic, with broadcasting and dtype promotion.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/operator.h"

namespace acl_double {
namespace {

using Unary = Number (*)(Number);
// The third argument is the dtype that the operands were promoted to.
using Binary = std::function<Number(Number, Number, DType)>;
using PlainBinary = Number (*)(Number, Number, DType);

enum class Result : uint8_t { kPromoted, kFloat, kBool };

bool is_float(DType dtype) { return category(dtype) == Category::kFloat; }

DType result_dtype(DType promoted, Result result, const View& out) {
  if (result == Result::kBool) expect_dtype(out, kBool);
  DType dtype = result == Result::kBool ? kBool : promoted;
  if (result == Result::kFloat && !is_float(dtype)) dtype = kF32;
  expect_converts(dtype, out.dtype);
  return dtype;
}

// Neighbouring axes merge when each operand is either broadcast along both or along neither.
void expect_few_broadcast_axes(const View& a, const View& b, const Dims& shape) {
  const Dims left = join(Dims(shape.size() - a.rank(), 1), a.shape);
  const Dims right = join(Dims(shape.size() - b.rank(), 1), b.shape);
  int merged = 0;
  int previous = -1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const int pattern = (left[axis] == 1 ? 1 : 0) + (right[axis] == 1 ? 2 : 0);
    if (pattern != previous) ++merged;
    previous = pattern;
  }
  expect(merged < 6, "broadcasting float64 or int16 needs fewer than 6 merged axes");
}

Kernel unary(const View& self, const View& out, DTypes allowed, Result result, Unary function) {
  expect_dtype(self, allowed);
  expect_shape(out, self.shape);
  const DType dtype = result_dtype(self.dtype, result, out);
  return [=] {
    Values values = self.read();
    for (Number& value : values) value = convert(function(value), dtype);
    out.write(values);
  };
}

Kernel with_tensor(const View& self, const View& other, const View& out, DTypes allowed,
                   Result result, const Binary& function) {
  expect_dtype(self, allowed);
  expect_dtype(other, allowed);
  expect_shape(out, broadcast(self.shape, other.shape));
  const DType common = promote(self.dtype, other.dtype);
  if (common == kF64 || common == kI16) expect_few_broadcast_axes(self, other, out.shape);
  const DType dtype = result_dtype(common, result, out);
  return [=] {
    Values a = self.read_broadcast(out.shape);
    const Values b = other.read_broadcast(out.shape);
    for (size_t i = 0; i < a.size(); ++i) {
      a[i] = convert(function(convert(a[i], common), convert(b[i], common), common), dtype);
    }
    out.write(a);
  };
}

// Integer products wrap; in floating point they would lose their low bits.
Number multiply(Number a, Number b, DType dtype) {
  if (is_float(dtype)) return a * b;
  return static_cast<int64_t>(static_cast<uint64_t>(static_cast<int64_t>(a)) *
                              static_cast<uint64_t>(static_cast<int64_t>(b)));
}

Number power(Number base, Number exponent, DType dtype) {
  if (is_float(dtype)) return std::pow(static_cast<double>(base), static_cast<double>(exponent));
  if (exponent < 0) return std::abs(base) == 1 ? std::pow(base, exponent) : 0;
  Number result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits /= 2) {
    if (bits % 2 == 1) result = multiply(result, base, dtype);
    base = multiply(base, base, dtype);
  }
  return result;
}

Number divide(Number a, Number b, DType /*dtype*/) { return a / b; }

Binary add_scaled(Value alpha, Number sign, DType promoted) {
  if (promoted != kBool || is_float(alpha.dtype)) expect_converts(alpha.dtype, promoted);
  const Number scale = sign * alpha.value;
  return [=](Number a, Number b, DType dtype) { return a + multiply(scale, b, dtype); };
}

Number truth(bool value) { return value ? 1 : 0; }
Number equal(Number a, Number b, DType /*dtype*/) { return truth(a == b); }
Number unequal(Number a, Number b, DType /*dtype*/) { return truth(a != b); }
Number less(Number a, Number b, DType /*dtype*/) { return truth(a < b); }
Number at_most(Number a, Number b, DType /*dtype*/) { return truth(a <= b); }
Number greater(Number a, Number b, DType /*dtype*/) { return truth(a > b); }
Number at_least(Number a, Number b, DType /*dtype*/) { return truth(a >= b); }
Number both(Number a, Number b, DType /*dtype*/) { return truth(a != 0 && b != 0); }
Number either(Number a, Number b, DType /*dtype*/) { return truth(a != 0 || b != 0); }
Number larger(Number a, Number b, DType /*dtype*/) { return std::isnan(a) || a > b ? a : b; }
Number smaller(Number a, Number b, DType /*dtype*/) { return std::isnan(a) || a < b ? a : b; }

int64_t shift_count(Number count, DType dtype) {
  return checked_index(count, 8 * item_size(dtype));
}
Number shift_left(Number a, Number b, DType dtype) {
  return static_cast<int64_t>(a) << shift_count(b, dtype);
}
Number shift_right(Number a, Number b, DType dtype) {
  return static_cast<int64_t>(a) >> shift_count(b, dtype);
}
Number common_bits(Number a, Number b, DType /*dtype*/) {
  return static_cast<int64_t>(a) & static_cast<int64_t>(b);
}
Number angle(Number a, Number b, DType /*dtype*/) { return std::atan2(a, b); }

// By bisection, since the standard library lacks it.
Number inverse_erf(Number y) {
  if (!(std::abs(y) < 1)) return std::abs(y) == 1 ? y * INFINITY : NAN;
  if (std::abs(y) < 1e-8) return y / (2 * std::numbers::inv_sqrtpi);
  double x = 0;
  for (int step = 0; step < 60; ++step) x += std::ldexp(std::erf(x) < y ? 4.0 : -4.0, -step);
  return x;
}

// The card reduces a float32 or float16 angle accurately only up to 10^7.
Kernel periodic(const View& self, const View& out, Unary function) {
  const Kernel exact = unary(self, out, kF32 | kF16 | kF64, Result::kFloat, function);
  return [=] {
    exact();
    if (self.dtype == kF64) return;
    const Values angles = self.read();
    Values values = out.read();
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::abs(angles[i]) > 1e7)
        values[i] = function(std::fmod(angles[i], 2 * std::numbers::pi_v<float>));
    }
    out.write(values);
  };
}

constexpr DTypes kReals = kFloats | kF64;

}  // namespace

#define UNARY(Name, allowed, result, expression)                 \
  ACLNN(Name, In self, Out out) {                                \
    return unary(self, out, allowed, Result::result,             \
                 [](Number x) -> Number { return expression; }); \
  }

UNARY(Neg, kReals | kI8 | kIndices, kPromoted, -x)
UNARY(Abs, kAll, kPromoted, std::abs(x))
UNARY(Floor, kReals, kPromoted, std::floor(x))
UNARY(Exp, kReals | kBool, kFloat, std::exp(x))
UNARY(Log, kReals, kFloat, std::log(x))
UNARY(Sqrt, kAll, kFloat, std::sqrt(x))
UNARY(Rsqrt, kAll, kFloat, 1 / std::sqrt(x))
UNARY(Reciprocal, kAll, kFloat, 1 / x)
UNARY(Erf, kReals - kBf16, kFloat, std::erf(x))
UNARY(Erfc, kReals - kBf16, kFloat, std::erfc(x))
UNARY(Tan, kReals - kBf16, kFloat, std::tan(x))
UNARY(Asin, kReals - kBf16, kFloat, std::asin(x))
UNARY(Acos, kReals - kBf16, kFloat, std::acos(x))
UNARY(Atan, kReals - kBf16, kFloat, std::atan(x))
UNARY(Asinh, kReals - kBf16, kFloat, std::asinh(x))
UNARY(Acosh, kReals - kBf16, kFloat, std::acosh(x))
UNARY(Erfinv, kF32 | kF16, kFloat, inverse_erf(x))
UNARY(Tanh, kAll - kF64, kFloat, std::tanh(x))
UNARY(LogicalNot, kAll, kBool, truth(x == 0))

#define WITH_TENSOR(Name, allowed, result, function)                                      \
  ACLNN(Name, In self, In other, Out out) {                                               \
    return with_tensor(self, other, out, allowed, Result::result, PlainBinary{function}); \
  }

WITH_TENSOR(Mul, kAll, kPromoted, multiply)
WITH_TENSOR(Div, kAll, kFloat, divide)
WITH_TENSOR(Maximum, kAll, kPromoted, larger)
WITH_TENSOR(Minimum, kAll, kPromoted, smaller)
WITH_TENSOR(LogicalAnd, kAll, kBool, both)
WITH_TENSOR(LogicalOr, kAll, kBool, either)
WITH_TENSOR(BitwiseAndTensor, kIntegers | kBool, kPromoted, common_bits)
WITH_TENSOR(LeftShift, kIntegers, kPromoted, shift_left)
WITH_TENSOR(RightShift, kIntegers, kPromoted, shift_right)
WITH_TENSOR(Atan2, kReals - kBf16, kFloat, angle)
WITH_TENSOR(EqTensor, kAll, kBool, equal)
WITH_TENSOR(NeTensor, kAll - kF64, kBool, unequal)
WITH_TENSOR(LtTensor, kAll, kBool, less)
WITH_TENSOR(LeTensor, kAll - kBool, kBool, at_most)
WITH_TENSOR(GtTensor, kAll, kBool, greater)
WITH_TENSOR(GeTensor, kAll - kBool - kI16, kBool, at_least)

ACLNN(Sin, In self, Out out) {
  return periodic(self, out, [](Number x) { return std::sin(x); });
}

ACLNN(Cos, In self, Out out) {
  return periodic(self, out, [](Number x) { return std::cos(x); });
}

ACLNN(Add, In self, In other, Value alpha, Out out) {
  return with_tensor(self, other, out, kAll, Result::kPromoted,
                     add_scaled(alpha, 1, promote(self.dtype, other.dtype)));
}

ACLNN(Sub, In self, In other, Value alpha, Out out) {
  return with_tensor(self, other, out, kAll, Result::kPromoted,
                     add_scaled(alpha, -1, promote(self.dtype, other.dtype)));
}

ACLNN(DivMod, In self, In other, int mode, Out out) {
  expect(mode >= 0 && mode <= 2, "mode must be 0, 1 or 2");
  if (mode == 0) return with_tensor(self, other, out, kAll, Result::kFloat, divide);
  return with_tensor(self, other, out, kAll, Result::kPromoted,
                     [=](Number a, Number b, DType dtype) {
                       fault_unless(is_float(dtype) || b != 0, "an integer is divided by zero");
                       if (mode == 2) return std::floor(a / b);
                       if (dtype != kI64 && dtype != kF64) return std::trunc(a / b);
                       return std::trunc(convert(convert(a, kF32) / convert(b, kF32), kF32));
                     });
}

ACLNN(PowTensorTensor, In self, In exponent, Out out) {
  expect(self.dtype != kBool || exponent.dtype != kBool, "the operands cannot both be bool");
  return with_tensor(self, exponent, out, kAll, Result::kPromoted, power);
}

}  // namespace acl_double
