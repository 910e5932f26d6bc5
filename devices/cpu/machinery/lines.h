#pragma once

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"

namespace sporeling::cpu {

/// The axes of `x`, outermost in memory first. A broadcast tensor counts as row-major.
Dims nesting(const Tensor& x);

/// `order` without `axes`, renumbered as the axes of a result that lacks them.
Dims order_without(const Dims& order, const Dims& axes);

/// The lines along one axis of a dense tensor, whose memory reads as [outer, length, inner].
struct Lines {
  /// Copies `tensor` unless it is dense.
  Lines(const Tensor& tensor, int64_t axis);

  /// `other`, which has the shape of `x`, in the same layout.
  Tensor alike(const Tensor& other) const {
    const bool same = other.dtype() == x.dtype() && other.strides() == x.strides();
    return same ? other : arranged(other, order, x.dtype());
  }

  /// The next output of `call`, with its axes nested as those of `x`.
  Tensor allocate(KernelCall& call) const {
    return x.is_contiguous() ? call.allocate() : call.allocate(order);
  }

  /// `width` neighbouring lines from `column` on, at `count` outer positions from `first` on.
  /// Either the width is all of `inner`, or the count is 1.
  struct Strip {
    int64_t first;
    int64_t count;
    int64_t column;
    int64_t width;
  };

  /// Calls `body(strip)` in parallel. An element costs about `work` cheap operations.
  template <class Body>
  void for_each_strip(int64_t max_width, int64_t work, const Body& body) const {
    const int64_t strips = divide_up(inner, max_width);
    const int64_t grain = grain_for(length * std::min(inner, max_width) * work);
    parallel_for(outer * strips, grain, [&](int64_t begin, int64_t end) {
      if (strips == 1) return body(Strip{begin, end - begin, 0, inner});
      for (int64_t i = begin; i < end; ++i) {
        const int64_t column = i % strips * max_width;
        body(Strip{i / strips, 1, column, std::min(max_width, inner - column)});
      }
    });
  }

  Dims order;
  Tensor x;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace sporeling::cpu
