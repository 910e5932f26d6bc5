#pragma once

#include <complex>
#include <cstdint>

namespace sporeling::cpu {

template <class T>
struct ComplexLoops {
  /// Returns whether every result is finite. `result` may be `a`.
  bool (*multiply)(std::complex<T>* result, const std::complex<T>* a, const std::complex<T>* b,
                   int64_t count);
};

}  // namespace sporeling::cpu
