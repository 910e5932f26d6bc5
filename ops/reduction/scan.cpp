#include "sporeling/ops/scan.h"

#include "sporeling/ops/basics.h"

namespace sporeling {
namespace {

using detail::shifted;

template <class Op>
Tensor scan(const Tensor& x, int64_t axis) {
  if (x.rank() == 0)
    return detail::cheap_reshape(scan<Op>(detail::cheap_reshape(x, {1}), axis), {});
  return detail::compute(Op{wrap_axis(Op::kName, axis, x.rank())}, {x});
}

}  // namespace

Tensors op::CumSum::backward(Backward& b) const {
  return {flip(cumsum(flip(b.grad(), {axis}), axis), {axis})};
}

Tensors op::CumProd::backward(Backward& b) const {
  // s[i] = g[i] + x[i + 1] * s[i + 1], solved by doubling. No division, so zeros are no exception.
  Tensor s = cast(b.grad(), widened(b.grad().dtype()));
  Tensor factor = shifted(cast(b.input(), s.dtype()), axis, -1, 0);
  for (int64_t distance = 1; distance < s.size(axis); distance *= 2) {
    s = s + factor * shifted(s, axis, -distance, 0);
    factor = factor * shifted(factor, axis, -distance, 0);
  }
  return {s * shifted(b.output(), axis, 1, 1)};
}

Tensor cumsum(const Tensor& x, int64_t axis) { return scan<op::CumSum>(x, axis); }

Tensor cumprod(const Tensor& x, int64_t axis) { return scan<op::CumProd>(x, axis); }

}  // namespace sporeling
