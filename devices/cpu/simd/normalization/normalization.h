#pragma once

#include "sporeling/devices/cpu/simd/machinery/elements.h"

namespace sporeling::cpu {

/// A part of a batch: `rows` rows that lie `stride` apart, each with `channels` neighbouring planes
/// of `plane` elements. In a channels-last tensor a plane is one element.
struct Slab {
  int64_t rows;
  int64_t stride;
  int64_t channels;
  int64_t plane;
};

/// The map `(x - center) * slope + offset + gradient * gain`, with each number given per channel.
template <class T>
struct ChannelMap {
  const T* center;
  const T* slope;
  const T* offset;
  const T* gain;
};

/// Rows that lie end to end, each normalised by itself.
template <class E, class T = Wide<E>>
struct Layers {
  int64_t rows;
  int64_t width;
  double epsilon;
  const E* x;
  const T* scale;
  /// Null for an RMS norm, whose `variance` is then the inverse of the root mean square.
  T* mean;
  T* variance;
};

/// For data of the element type `E`.
template <class E>
struct NormalizationLoops {
  using T = Wide<E>;

  /// Writes each channel's sums of `w` and of `w * (x - center)`, where `w` is the gradient or,
  /// if that is null, `x - center`.
  void (*sum_channels)(const Slab& slab, const E* x, const E* gradient, const T* center,
                       double* first, double* second);
  /// The gradient may be null.
  void (*map_channels)(const Slab& slab, const E* x, const E* gradient, const ChannelMap<T>& map,
                       E* out);
  /// Writes the statistics too.
  void (*normalize_layers)(const Layers<E>& layers, const T* shift, E* y);
  void (*divide_layers_by_rms)(const Layers<E>& layers, E* y);
  /// The gradients of the scale and the shift are plain sums over the rows, so keep those few.
  void (*differentiate_layers)(const Layers<E>& layers, const E* gradient, E* x_gradient,
                               T* scale_gradient, T* shift_gradient);
};

}  // namespace sporeling::cpu
