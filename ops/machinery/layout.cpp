#include "sporeling/ops/layout.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"

namespace sporeling::detail {
namespace {

/// The shortest axes, as far as is needed for no element of `place` to repeat at one position on
/// them.
Dims overlapping_axes(Tensor place) {
  Dims by_size = all_axes(place.rank());
  std::ranges::stable_sort(by_size, {}, [&](int64_t axis) { return place.size(axis); });
  Dims axes;
  for (const int64_t axis : by_size) {
    if (!place.repeats_elements()) break;
    axes.push_back(axis);
    place = narrow(place, axis, 0, 1);
  }
  return axes;
}

void add_by_slices(const Tensor& place, const Tensor& values, std::span<const int64_t> axes) {
  if (axes.empty()) return add_into(place, values);
  for (int64_t i = 0; i < place.size(axes[0]); ++i) {
    add_by_slices(narrow(place, axes[0], i, 1), narrow(values, axes[0], i, 1), axes.subspan(1));
  }
}

}  // namespace

void Layout::require_within(std::string_view op, int64_t count) const {
  const bool empty = element_count(op, shape) == 0;
  bool valid = shape.size() == strides.size() && offset >= 0;
  int64_t last = offset;
  for (size_t i = 0; valid && i < shape.size(); ++i) {
    int64_t reach = 0;
    valid = strides[i] >= 0 && !__builtin_mul_overflow(shape[i] - 1, strides[i], &reach) &&
            !__builtin_add_overflow(last, reach, &last);
  }
  if (!valid || (!empty && last >= count)) {
    fail<ValueError>(op, "the layout must stay within the ", count, " elements, but got shape ",
                     shape, ", strides ", strides, " and offset ", offset);
  }
}

Tensor Layout::view_of(const Tensor& flat) const {
  return as_strided(flat, shape, strides, offset);
}

Tensor Layout::spread(const Tensor& values, int64_t count) const {
  Tensor flat = zeros({count}, values.dtype(), values.device());
  const Tensor place = view_of(flat);
  if (!place.repeats_elements()) {
    copy_into(place, values);
    return flat;
  }
  // Sliding windows are a few large slices, which need no positions.
  constexpr int64_t kLargeSlice = 2048;
  if (values.numel() > kLargeSlice && !is_half(values.dtype()) && may_take_shortcuts()) {
    const Dims axes = overlapping_axes(place);
    int64_t slice = values.numel();
    for (const int64_t axis : axes) slice /= shape[axis];
    if (slice >= kLargeSlice) {
      add_by_slices(place, values, axes);
      return flat;
    }
  }
  const Tensor positions = view_of(arange(0, count, 1, DType::Int64, values.device()));
  scatter_into(flat, {&positions, 1}, values, {}, ScatterMode::Add);
  return flat;
}

}  // namespace sporeling::detail
