#pragma once

#include <cstdint>
#include <span>

#include "sporeling/devices/cpu/simd/machinery/epilogue.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

/// How far ahead memory is fetched.
inline constexpr int64_t kPixelsAhead = 16;

/// Where one tap of a window finds its first channel, in elements.
struct Tap {
  int64_t source;
  int64_t weight;
  /// Whether no earlier pixel has read its source, which is then worth fetching ahead.
  bool is_first;
};

/// Evenly spaced pixels whose windows have the same taps inside the image. Channels are adjacent.
struct PixelRun {
  std::span<const Tap> taps;
  int64_t pixels;
  int64_t channels;
  /// From one pixel to the next, in elements.
  int64_t source_step;
  int64_t target_step;
  /// Whether the taps come in threes, whose sources are `source_step` apart.
  bool slides;
  /// What `gather` fetches meanwhile, by its distance in bytes from the target.
  std::span<const int64_t> companions;
  /// For `gather`. May be null.
  const Epilogue* epilogue;
};

template <class T>
struct DepthwiseLoops {
  /// Each target becomes the sum over the taps of source times weight, plus any bias.
  void (*gather)(const PixelRun& run, const T* source, const T* weights, const T* bias, T* target);
  /// Each tap's weight grows by the sum over the pixels of source times target.
  void (*correlate)(const PixelRun& run, const T* source, const T* target, T* weights);
};

}  // namespace sporeling::cpu
