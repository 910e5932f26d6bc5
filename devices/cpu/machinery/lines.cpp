#include "sporeling/devices/cpu/machinery/lines.h"

namespace sporeling::cpu {

Dims nesting(const Tensor& x) {
  return x.is_contiguous() || x.repeats_elements() ? all_axes(x.rank()) : memory_order(x.strides());
}

Dims order_without(const Dims& order, const Dims& axes) {
  Dims rest;
  for (const int64_t axis : order) {
    if (axes.contains(axis)) continue;
    rest.push_back(axis - std::ranges::count_if(axes, [&](int64_t gone) { return gone < axis; }));
  }
  return rest;
}

Lines::Lines(const Tensor& tensor, int64_t axis)
    : order(nesting(tensor)),
      x(tensor.is_contiguous() ? tensor : arranged(tensor, order, tensor.dtype())) {
  int64_t* side = &outer;
  for (const int64_t other : order) {
    if (other == axis) {
      length = x.size(axis);
      side = &inner;
    } else {
      *side *= x.size(other);
    }
  }
}

}  // namespace sporeling::cpu
