#include "sporeling/ops/sort.h"

#include "sporeling/autograd/algebra.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/view.h"

namespace sporeling {

TensorSpecs op::Sort::infer(TensorSpan inputs) const {
  Shape shape = inputs[0].shape();
  if (count < 0 || count > shape[axis]) {
    fail<ValueError>("TopK", "'k' must be in [0, ", shape[axis], "], but got ", count);
  }
  shape[axis] = count;
  return {{shape, inputs[0].dtype()}, {shape, DType::Int64}};
}

Tensors op::Sort::backward(Backward& b) const {
  const Tensor total = autograd::algebra::filled(b.info(0), 0);
  const Tensor positions = b.output(1);
  scatter_into(total, {&positions, 1}, b.grad(), {.axis = axis, .along = true}, ScatterMode::Add);
  return {total};
}

Tensors sort(const Tensor& x, int64_t axis, bool descending) {
  const int64_t count = x.rank() == 0 ? 1 : x.size(wrap_axis("Sort", axis, x.rank()));
  return topk(x, count, axis, descending);
}

Tensors topk(const Tensor& x, int64_t k, int64_t axis, bool largest) {
  if (x.rank() > 0) {
    return detail::apply(op::Sort{wrap_axis("TopK", axis, x.rank()), k, largest}, {x});
  }
  Tensors results = topk(detail::cheap_reshape(x, {1}), k, axis, largest);
  for (Tensor& result : results) result = squeeze(result);
  return results;
}

}  // namespace sporeling
