#pragma once

#include "sporeling/core/tensor.h"

namespace sporeling::detail {

/// Where a view's elements lie in a flat run of memory. Gradients use it to undo any chain of views
/// in one step.
struct Layout {
  Shape shape;
  Dims strides;
  int64_t offset;

  /// The layout of `view`, counted from the first element of `base`.
  static Layout within(const Tensor& base, const Tensor& view) {
    return {view.shape(), view.strides(), view.numel() > 0 ? view.offset() - base.offset() : 0};
  }

  void require_within(std::string_view op, int64_t count) const;
  Tensor view_of(const Tensor& flat) const;
  /// `count` zeros, with each of `values` added at its place.
  Tensor spread(const Tensor& values, int64_t count) const;
};

}  // namespace sporeling::detail
