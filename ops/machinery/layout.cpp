#include "sporeling/ops/layout.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"

namespace sporeling::detail {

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
  if (const Tensor place = view_of(flat); !place.repeats_elements()) {
    copy_into(place, values);
    return flat;
  }
  const Tensor positions = view_of(arange(0, count, 1, DType::Int64, values.device()));
  scatter_into(flat, {&positions, 1}, values, {}, ScatterMode::Add);
  return flat;
}

}  // namespace sporeling::detail
