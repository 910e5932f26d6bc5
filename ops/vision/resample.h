#pragma once

#include <memory>
#include <vector>

#include "sporeling/ops/op.h"

namespace sporeling {

/// How the value at a position between the elements is made from them.
enum class Filter : uint8_t {
  Nearest,  ///< The element at or before the position.
  Linear,
  Cubic,         ///< Keys' kernel with a = -0.75. The ends repeat.
  TabledCubic,   ///< The same, at the nearest 1/1024 of an element.
  TabledSpline,  ///< The same with a = -0.5. What lies beyond the ends has no weight.
  Area,          ///< The mean up to the next position, with parts of elements counted in part.
};

namespace op {

/// A sparse matrix with `taps` entries for each output. Entry `t` of output `o` is at
/// `t * outputs + o`. One with the weight 0 is padding, and must not pass on a NaN.
struct Taps {
  Taps transposed() const;

  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t taps = 0;
  std::vector<int32_t> sources;
  std::vector<double> weights;
};

/// (x), floating. Multiplies each line along `axis` by the matrix.
struct Resample {
  static constexpr std::string_view kName = "Resample";
  int64_t axis;
  std::shared_ptr<const Taps> matrix;
  /// What `resample` made the matrix from, and whether it was then transposed.
  double start;
  double step;
  Filter filter;
  bool transposed;
  void visit(Visitor& v) const {
    v("axis", axis)("start", start)("step", step)("filter", filter)("transposed", transposed);
    v("size", matrix->outputs);
  }
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
};

}  // namespace op

/// Gives `axis` the length `size`. Output `i` is the value at position `start + i * step`.
Tensor resample(const Tensor& x, int64_t axis, int64_t size, double start, double step,
                Filter filter);

}  // namespace sporeling
