#pragma once

#include <optional>

#include "sporeling/ops/resample.h"

// Resizing the spatial axes of (batch, channels, ...). The result never shares the input's memory.
namespace sporeling {

/// Which points of the input and the output coincide.
enum class Alignment : uint8_t {
  Corners,     ///< The centres of the first and of the last elements.
  HalfPixel,   ///< Their outer edges.
  Asymmetric,  ///< Only the first elements.
};

/// `sizes` has a length per spatial axis. So has `scales`, or else they follow from the lengths.
/// Only `Filter::Nearest` takes integers.
Tensor resize(const Tensor& x, const Dims& sizes, Filter filter, Alignment alignment,
              std::span<const double> scales = {});

/// Either `size` or `scale_factor` is given, with one value for all spatial axes or one for each.
struct InterpolateOptions {
  Dims size{};
  std::vector<double> scale_factor{};
  /// "nearest", "nearest-exact" or "area"; "linear" for one axis, "bilinear" or "bicubic" for two,
  /// and "trilinear" for three.
  std::string mode = "nearest";
  /// For the last four modes.
  std::optional<bool> align_corners = std::nullopt;
  /// Whether the positions follow from the rounded sizes, and not from `scale_factor`.
  bool recompute_scale_factor = false;
  /// The filter of "bicubic". By default it is `ops.interpolate`'s, and `Cubic` is that of `mint`.
  std::optional<Filter> cubic = std::nullopt;
};

Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace sporeling
