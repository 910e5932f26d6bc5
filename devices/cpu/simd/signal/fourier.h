#pragma once

#include <complex>
#include <cstdint>

namespace sporeling::cpu {

/// The largest prime factor of a length that the loop takes. Its time grows with each factor.
inline constexpr int64_t kLargestRadix = 97;

/// Lines of real or complex numbers. Either a line's numbers are neighbours, or the lines are.
template <class T>
struct Signals {
  T* data;
  /// How many numbers of each line are in memory.
  int64_t count;
  int64_t parts;
  int64_t line_step;
  int64_t number_step;
};

template <class T>
struct FourierLoops {
  /// How many lines are transformed at once, one in each lane of a vector.
  int64_t lanes;
  /// Transforms at most `lanes` lines. `roots` has the `length` powers of the root of unity, and
  /// `room` is aligned for `4 * length * lanes` elements.
  void (*transform)(const Signals<T>& from, const Signals<T>& to, int64_t lines,
                    const std::complex<T>* roots, int64_t length, T* room);
};

}  // namespace sporeling::cpu
