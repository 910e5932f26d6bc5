#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling {
namespace op {

// These compute in float64, whatever the dtype.
extern Elementwise kLgamma, kDigamma;
/// (s, q): the sum of (q + k) ** -s. Only `q` has a gradient.
extern Elementwise kZeta;
/// (a, x): the shares of the gamma integral below and above `x`. Only `x` has a gradient, and `a`
/// may be 1e8 at most.
extern Elementwise kIgamma, kIgammac;
/// An "e" scales I by exp(-|x|), and K by exp(x).
extern Elementwise kBesselI0, kBesselI1, kBesselI0e, kBesselI1e, kBesselJ0, kBesselJ1, kBesselY0,
    kBesselY1, kBesselK0, kBesselK1, kBesselK0e, kBesselK1e;

extern Elementwise kGcd;
/// (x, target), of one dtype: the float next to `x` on the way to `target`.
extern Elementwise kNextAfter;

}  // namespace op

inline Tensor lgamma(Tensor x) { return op::kLgamma(std::move(x)); }
inline Tensor digamma(Tensor x) { return op::kDigamma(std::move(x)); }
inline Tensor zeta(Operand s, Operand q) { return op::kZeta(std::move(s), std::move(q)); }
inline Tensor igamma(Operand a, Operand x) { return op::kIgamma(std::move(a), std::move(x)); }
inline Tensor igammac(Operand a, Operand x) { return op::kIgammac(std::move(a), std::move(x)); }
inline Tensor bessel_i0(Tensor x) { return op::kBesselI0(std::move(x)); }
inline Tensor bessel_i1(Tensor x) { return op::kBesselI1(std::move(x)); }
inline Tensor bessel_i0e(Tensor x) { return op::kBesselI0e(std::move(x)); }
inline Tensor bessel_i1e(Tensor x) { return op::kBesselI1e(std::move(x)); }
inline Tensor bessel_j0(Tensor x) { return op::kBesselJ0(std::move(x)); }
inline Tensor bessel_j1(Tensor x) { return op::kBesselJ1(std::move(x)); }
inline Tensor bessel_y0(Tensor x) { return op::kBesselY0(std::move(x)); }
inline Tensor bessel_y1(Tensor x) { return op::kBesselY1(std::move(x)); }
inline Tensor bessel_k0(Tensor x) { return op::kBesselK0(std::move(x)); }
inline Tensor bessel_k1(Tensor x) { return op::kBesselK1(std::move(x)); }
inline Tensor bessel_k0e(Tensor x) { return op::kBesselK0e(std::move(x)); }
inline Tensor bessel_k1e(Tensor x) { return op::kBesselK1e(std::move(x)); }
inline Tensor gcd(Operand a, Operand b) { return op::kGcd(std::move(a), std::move(b)); }
inline Tensor next_after(Operand x, Operand target) {
  return op::kNextAfter(std::move(x), std::move(target));
}

}  // namespace sporeling
