#pragma once

#include <cstdint>
#include <span>

namespace sporeling::cpu {

/// Neighbouring windows of one shape in a channels-last image. Positions count pixels.
struct WindowRun {
  int64_t channels;
  int64_t count;
  /// The position of the first window's first tap, and how far each window is from the last.
  int64_t start;
  int64_t step;
  /// The position of each tap relative to the first, ascending.
  std::span<const int64_t> taps;
};

/// Each takes a whole unpooled image, and the pooled pixels of the run.
template <class T>
struct PoolingLoops {
  /// `positions` may be null.
  void (*maximum)(const WindowRun& run, const T* image, T* pooled, int32_t* positions);
  /// Sends each gradient to the tap at its position, with `overwrite` as in `share_out`.
  void (*route)(const WindowRun& run, const T* pooled, const int32_t* positions, bool overwrite,
                T* image);
  void (*average)(const WindowRun& run, const T* image, T divisor, T* pooled);
  /// Adds each window's share to its taps, or with `overwrite` stores it there.
  void (*share_out)(const WindowRun& run, const T* pooled, T divisor, bool overwrite, T* image);
};

}  // namespace sporeling::cpu
