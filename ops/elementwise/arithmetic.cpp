#include "sporeling/ops/arithmetic.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"

namespace sporeling {
namespace op {
namespace {

using enum TypeRule;

constexpr Reads kBothInputs = always(kIn0 | kIn1);

/// For an inner value that is no integer, or that may leave the range of a 16-bit float.
Tensor wide(const Tensor& x) {
  const bool stays = x.is_literal() || is_complex(x.dtype()) || x.dtype() == DType::Float64;
  return stays ? x : cast(x, DType::Float32);
}

Tensors pow_backward(Backward& b) {
  const Tensor base = is_half(b.input(0).dtype()) ? wide(b.input(0)) : b.input(0);
  const Tensor exponent = b.input(1);
  return if_needed(
      b,
      [&]() -> Tensor {
        if (!exponent.is_literal()) {
          // x ** 0 is constant, but 0 * 0 ** -1 would be NaN.
          const Tensor lowered = where(logical_and(exponent == 0, base == 0), 1, exponent - 1);
          return b.grad() * exponent * pow(base, lowered);
        }
        const Scalar n = exponent.literal_value();
        if (n.as<double>() == 0) return {};
        const Scalar lowered =
            is_floating(n.dtype()) ? Scalar(n.as<double>() - 1) : Scalar(n.as<int64_t>() - 1);
        return b.grad() * n * pow(base, lowered);
      },
      [&] {
        const Tensor a = wide(tensor_like(base, b.output()));
        return wide(b.grad()) * wide(b.output()) * log(where(a == 0, 1, a));
      });
}

/// The gradients of an op that picks the first input unless `loses` holds. A tie is shared.
Tensors choice_backward(Backward& b, const Elementwise& loses) {
  const Tensor first = b.input(0);
  const Tensor second = b.input(1);
  const Tensor half =
      is_integer(b.grad().dtype()) ? kTruncDiv(b.grad(), Operand(2)) : b.grad() * 0.5;
  const Tensor share = where(first == second, half, b.grad());
  return if_needed(
      b, [&] { return where(loses(first, second), 0, share); },
      [&] { return where(loses(second, first), 0, share); });
}

Tensors remainder_backward(Backward& b, const Elementwise& quotient) {
  return if_needed(
      b, [&] { return b.grad(); }, [&] { return -b.grad() * quotient(b.input(0), b.input(1)); });
}

}  // namespace

constinit Elementwise kAdd("Add", 2, Same, {},
                           [](Backward& b) { return Tensors{b.grad(), b.grad()}; });
constinit Elementwise kSub("Sub", 2, Same, {}, [](Backward& b) {
  return if_needed(b, [&] { return b.grad(); }, [&] { return -b.grad(); });
});
constinit Elementwise kMul("Mul", 2, Product, {kIn1, kIn0}, [](Backward& b) {
  return if_needed(b, [&] { return b.grad() * b.input(1); }, [&] { return b.grad() * b.input(0); });
});
constinit Elementwise kDiv("Div", 2, Quotient, {kIn1, kIn1 | kOut}, [](Backward& b) {
  const Tensor scaled = (b.needs(1) ? wide(b.grad()) : b.grad()) /
                        (is_integer(b.input(1).dtype()) ? wide(b.input(1)) : b.input(1));
  return if_needed(b, [&] { return scaled; }, [&] { return -(scaled * b.output()); });
});
constinit Elementwise kFloorDiv("FloorDiv", 2, Same);
constinit Elementwise kTruncDiv("TruncDiv", 2, Same);
constinit Elementwise kFloorMod("FloorMod", 2, Same, {0, kIn0 | kIn1},
                                [](Backward& b) { return remainder_backward(b, kFloorDiv); });
constinit Elementwise kTruncMod("TruncMod", 2, Same, {0, kIn0 | kIn1},
                                [](Backward& b) { return remainder_backward(b, kTruncDiv); });
constinit Elementwise kPow("Pow", 2, Same, {kIn0 | kIn1, kIn0 | kIn1 | kOut}, pow_backward);
constinit Elementwise kMaximum("Maximum", 2, Same, kBothInputs,
                               [](Backward& b) { return choice_backward(b, kLess); });
constinit Elementwise kMinimum("Minimum", 2, Same, kBothInputs,
                               [](Backward& b) { return choice_backward(b, kGreater); });
constinit Elementwise kNeg("Neg", 1, Same, {}, [](Backward& b) { return Tensors{-b.grad()}; });
constinit Elementwise kAbs("Abs", 1, Same, always(kIn0),
                           [](Backward& b) { return Tensors{b.grad() * sign(b.input())}; });
constinit Elementwise kSign("Sign", 1, Same);
constinit Elementwise kSquare("Square", 1, Same, always(kIn0),
                              [](Backward& b) { return Tensors{b.grad() * b.input() * 2}; });
constinit Elementwise kBitwiseAnd("BitwiseAnd", 2, Integer);
constinit Elementwise kBitwiseOr("BitwiseOr", 2, Integer);
constinit Elementwise kBitwiseXor("BitwiseXor", 2, Integer);
constinit Elementwise kShiftLeft("ShiftLeft", 2, Integer);
constinit Elementwise kShiftRight("ShiftRight", 2, Integer);

}  // namespace op

Tensor pow(Operand base, Operand exponent) {
  if (exponent.is_literal() && !is_complex(exponent.dtype()) && !base.is_literal() &&
      is_floating(base.dtype())) {
    const auto n = exponent.literal_value().as<double>();
    if (n == 1) return std::move(base) * 1;
    if (n == 2) return square(std::move(base));
    if (n == 3) return square(base) * base;
    if (n == 0.5) return sqrt(std::move(base));
    if (n == -0.5) return rsqrt(std::move(base));
    if (n == -1) return reciprocal(std::move(base));
  }
  return op::kPow(std::move(base), std::move(exponent));
}

}  // namespace sporeling
