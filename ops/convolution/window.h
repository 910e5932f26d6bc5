#pragma once

#include "sporeling/core/shape.h"

namespace sporeling {

class Visitor;

/// How a window slides over the spatial axes of a tensor shaped (batch, channels, spatial...).
/// Each list has one value for all the axes, or one per axis.
struct Sliding {
  Dims stride = {1};
  /// May also be a (before, after) pair per axis, first axis first.
  Dims padding = {0};
  Dims dilation = {1};
  /// Pads so that the output size is ceil(input / stride), with the odd cell at the end.
  bool same = false;
};

namespace op {

/// A `Sliding` that has been checked and worked out for one input, with a value per spatial axis.
/// Tap `k` of output `o` reads input `o * stride - before + k * dilation`.
struct Window {
  /// With `ceil_mode`, a last window may reach past `after`, if it starts before the input's end.
  Window(std::string_view op, const Shape& input_shape, const Dims& window_size,
         const Sliding& sliding, bool ceil_mode = false);
  Window() = default;

  /// (batch, channels, output...).
  Shape result_shape(int64_t batch, int64_t channels) const;
  Visitor& visit(Visitor& v) const;

  Dims input;
  Dims output;
  Dims size;
  Dims stride;
  Dims dilation;
  Dims before;
  Dims after;
  /// How the padding and the output were found, which tells what they are for another input.
  bool same = false;
  bool rounds_up = false;
};

/// `values` with one entry per axis, each at least `lowest`.
Dims per_axis(std::string_view op, std::string_view name, const Dims& values, size_t axes,
              int64_t lowest);

}  // namespace op
}  // namespace sporeling
