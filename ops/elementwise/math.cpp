#include "sporeling/ops/math.h"

#include <numbers>

#include "sporeling/ops/basics.h"

namespace sporeling::op {
namespace {

using enum TypeRule;

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

/// A slope may leave the range of a 16-bit float though the gradient does not.
Tensor wide(const Tensor& x) { return cast(x, widened(x.dtype())); }

/// A function of one float whose derivative is `slope` of its input.
template <auto slope>
constexpr Elementwise of_input(std::string_view name) {
  return {name, 1, Float, always(kIn0),
          [](Backward& b) { return Tensors{b.grad() * slope(wide(b.input()))}; }};
}

/// The same, where `slope` takes the output.
template <auto slope>
constexpr Elementwise of_output(std::string_view name) {
  return {name, 1, Float, always(kOut),
          [](Backward& b) { return Tensors{b.grad() * slope(wide(b.output()))}; }};
}

using In = const Tensor&;

}  // namespace

constinit Elementwise kReciprocal = of_output<[](In y) { return -square(y); }>("Reciprocal");
constinit Elementwise kSqrt = of_output<[](In y) { return 0.5 / y; }>("Sqrt");
constinit Elementwise kRsqrt = of_output<[](In y) { return square(y) * y * -0.5; }>("Rsqrt");
constinit Elementwise kExp("Exp", 1, Float, always(kOut),
                           [](Backward& b) { return Tensors{b.grad() * b.output()}; });
constinit Elementwise kExpm1 = of_input<[](In x) { return exp(x); }>("Expm1");
constinit Elementwise kLog("Log", 1, Float, always(kIn0),
                           [](Backward& b) { return Tensors{b.grad() / b.input()}; });
constinit Elementwise kLog1p("Log1p", 1, Float, always(kIn0),
                             [](Backward& b) { return Tensors{b.grad() / (b.input() + 1)}; });
constinit Elementwise kSin = of_input<[](In x) { return cos(x); }>("Sin");
constinit Elementwise kCos = of_input<[](In x) { return -sin(x); }>("Cos");
constinit Elementwise kTan = of_output<[](In y) { return square(y) + 1; }>("Tan");
constinit Elementwise kAsin = of_input<[](In x) { return rsqrt((1 - x) * (1 + x)); }>("Asin");
constinit Elementwise kAcos = of_input<[](In x) { return -rsqrt((1 - x) * (1 + x)); }>("Acos");
constinit Elementwise kAtan = of_input<[](In x) { return reciprocal(square(x) + 1); }>("Atan");
constinit Elementwise kAtan2("Atan2", 2, Float, always(kIn0 | kIn1), [](Backward& b) {
  const Tensor y = wide(tensor_like(b.input(0), b.grad()));
  const Tensor x = wide(tensor_like(b.input(1), b.grad()));
  const Tensor squares = square(x) + square(y);
  const Tensor scaled = b.grad() / where(squares == 0, 1, squares);
  return if_needed(b, [&] { return scaled * x; }, [&] { return -(scaled * y); });
});
constinit Elementwise kSinh = of_input<[](In x) { return cosh(x); }>("Sinh");
constinit Elementwise kCosh = of_input<[](In x) { return sinh(x); }>("Cosh");
constinit Elementwise kAsinh = of_output<[](In y) { return reciprocal(cosh(y)); }>("Asinh");
constinit Elementwise kAcosh = of_output<[](In y) { return reciprocal(sinh(y)); }>("Acosh");
constinit Elementwise kAtanh =
    of_input<[](In x) { return reciprocal((1 - x) * (1 + x)); }>("Atanh");
constinit Elementwise kErf = of_input<[](In x) { return exp(-square(x)) * kErfSlope; }>("Erf");
constinit Elementwise kErfc = of_input<[](In x) { return exp(-square(x)) * -kErfSlope; }>("Erfc");
constinit Elementwise kErfinv =
    of_output<[](In y) { return exp(square(y)) / kErfSlope; }>("Erfinv");
constinit Elementwise kFloor("Floor", 1, Same);
constinit Elementwise kCeil("Ceil", 1, Same);
constinit Elementwise kTrunc("Trunc", 1, Same);
constinit Elementwise kRound("Round", 1, Same);

}  // namespace sporeling::op
