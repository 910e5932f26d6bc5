#include "sporeling/devices/cpu/simd/elementwise/complex.h"

#include "sporeling/devices/cpu/simd/machinery/isa.h"

// Built without contraction, so that z * conj(z) is real.
namespace sporeling::cpu {
namespace {

template <class T>
bool multiply(std::complex<T>* result, const std::complex<T>* a, const std::complex<T>* b,
              int64_t count) {
  T* z = reinterpret_cast<T*>(result);
  const T* x = reinterpret_cast<const T*>(a);
  const T* y = reinterpret_cast<const T*>(b);
  T doubt = 0;
#pragma omp simd reduction(+ : doubt)
  for (int64_t i = 0; i < 2 * count; i += 2) {
    const T re = (x[i] * y[i]) - (x[i + 1] * y[i + 1]);
    const T im = (x[i] * y[i + 1]) + (x[i + 1] * y[i]);
    z[i] = re;
    z[i + 1] = im;
    doubt += (re * 0) + (im * 0);
  }
  return doubt == 0;
}

}  // namespace

template <>
const ComplexLoops<float>& loops_for<ComplexLoops<float>, kCompiledIsa>() {
  static constexpr ComplexLoops<float> kLoops = {multiply<float>};
  return kLoops;
}

template <>
const ComplexLoops<double>& loops_for<ComplexLoops<double>, kCompiledIsa>() {
  static constexpr ComplexLoops<double> kLoops = {multiply<double>};
  return kLoops;
}

}  // namespace sporeling::cpu
