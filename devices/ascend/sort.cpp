#include "sporeling/ops/sort.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::ascend {
namespace {

/// Int32 values in the order of `x`, with NaN above every number.
Tensor ranks_of(const Tensor& x) {
  const Tensor wide = widen(x);
  if (!is_floating(x.dtype())) return wide;
  // The bits of floats that are not negative are in order as integers.
  const Tensor magnitude = reinterpret(abs(wide), DType::Int32);
  return where(wide != wide, INT32_MAX,
               where(wide < 0, -magnitude, where(wide == 0, 0, magnitude)));
}

bool has_short_lines(const op::Sort& op, const KernelCall& call) {
  return call.inputs[0].size(op.axis) <= INT32_MAX;
}

void run_sort(const op::Sort& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const int64_t size = x.size(op.axis);
  const Tensor keys = cast(ranks_of(x), DType::Int64) * (op.descending ? -size : size);
  const Tensor positions = order_by(keys + positions_along(x, op.axis), op.axis, op.count);
  deliver(call, take_elements(x, op.axis, positions));
  deliver(call, positions);
}

void run_nonzero(const op::Nonzero& /*op*/, KernelCall& call) {
  const Tensor& mask = call.inputs[0];
  const auto count = item(sum(cast(mask, DType::Int64))).as<int64_t>();
  call.specs[0].shape[0] = count;
  const Tensor result = call.allocate();
  if (count == 0) return;
  const Tensor flat = detail::cheap_reshape(mask, {-1});
  const Tensor positions = positions_along(flat, 0);
  Tensor found = order_by(where(flat, positions, positions + flat.numel()), 0, count);
  for (int64_t axis = mask.rank() - 1; axis > 0; --axis) {
    const Tensor outer = trunc_div(found, mask.size(axis));
    copy_into(select(result, 1, axis), found - (outer * mask.size(axis)));
    found = outer;
  }
  copy_into(select(result, 1, 0), found);
}

}  // namespace

Tensor order_by(const Tensor& keys, int64_t axis, int64_t count) {
  Shape shape = keys.shape();
  shape[axis] = count;
  const Tensor positions = Tensor::empty(shape, DType::Int64, keys.device());
  aclnn::topk(keys, count, axis, false, true, blank(keys, shape), positions);
  return positions;
}

const Kernels kKernels([] {
  // A value and its position must fit in one int64 key.
  constexpr DTypes kNarrow = kComputable & ~(kFloat64 | only(DType::Int64));
  add_kernel<op::Sort, run_sort, kNarrow, has_short_lines>();
  add_kernel<op::Nonzero, run_nonzero, kBool>();
});

}  // namespace sporeling::ascend
