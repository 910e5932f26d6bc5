#include <cmath>

#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/scan.h"

namespace sporeling::ascend {
namespace {

/// Launches a reduction that keeps its axes. They are always listed, as none may mean all.
template <auto& launch>
Tensor reduced(const Tensor& x, const Dims& axes, const auto&... options) {
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  const Tensor result = blank(x, shape);
  launch(x, axes.empty() ? Dims{0} : axes, true, options..., result);
  return result;
}

void run_sum(const op::Sum& op, KernelCall& call) {
  const Tensor x = widen(call.inputs[0]);
  if (x.numel() == 0) return copy_into(call.allocate(), 0);
  deliver(call, reduced<aclnn::reduce_sum>(x, op.axes, x.dtype()));
}

void run_mean(const op::Mean& op, KernelCall& call) {
  const Tensor x = widen(call.inputs[0]);
  const bool floating = is_floating(x.dtype());
  if (x.numel() == 0) return copy_into(call.allocate(), floating ? NAN : 0);
  if (floating) return deliver(call, reduced<aclnn::mean>(x, op.axes, x.dtype()));
  const Tensor total = sum(cast(x, DType::Int64), op.axes, true);
  deliver(call, trunc_div(total, x.numel() / total.numel()));
}

void run_prod(const op::Prod& op, KernelCall& call) {
  if (call.inputs[0].numel() == 0) return copy_into(call.allocate(), 1);
  Tensor x = clone(widen(call.inputs[0]));
  for (const int64_t axis : op.axes) {
    while (x.size(axis) > 1) {
      const int64_t half = x.size(axis) / 2;
      const int64_t rest = x.size(axis) - half;
      const Tensor front = narrow(x, axis, 0, half);
      copy_into(front, front * narrow(x, axis, rest, half));
      x = narrow(x, axis, 0, rest);
    }
  }
  deliver(call, clone(x));
}

template <class Op, auto& launch>
void run_extreme(const Op& op, KernelCall& call) {
  deliver(call, reduced<launch>(call.inputs[0], op.axes));
}

/// aclnnArgMax and aclnnArgMin do not say which of several equals they pick.
template <class Op, auto extreme>
void run_locate(const Op& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor wins = logical_or(x == extreme(x, {op.axis}, true), x != x);
  deliver(call, amin(where(wins, positions_along(x, op.axis), x.size(op.axis)), {op.axis}, true));
}

void run_cumsum(const op::CumSum& op, KernelCall& call) {
  const Tensor x = widen(call.inputs[0]);
  const Tensor result = blank(x, x.shape());
  aclnn::cumsum(x, op.axis, x.dtype(), result);
  deliver(call, result);
}

/// Each round doubles how many elements every position has taken in.
void run_cumprod(const op::CumProd& op, KernelCall& call) {
  const Tensor x = clone(widen(call.inputs[0]));
  const int64_t size = x.rank() > 0 ? x.size(op.axis) : 1;
  for (int64_t reach = 1; reach < size; reach *= 2) {
    const Tensor later = narrow(x, op.axis, reach, size - reach);
    copy_into(later, narrow(x, op.axis, 0, size - reach) * later);
  }
  deliver(call, x);
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Sum, run_sum, kComputable>();
  // The exact sum of int64 values needs a wider type than the card has.
  add_kernel<op::Mean, run_mean, kComputable & ~only(DType::Int64)>();
  add_kernel<op::Prod, run_prod, kComputable>();
  add_kernel<op::Max, run_extreme<op::Max, aclnn::amax>, kComputable>();
  add_kernel<op::Min, run_extreme<op::Min, aclnn::amin>, kComputable>();
  add_kernel<op::ArgMax, run_locate<op::ArgMax, amax>, kComputable>();
  add_kernel<op::ArgMin, run_locate<op::ArgMin, amin>, kComputable>();
  add_kernel<op::CumSum, run_cumsum, kComputable>();
  add_kernel<op::CumProd, run_cumprod, kComputable>();
});

}  // namespace sporeling::ascend
