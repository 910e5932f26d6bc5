#include "sporeling/ops/fourier.h"

#include "sporeling/ops/basics.h"

namespace sporeling {

Tensors op::Fourier::backward(Backward& b) const {
  return {detail::compute(Fourier{!inverse}, {b.grad()})};
}

Tensor fourier(const Tensor& x, int64_t axis, bool inverse) {
  axis = wrap_axis(op::Fourier::kName, axis, x.rank());
  const Tensor lines = view_as_real(move_axis(cast(x, complex_type(x.dtype())), axis, -1));
  return move_axis(view_as_complex(detail::compute(op::Fourier{inverse}, {lines})), -1, axis);
}

}  // namespace sporeling
