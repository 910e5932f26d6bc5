#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

// The loops of the data pipeline's image transforms. They are no ops: they work on the host's
// arrays and on the calling thread, since a pipeline gives each of its workers whole images.
namespace sporeling::cpu {

/// Rows of pixels whose channels are adjacent. A result's rows are adjacent too.
template <class T>
struct Image {
  const T* data;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t row_stride;

  const T* row(int64_t y) const { return data + (y * row_stride); }
};

/// What pixels are computed in. Bytes are rounded and saturated as they are stored.
template <class T>
using Level = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// Along one axis, each of `outputs` positions sums `count` weighted positions of the input.
template <class T>
struct Taps {
  int64_t outputs;
  int64_t count;
  const int32_t* sources;
  const Level<T>* weights;
};

template <class T>
struct PixelLoops {
  void (*filter)(const Image<T>& x, const Taps<T>& down, const Taps<T>& across, T* y);
  /// `matrix` has a row for each channel of the result: a weight for each of `x`, and an offset.
  /// It makes 1 or 3 channels from 1, 3 or 4.
  void (*mix)(const Image<T>& x, const Level<T>* matrix, int64_t channels, T* y);
  /// Copies 1, 3 or 4 channels to 3 or 4: grey is repeated, and a missing alpha is `opaque`.
  void (*arrange)(const Image<T>& x, int64_t channels, bool swaps_red_and_blue, T opaque, T* y);
  /// Adds the values of each channel to its entry of `sums`.
  void (*sum)(const Image<T>& x, double* sums);
  /// For three channels, and a `turn` from 0 to 1.
  void (*turn_hue)(const Image<T>& x, Level<T> turn, T* y);
  /// The 3 x 3 matrix `back` takes (column, row, 1) of the result to a place in `x`, which is
  /// sampled with 1, 2 or 4 `taps` each way. Around `x` lies the pixel `fill`.
  void (*warp)(const Image<T>& x, const double* back, int64_t taps, const Level<T>* fill,
               int64_t height, int64_t width, T* y);
};

struct ByteLoops {
  /// Copies the pixels at some rows and columns. A pixel's bytes count as its channels.
  void (*pick)(const Image<uint8_t>& x, const int32_t* rows, int64_t height, const int32_t* columns,
               int64_t width, uint8_t* y);
  /// `table` has 256 entries of `size` bytes (1, 2, 4 or 8) for each channel. The `strides` of the
  /// result's rows, columns and channels count entries.
  void (*look_up)(const Image<uint8_t>& x, const void* table, int64_t size,
                  const std::array<int64_t, 3>& strides, void* y);
  /// Adds to 256 `counts` for each channel.
  void (*count)(const Image<uint8_t>& x, int64_t* counts);
};

}  // namespace sporeling::cpu
