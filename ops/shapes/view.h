#pragma once

#include "sporeling/ops/op.h"

// Views share their input's memory and need no kernel. A write to one reaches the other.
namespace sporeling {

/// One size may be -1. It is a view if strides can express that in the visible layout
/// (core/arrangement.h), as for any op's result, and otherwise a copy.
Tensor reshape(const Tensor& x, Shape shape);
/// Merges the axes from `first` to `last`, both included.
Tensor flatten(const Tensor& x, int64_t first = 0, int64_t last = -1);
Tensor unsqueeze(const Tensor& x, int64_t axis);
/// Drops `axes`, which must have size 1. None means every axis of size 1.
Tensor squeeze(const Tensor& x, const Dims& axes = {});
Tensor permute(const Tensor& x, const Dims& axes);
Tensor transpose(const Tensor& x, int64_t first = -2, int64_t second = -1);
Tensor move_axis(const Tensor& x, int64_t from, int64_t to);
/// A size of -1 keeps that of `x`.
Tensor broadcast_to(const Tensor& x, Shape shape);

Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length);
/// Position `index` along `axis`, without that axis.
Tensor select(const Tensor& x, int64_t axis, int64_t index);
Tensors split(const Tensor& x, const Dims& sizes, int64_t axis = 0);
Tensors unbind(const Tensor& x, int64_t axis = 0);
/// The two axes give way to a last one along their diagonal.
Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t first = 0, int64_t second = 1);
/// Any layout over the row-major elements of `x`. Elements may repeat.
Tensor as_strided(const Tensor& x, Shape shape, Dims strides, int64_t offset = 0);

/// A complex tensor as reals, with a last axis for the real and the imaginary part.
Tensor view_as_real(const Tensor& z);
/// The inverse. The result is a copy if the pairs do not lie as complex numbers do.
Tensor view_as_complex(const Tensor& pairs);

/// The same memory, as a constant.
inline Tensor stop_gradient(const Tensor& x) { return x.alias(); }

namespace detail {

// For compositions, gradient rules and kernels, whose results nobody writes through. These go by
// the actual strides, so whether they copy depends on the layout that the device chose.
Tensor cheap_reshape(const Tensor& x, Shape shape);
Tensor cheap_flatten(const Tensor& x, int64_t first = 0, int64_t last = -1);

/// Selects `length` positions of one axis, `step` apart.
struct AxisRange {
  int64_t start;
  int64_t length;
  int64_t step = 1;
  /// The bounds as in a Python slice, which tell what is selected from an axis of another size.
  int64_t from = start;
  int64_t to = start + (length * step);
};
using AxisRanges = SmallVector<AxisRange, 4>;
inline AxisRange whole_axis(int64_t size) { return {0, size, 1, 0, INT64_MAX}; }
/// Position `index`, which may count from the end. Throws IndexError.
AxisRange one_position(int64_t index, int64_t size);

/// The bytes of `x` as `dtype`, a constant. For another element size, `x` must be contiguous, and
/// its last axis is scaled to fit.
Tensor reinterpreted(const Tensor& x, DType dtype);

/// The view of one range per axis of `x`, all in bounds and with positive steps. `shape` is their
/// lengths with axes of size 1 added or left out.
Tensor slice(const Tensor& x, AxisRanges ranges, Shape shape);

}  // namespace detail
}  // namespace sporeling
