#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling::op {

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

}  // namespace sporeling::op
