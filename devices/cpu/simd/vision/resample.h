#pragma once

#include <cstdint>

namespace sporeling::cpu {

/// An `op::Taps` with weights of the elements' type.
template <class T>
struct TapTable {
  int64_t outputs;
  int64_t taps;
  const int32_t* sources;
  const T* weights;
};

template <class T>
struct ResampleLoops {
  /// One line of adjacent elements.
  void (*line)(const TapTable<T>& table, const T* x, T* y);
  /// One output of `width` neighbouring lines.
  void (*row)(const TapTable<T>& table, int64_t output, int64_t width, const T* x, T* y);
};

}  // namespace sporeling::cpu
