#include "sporeling/ops/special.h"

#include <cmath>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"

namespace sporeling::op {
namespace {

using enum TypeRule;
using In = const Tensor&;

/// The terms of a slope nearly cancel in places.
Tensor precise(In x, In like) {
  return x.is_literal() ? full({}, x.literal_value(), DType::Float64, like.device())
                        : cast(x, DType::Float64);
}

template <auto slope>
constexpr Elementwise function(std::string_view name) {
  return {name, 1, Float, always(kIn0),
          [](Backward& b) { return Tensors{slope(precise(b.input(), b.grad())) * b.grad()}; }};
}

/// `slope` is that along the second operand.
template <auto slope>
constexpr Elementwise family(std::string_view name) {
  return {name, 2, Float, always(kIn0 | kIn1), [](Backward& b) {
            if (b.needs(0)) fail<Error>("Zeta or Igamma", "the first operand has no gradient");
            In g = b.grad();
            return Tensors{Tensor(), slope(precise(b.input(0), g), precise(b.input(1), g)) * g};
          }};
}

Tensor gamma_density(In a, In x) {
  const Tensor inside = logical_and(x > 0, x < INFINITY);
  const Tensor at = where(inside, x, 1);
  return where(inside, exp(((a - 1) * log(at)) - at - kLgamma(a)), 0);
}

/// I1(x) / x, or J1(x) / x for a `sign` of -1, times `scale`. Near 0 it is the series, whose
/// derivatives do not cancel.
Tensor over_x(const Elementwise& first_order, In x, int sign, const Operand& scale = 1) {
  const Tensor near = abs(x) < 0.05;
  const Tensor far = where(near, 1, x);
  const Tensor y = square(where(near, x, 0)) * sign;
  const Tensor series = 0.5 + (y * ((1.0 / 16) + (y * ((1.0 / 384) + (y / 18432)))));
  return where(near, series * scale, first_order(far) / far);
}

Tensor scaled_i1_slope(In x) {
  return kBesselI0e(x) - (sign(x) * kBesselI1e(x)) - over_x(kBesselI1e, x, 1, exp(-abs(x)));
}

}  // namespace

constinit Elementwise kLgamma = function<[](In x) { return kDigamma(x); }>("Lgamma");
constinit Elementwise kDigamma = function<[](In x) { return kZeta(2, x); }>("Digamma");
constinit Elementwise kZeta = family<[](In s, In q) { return kZeta(s + 1, q) * -s; }>("Zeta");
constinit Elementwise kIgamma = family<gamma_density>("Igamma");
constinit Elementwise kIgammac = family<[](In a, In x) { return -gamma_density(a, x); }>("Igammac");

constinit Elementwise kBesselI0 = function<[](In x) { return kBesselI1(x); }>("BesselI0");
constinit Elementwise kBesselI1 =
    function<[](In x) { return kBesselI0(x) - over_x(kBesselI1, x, 1); }>("BesselI1");
constinit Elementwise kBesselI0e =
    function<[](In x) { return kBesselI1e(x) - (sign(x) * kBesselI0e(x)); }>("BesselI0e");
constinit Elementwise kBesselI1e = function<scaled_i1_slope>("BesselI1e");
constinit Elementwise kBesselJ0 = function<[](In x) { return -kBesselJ1(x); }>("BesselJ0");
constinit Elementwise kBesselJ1 =
    function<[](In x) { return kBesselJ0(x) - over_x(kBesselJ1, x, -1); }>("BesselJ1");
constinit Elementwise kBesselY0 = function<[](In x) { return -kBesselY1(x); }>("BesselY0");
constinit Elementwise kBesselY1 =
    function<[](In x) { return kBesselY0(x) - (kBesselY1(x) / x); }>("BesselY1");
constinit Elementwise kBesselK0 = function<[](In x) { return -kBesselK1(x); }>("BesselK0");
constinit Elementwise kBesselK1 =
    function<[](In x) { return -kBesselK0(x) - (kBesselK1(x) / x); }>("BesselK1");
constinit Elementwise kBesselK0e =
    function<[](In x) { return kBesselK0e(x) - kBesselK1e(x); }>("BesselK0e");
constinit Elementwise kBesselK1e =
    function<[](In x) { return (kBesselK1e(x) * (1 - (1 / x))) - kBesselK0e(x); }>("BesselK1e");

constinit Elementwise kGcd("Gcd", 2, Integer);
constinit Elementwise kNextAfter("NextAfter", 2, FloatOnly, {},
                                 [](Backward& b) { return Tensors{b.grad()}; });

}  // namespace sporeling::op
