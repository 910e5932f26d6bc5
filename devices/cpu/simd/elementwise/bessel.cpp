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

/// A fit over the whole range, to a relative 1e-9, which is enough for float32. Unlike Eigen's
/// pair of long series, it has no branches to compute both of.
template <int kOrder>
[[gnu::always_inline]] inline Doubles fitted_ie(Doubles x) {
  // Interpolated at Chebyshev's points in (7 - |x|) / (7 + |x|).
  static constexpr std::array kOfOrder0 = {
      0.575233967981,   0.312092636698,   0.258517144518,    0.244772860486,    0.25398356106,
      0.282749786573,   0.317146796292,   0.313401728064,    0.21120879866,     0.0143769822502,
      -0.136891913858,  -0.0904964996702, 0.0638782061743,   0.0802864419747,   -0.0326672785508,
      -0.0523563044361, 0.0186078152883,  0.0252618323607,   -0.00926596910058, -0.00782236565947,
      0.00307117512389, 0.00113741681992, -0.000475507928059};
  static constexpr std::array kOfOrder1 = {
      1.06479513222,    1.46256858646,     1.64163382834,    1.66642795539,   1.541627975,
      1.24792297518,    0.780447700975,    0.221800779507,   -0.20894816431,  -0.276760766286,
      -0.0219267710075, 0.175178909098,    0.0638708475359,  -0.107946048591, -0.0539204689463,
      0.063535064244,   0.0330607596093,   -0.0301677684689, -0.014755658408, 0.0094220004166,
      0.00422271924174, -0.00138803296115, -0.00057196572585};
  x = math::at_least(math::at_most(x, 1e100), -1e100);
  const Doubles inverse = 1.0 / (abs(x) + 7.0);
  const Doubles fit = math::polynomial((inverse * 14.0) - 1.0, kOrder == 0 ? kOfOrder0 : kOfOrder1);
  return kOrder == 0 ? sqrt(inverse) * fit : sqrt(inverse) * (x * inverse) * fit;
}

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

template <Function precise, Function fitted>
void define_first_kind(op::Elementwise& scaled, op::Elementwise& plain) {
  define_float32_on_doubles(scaled, [](Doubles x) { return fitted(x); });
  define_float32_on_doubles(plain, [](Doubles x) { return grown<fitted>(x); });
  define_on_vectors(scaled, kFloat64, [](Doubles x) { return precise(x); });
  define_on_vectors(plain, kFloat64, [](Doubles x) { return grown<precise>(x); });
}

void add_bessel_functions() {
  define_first_kind<i0e, fitted_ie<0>>(op::kBesselI0e, op::kBesselI0);
  define_first_kind<i1e, fitted_ie<1>>(op::kBesselI1e, op::kBesselI1);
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
