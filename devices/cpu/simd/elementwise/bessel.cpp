#include <unsupported/Eigen/SpecialFunctions>

#include "sporeling/devices/cpu/simd/elementwise/on_vectors.h"
#include "sporeling/devices/cpu/simd/machinery/math.h"
#include "sporeling/ops/special.h"

// Eigen's Bessel functions, with their values at the ends of their ranges put right.
namespace sporeling::cpu {
namespace {

namespace eigen = Eigen::numext;

using Function = Doubles (*)(Doubles);

[[gnu::noinline]] Doubles i0e(Doubles x) { return eigen::bessel_i0e(x.data); }
[[gnu::noinline]] Doubles i1e(Doubles x) { return eigen::bessel_i1e(x.data); }

Doubles vanishing(Doubles x, Doubles value) {
  return select(abs(x) == math::kInfinity<double>, Doubles(0), value);
}

/// For a function of positive numbers that goes to `pole` at 0.
Doubles one_sided(Doubles x, Doubles value, double pole) {
  return select(x > 0.0, vanishing(x, value), select(x == 0.0, Doubles(pole), Doubles(NAN)));
}

[[gnu::noinline]] Doubles k0e(Doubles x) {
  return one_sided(x, eigen::bessel_k0e(x.data), INFINITY);
}
[[gnu::noinline]] Doubles k1e(Doubles x) {
  return one_sided(x, eigen::bessel_k1e(x.data), INFINITY);
}

template <Function scaled>
Doubles grown(Doubles x) {
  // By halves, since the exponential overflows before the result does.
  const Doubles near = math::at_least(math::at_most(x, 800), -800);
  const Doubles root = math::exp(abs(near) * 0.5);
  return scaled(near) * root * root;
}

void add_bessel_functions() {
  define_on_doubles(op::kBesselI0e, [](Doubles x) { return i0e(x); });
  define_on_doubles(op::kBesselI1e, [](Doubles x) { return i1e(x); });
  define_on_doubles(op::kBesselI0, [](Doubles x) { return grown<i0e>(x); });
  define_on_doubles(op::kBesselI1, [](Doubles x) { return grown<i1e>(x); });
  define_on_doubles(op::kBesselK0e, [](Doubles x) { return k0e(x); });
  define_on_doubles(op::kBesselK1e, [](Doubles x) { return k1e(x); });
  define_on_doubles(op::kBesselK0, [](Doubles x) { return k0e(x) * math::exp(-x); });
  define_on_doubles(op::kBesselK1, [](Doubles x) { return k1e(x) * math::exp(-x); });
  define_on_doubles(op::kBesselJ0,
                    [](Doubles x) { return vanishing(x, eigen::bessel_j0(x.data)); });
  define_on_doubles(op::kBesselJ1,
                    [](Doubles x) { return vanishing(x, eigen::bessel_j1(x.data)); });
  define_on_doubles(op::kBesselY0,
                    [](Doubles x) { return one_sided(x, eigen::bessel_y0(x.data), -INFINITY); });
  define_on_doubles(op::kBesselY1,
                    [](Doubles x) { return one_sided(x, eigen::bessel_y1(x.data), -INFINITY); });
}

}  // namespace

template <>
const BesselLoops& loops_for<BesselLoops, kCompiledIsa>() {
  static constexpr BesselLoops kLoops = {add_bessel_functions};
  return kLoops;
}

}  // namespace sporeling::cpu
