#include "sporeling/ops/sort.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::ascend {
namespace {

/// Int64 values in the order of the float64 `x`, with NaN above every number.
Tensor ranks_of(const Tensor& x) {
  // The bits of floats that are not negative are in order as integers.
  const Tensor magnitude = reinterpret(abs(x), DType::Int64);
  return where(x != x, INT64_MAX, where(x < 0, -magnitude, where(x == 0, 0, magnitude)));
}

Tensor order_of(const Tensor& x, int64_t axis, bool descending) {
  if (contains(kWideIntegers | kFloat64, x.dtype())) {
    const Tensor keys = is_floating(x.dtype()) ? ranks_of(x) : x;
    return order_by(descending ? -1 - keys : keys, axis);
  }
  const Tensor wide = cast(x, DType::Float32);
  const Tensor keys = where(wide == 0, 0, descending ? -wide : wide);
  if (!is_floating(x.dtype())) return order_by(keys, axis);
  // aclnn does not say where NaN goes, and no float is free to stand for it, so it gets a pass.
  const Tensor is_nan = wide != wide;
  const Tensor first = order_by(where(is_nan, 0, keys), axis);
  const Tensor goes_last = cast(descending ? logical_not(is_nan) : is_nan, DType::Float32);
  return take_elements(first, axis, order_by(take_elements(goes_last, axis, first), axis));
}

void run_sort(const op::Sort& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor order = order_of(x, op.axis, op.descending);
  const Tensor positions =
      op.count < x.size(op.axis) ? clone(narrow(order, op.axis, 0, op.count)) : order;
  deliver(call, take_elements(x, op.axis, positions));
  deliver(call, positions);
}

void run_nonzero(const op::Nonzero& /*op*/, KernelCall& call) {
  const Tensor& mask = call.inputs[0];
  const auto count = item(sum(cast(mask, DType::Int64))).as<int64_t>();
  call.specs[0].shape[0] = count;
  const Tensor result = call.allocate();
  if (count == 0) return;
  const Tensor is_unset = cast(logical_not(detail::cheap_reshape(mask, {-1})), DType::Float32);
  Tensor found = narrow(order_by(is_unset, 0), 0, 0, count);
  for (int64_t axis = mask.rank() - 1; axis > 0; --axis) {
    const Tensor outer = floor_div(found, mask.size(axis));
    copy_into(select(result, 1, axis), found - (outer * mask.size(axis)));
    found = outer;
  }
  copy_into(select(result, 1, 0), found);
}

}  // namespace

Tensor order_by(const Tensor& keys, int64_t axis) {
  const Tensor positions = Tensor::empty(keys.shape(), DType::Int64, keys.device());
  aclnn::sort(keys, true, axis, false, blank(keys, keys.shape()), positions);
  return positions;
}

const Kernels kKernels([] {
  add_kernel<op::Sort, run_sort, kComputable>();
  add_kernel<op::Nonzero, run_nonzero, kBool>();
});

}  // namespace sporeling::ascend
