#pragma once

#include <cstdint>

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
  /// Adds `bias` to `scores`. Minus infinity hides a score, even one that is NaN.
  void (*add_bias)(int64_t count, const T* bias, T* scores);
};

}  // namespace sporeling::cpu
