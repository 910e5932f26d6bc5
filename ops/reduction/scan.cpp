#include "sporeling/ops/scan.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/sort.h"

namespace sporeling {
namespace {

using detail::shifted;

template <class Op>
Tensor scan(const Tensor& x, int64_t axis) {
  if (x.rank() == 0)
    return detail::cheap_reshape(scan<Op>(detail::cheap_reshape(x, {1}), axis), {});
  return detail::compute(Op{wrap_axis(Op::kName, axis, x.rank())}, {x});
}

Tensors running_extremes(const Tensor& x, int64_t axis, bool largest) {
  axis = wrap_axis(largest ? "Cummax" : "Cummin", axis, std::max<int64_t>(x.rank(), 1));
  if (x.rank() == 0) return {clone(x), zeros({}, DType::Int64, x.device())};
  return detail::apply(op::CumExtreme{axis, largest}, {x});
}

}  // namespace

Tensors op::CumSum::backward(Backward& b) const {
  return {flip(cumsum(flip(b.grad(), {axis}), axis), {axis})};
}

Tensors op::CumProd::backward(Backward& b) const {
  return {detail::cumprod_gradient(b.grad(), b.input(), axis)};
}

Tensor detail::cumprod_gradient(const Tensor& gradient, const Tensor& x, int64_t axis) {
  // s[i] = g[i] + x[i + 1] * s[i + 1], times the product of the elements before i.
  Tensor s = cast(gradient, widened(gradient.dtype()));
  const Tensor values = cast(x, s.dtype());
  if (is_floating(s.dtype()) && may_take_shortcuts() && has_kernel<op::CumProdGrad>(x.device())) {
    return compute(op::CumProdGrad{axis}, {s, values});
  }
  Tensor factor = shifted(values, axis, -1, 0);
  for (int64_t distance = 1; distance < s.size(axis); distance *= 2) {
    s = s + factor * shifted(s, axis, -distance, 0);
    factor = factor * shifted(factor, axis, -distance, 0);
  }
  return s * cumprod(shifted(values, axis, 1, 1), axis);
}

Tensors op::CumExtreme::backward(Backward& b) const { return Sort{.axis = axis}.backward(b); }

/// By doubling the length of the run that each element is the extreme of.
Tensors op::CumExtreme::compose(TensorSpan inputs) const {
  const Tensor& x = inputs[0];
  Shape along(x.rank(), 1);
  along[axis] = x.size(axis);
  const Tensor places =
      detail::cheap_reshape(arange(0, x.size(axis), 1, DType::Int64, x.device()), along);
  Tensor best = stop_gradient(x);
  Tensor index = contiguous(broadcast_to(places, x.shape()));
  for (int64_t distance = 1; distance < x.size(axis); distance *= 2) {
    const Tensor earlier = shifted(best, axis, distance, 0);
    const Tensor beats = logical_or(largest ? earlier > best : earlier < best, earlier != earlier);
    const Tensor wins = logical_and(logical_and(beats, best == best), places >= distance);
    best = where(wins, earlier, best);
    index = where(wins, shifted(index, axis, distance, 0), index);
  }
  return {take_along_axis(x, index, axis), index};
}

Tensors cummax(const Tensor& x, int64_t axis) { return running_extremes(x, axis, true); }
Tensors cummin(const Tensor& x, int64_t axis) { return running_extremes(x, axis, false); }
Tensor cumsum(const Tensor& x, int64_t axis) { return scan<op::CumSum>(x, axis); }

Tensor cumprod(const Tensor& x, int64_t axis) { return scan<op::CumProd>(x, axis); }

}  // namespace sporeling
