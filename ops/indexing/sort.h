#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (x) -> the first `count` values in order along `axis`, and their int64 positions. The order is
/// stable, and NaN is above every number.
struct Sort {
  static constexpr std::string_view kName = "Sort";
  static constexpr Reads kReads = always(output_value(1));
  int64_t axis;
  int64_t count;
  bool descending;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axis", axis)("count", count)("descending", descending); }
};

}  // namespace op

// Both return the values and their positions.
Tensors sort(const Tensor& x, int64_t axis = -1, bool descending = false);
Tensors topk(const Tensor& x, int64_t k, int64_t axis = -1, bool largest = true);

}  // namespace sporeling
