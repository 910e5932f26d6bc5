#include "sporeling/ops/gather.h"
#include "sporeling/devices/ascend/card.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::ascend {
namespace {

/// The positions of a call, made safe: what aclnn does with one out of range is not known, so each
/// is clamped, and the error waits for the next read.
struct Positions {
  /// Int64, counting through all the axes that the indices address as if they were one.
  Tensor merged;
  /// One boolean: whether every index was in range.
  Tensor valid;
};

Positions positions_in(const Tensor& x, TensorSpan indices, Indexing indexing, bool with_validity) {
  Positions result;
  int64_t axis = indexing.axis;
  for (const Tensor& index : indices) {
    const int64_t size = x.size(axis);
    Tensor given = cast(index, DType::Int64);
    Card::of(x).check_later(given, {acl::current_op, axis++, indexing.wrap ? -size : 0, size});
    if (indexing.wrap) given = where(given < 0, given + size, given);
    const Tensor safe = clamp(given, 0, size - 1);
    result.merged = result.merged.defined() ? (result.merged * size) + safe : safe;
    if (!with_validity) continue;
    const Tensor valid = all(safe == given);
    result.valid = result.valid.defined() ? logical_and(result.valid, valid) : valid;
  }
  return result;
}

void run_gather(const op::Gather& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const TensorSpan indices = call.inputs.subspan(1);
  const int64_t axis = op.indexing.axis;
  const Tensor positions = positions_in(x, indices, op.indexing, false).merged;
  deliver(call, op.indexing.along ? take_elements(x, axis, positions)
                                  : take_slices(in_three(x, axis, indices.size()), 1,
                                                detail::cheap_reshape(positions, {-1})));
}

/// `total` with the slices of `updates` added at `positions`. aclnn may leave those sums in `total`
/// too, and writes nothing if there are no updates.
Tensor add_spoiling(const Tensor& total, int64_t axis, const Tensor& positions,
                    const Tensor& updates) {
  if (updates.numel() == 0) return total;
  const Tensor result = blank(total, total.shape());
  aclnn::index_add(total, axis, positions, updates, Number{1, total.dtype()}, result);
  return result;
}

/// For each of `size` slots, one more than the number of the last update that names it, or 0.
/// aclnn's own scatters do not say which of several updates wins.
Tensor last_writers(const Tensor& positions, int64_t size) {
  // Where they are exact, the narrower dtypes keep both steps on the AI Core.
  const Tensor order =
      order_by(cast(positions, size <= (1 << 24) ? DType::Float32 : DType::Int64), 0);
  const Tensor numbers = cast(order + 1, order.numel() <= INT32_MAX ? DType::Int32 : DType::Int64);
  const Tensor sorted = take_slices(positions, 0, order);
  const Tensor is_last = sorted != pad(sorted, {-1}, {1}, -1);
  return sum_slices(where(is_last, numbers, 0), 0, sorted, size);
}

bool is_linear(const op::Scatter& op, const KernelCall& call) {
  return op.mode == ScatterMode::Assign ||
         (op.mode == ScatterMode::Add && contains(kComputable, call.inputs[0].dtype()));
}

void run_scatter(const op::Scatter& op, KernelCall& call) {
  if (call.inputs[1].numel() == 0) return;
  const bool adds = op.mode == ScatterMode::Add;
  const Tensor target = movable(call.inputs[0]);
  const TensorSpan indices = call.inputs.subspan(2);
  const int64_t axis = op.indexing.axis;
  const auto [merged, valid] = positions_in(target, indices, op.indexing, true);

  const bool along = op.indexing.along;
  const Tensor slots =
      along ? detail::cheap_reshape(target, {1, -1, 1}) : in_three(target, axis, indices.size());
  const Tensor positions =
      detail::cheap_reshape(along ? flat_positions(target.shape(), axis, merged) : merged, {-1});
  const Tensor updates =
      detail::cheap_reshape(movable(call.inputs[1]), {slots.size(0), -1, slots.size(2)});
  Tensor result;
  if (adds) {
    result = add_spoiling(widen(slots), 1, positions, where(valid, widen(updates), 0));
  } else {
    const Tensor writers = where(valid, last_writers(positions, slots.size(1)), 0);
    result =
        where(unsqueeze(writers > 0, 1), take_slices(updates, 1, maximum(writers - 1, 0)), slots);
  }
  copy_into(target, detail::cheap_reshape(result, target.shape()));
}

}  // namespace

Tensor take_slices(const Tensor& x, int64_t axis, const Tensor& positions) {
  Shape shape = x.shape();
  shape[axis] = positions.numel();
  const Tensor result = blank(x, shape);
  aclnn::index_select(movable(x), axis, positions, movable(result));
  return result;
}

Tensor sum_slices(const Tensor& updates, int64_t axis, const Tensor& positions, int64_t size) {
  Shape shape = updates.shape();
  shape[axis] = size;
  return add_spoiling(zeros(shape, updates.dtype(), updates.device()), axis, positions, updates);
}

Tensor take_elements(const Tensor& x, int64_t axis, const Tensor& positions) {
  if (movable(x).dtype() == DType::Int16) {
    // aclnnGather lacks this dtype.
    const Tensor flat = detail::cheap_reshape(flat_positions(x.shape(), axis, positions), {-1});
    return detail::cheap_reshape(take_slices(detail::cheap_reshape(x, {-1}), 0, flat),
                                 positions.shape());
  }
  Shape reached = positions.shape();
  reached[axis] = x.size(axis);
  const Tensor result = blank(x, positions.shape());
  aclnn::gather(movable(x.alias(reached, x.strides(), x.offset())), axis, positions,
                movable(result));
  return result;
}

Tensor flat_positions(const Shape& shape, int64_t axis, const Tensor& positions) {
  const Dims strides = contiguous_strides(shape);
  Tensor flat = positions * strides[axis];
  for (int64_t i = 0; i < positions.rank(); ++i) {
    if (i == axis || positions.size(i) <= 1) continue;
    flat = flat + (positions_along(positions, i) * strides[i]);
  }
  return flat;
}

const Kernels kKernels([] {
  add_kernel<op::Gather, run_gather, kMovable>();
  add_kernel<op::Scatter, run_scatter, kMovable, is_linear>();
});

}  // namespace sporeling::ascend
