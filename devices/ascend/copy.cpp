#include "sporeling/devices/ascend/kernels.h"

namespace sporeling::ascend {
namespace {

/// The values of `x` as `dtype`, perhaps as a view of it.
Tensor converted(const Tensor& x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  // aclnn's casts are not known to wrap, nor to take NaN for true.
  if (is_integer(from) && is_integer(dtype) && item_size(dtype) <= item_size(from)) {
    return reinterpret(x, dtype);
  }
  if (is_floating(from) && dtype == DType::Bool) return x != 0;
  if (is_floating(from) && is_integer(dtype) && item_size(dtype) < 4) {
    return reinterpret(converted(x, DType::Int32), dtype);
  }
  const Tensor result = Tensor::empty(x.shape(), dtype, x.device());
  aclnn::cast(from == DType::Bool ? contiguous(x) : x, dtype, result);
  return result;
}

void write(const Tensor& target, const Tensor& value) {
  const Tensor slots = movable(target);
  if (!value.is_literal()) {
    return aclnn::inplace_copy(slots, movable(converted(value, target.dtype())));
  }
  uint64_t bits = 0;
  value.literal_value().store(&bits, target.dtype());
  aclnn::inplace_fill_scalar(slots, Number{Scalar::load(&bits, slots.dtype()), slots.dtype()});
}

bool converts(const Tensor& value, DType dtype) {
  if (value.is_literal() || value.dtype() == dtype) return contains(kMovable, dtype);
  return contains(kComputable, value.dtype()) && contains(kComputable, dtype);
}

bool can_copy(const op::Copy& /*op*/, const KernelCall& call) {
  return converts(call.inputs[1], call.inputs[0].dtype());
}

void run_copy(const op::Copy& /*op*/, KernelCall& call) { write(call.inputs[0], call.inputs[1]); }

bool can_cast(const op::Cast& op, const KernelCall& call) {
  return converts(call.inputs[0], op.dtype);
}

void run_cast(const op::Cast& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor values = x.is_literal() ? x : converted(x, op.dtype);
  if (&values.storage() != &x.storage() && values.is_contiguous()) return deliver(call, values);
  write(call.allocate(), values);
}

void run_concat(const op::Concat& op, KernelCall& call) {
  Tensors parts;
  for (const Tensor& part : call.inputs) {
    if (part.numel() > 0) parts.push_back(movable(part));
  }
  aclnn::cat(Ins(parts), op.axis, movable(call.allocate()));
}

void run_flip(const op::Flip& op, KernelCall& call) {
  aclnn::flip(movable(call.inputs[0]), op.axes, movable(call.allocate()));
}

void run_range(const op::Range& op, KernelCall& call) {
  const Tensor& target = call.inputs[0];
  // aclnn would work out the length from a rounded end, so it only counts.
  Tensor values = Tensor::empty(target.shape(), DType::Int64, target.device());
  aclnn::arange(Number{0, DType::Int64}, Number{target.numel(), DType::Int64},
                Number{1, DType::Int64}, values);
  if (is_floating(op.start.dtype()) || is_floating(op.step.dtype())) {
    values = cast(values, DType::Float64);
  }
  if (op.step.as<double>() != 1) values = values * op.step;
  if (op.start.as<double>() != 0) values = values + op.start;
  copy_into(target, values);
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Copy, run_copy, kMovable, can_copy>();
  add_kernel<op::Cast, run_cast, kMovable, can_cast>();
  add_kernel<op::Concat, run_concat, kMovable>();
  add_kernel<op::Flip, run_flip, kMovable>();
  add_kernel<op::Range, run_range, kComputable>();
});

}  // namespace sporeling::ascend
