#pragma once

#include "sporeling/devices/cpu/simd/machinery/elements.h"

namespace sporeling::cpu {

/// Lines of `length` elements. With a `stride` of 1 there are `count` of them, end to end.
/// Otherwise they are `count` neighbouring columns, at most `kMaxSoftmaxColumns`.
struct SoftmaxLines {
  int64_t count;
  int64_t length;
  int64_t stride;
  bool log;
};

inline constexpr int64_t kMaxSoftmaxColumns = 256;

template <class T>
struct SoftmaxLoops {
  void (*forward)(const SoftmaxLines& lines, const T* x, T* y);
  void (*backward)(const SoftmaxLines& lines, const T* gradient, const T* y, T* out);
  /// For rows. `slopes` becomes softmax(x) - shares, and `losses` has one value per row.
  void (*cross_entropy)(const SoftmaxLines& lines, const T* x, const T* shares, T* losses,
                        T* slopes);
  /// For rows. Writes the maximum of each, and the logarithm of its sum, to `statistics`.
  void (*summarize)(const SoftmaxLines& lines, const T* x, Wide<T>* statistics);
  /// For one row and its statistics: `slopes` becomes `factor * (softmax(x) - one_hot(label))`.
  void (*label_slopes)(int64_t length, const T* x, const Wide<T>* statistics, int64_t label,
                       Wide<T> factor, T* slopes);
  /// The softmax of rows, in place. Writes the maximum of each, and the inverse of its sum.
  void (*weigh)(const SoftmaxLines& lines, T* scores, Wide<T>* statistics);
  /// Zero where not `kept`, and `factor * x` elsewhere.
  void (*scale_kept)(int64_t count, const bool* kept, Wide<T> factor, const T* x, T* y);
  /// Adds `bias` to `scores`. Minus infinity hides a score, even one that is NaN.
  void (*add_bias)(int64_t count, const T* bias, T* scores);
};

}  // namespace sporeling::cpu
