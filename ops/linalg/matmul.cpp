#include "sporeling/ops/matmul.h"

#include "sporeling/ops/basics.h"

namespace sporeling {
namespace {

using detail::batch_of;
using detail::with_batch;

Tensor multiply(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b) {
  return detail::compute(op::MatMul{transpose_a, transpose_b}, {a, b});
}

/// The product that is the gradient of input 1. A weight that serves many steps gets each step's
/// share added in place, and then the result is undefined.
Tensor weight_gradient(Backward& b, const Tensor& x, const Tensor& y, op::MatMul product) {
  const bool fits = x.rank() == 2 && x.numel() > 0 && is_floating(x.dtype()) && !is_half(x.dtype());
  if (fits && !Backward::is_recorded() && b.has_gathered(1) &&
      detail::has_kernel<op::MatMulInto>(x.device()) && b.accumulator(1).is_contiguous()) {
    detail::apply(op::MatMulInto{product}, {b.accumulator(1), x, y});
    return {};
  }
  return detail::compute(product, {x, y});
}

}  // namespace

Tensor detail::with_batch(const Tensor& x, Shape batch) {
  batch.append(x.shape().end() - 2, x.shape().end());
  return broadcast_to(x, std::move(batch));
}

TensorSpecs op::MatMul::infer(TensorSpan inputs) const {
  const Tensor& a = inputs[0];
  const Tensor& b = inputs[1];
  for (const Tensor& other : inputs.subspan(1)) detail::require_same_dtype(kName, a, other);
  if (a.dtype() == DType::Bool) fail<TypeError>(kName, "the inputs must be numbers, but got Bool");
  if (a.size(transpose_a ? -2 : -1) != b.size(transpose_b ? -1 : -2)) {
    fail<ValueError>(kName, "the inner sizes must agree, but got x ", a.shape(),
                     transpose_a ? " transposed" : "", " and y ", b.shape(),
                     transpose_b ? " transposed" : "");
  }
  Shape shape = batch_of(a);
  shape.push_back(a.size(transpose_a ? -1 : -2));
  shape.push_back(b.size(transpose_b ? -2 : -1));
  return {{std::move(shape), a.dtype()}};
}

Tensors op::MatMul::backward(Backward& b) const {
  const Tensor& g = b.grad();
  return if_needed(
      b,
      [&] {
        return transpose_a ? multiply(b.input(1), g, transpose_b, true)
                           : multiply(g, b.input(1), false, !transpose_b);
      },
      [&] {
        // One matrix that served every batch gets its gradient from one long product.
        const bool shared = g.rank() > std::ssize(b.info(1).shape);
        const Tensor left = shared ? detail::cheap_flatten(b.input(0), 0, -2) : b.input(0);
        const Tensor rows = shared ? detail::cheap_flatten(g, 0, -2) : g;
        return transpose_b ? weight_gradient(b, rows, left, {true, transpose_a})
                           : weight_gradient(b, left, rows, {!transpose_a, false});
      },
      [&] { return g; });
}

Tensor matmul(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail<ValueError>(op::MatMul::kName, "both inputs need at least one axis, but got x ", a.shape(),
                     " and y ", b.shape());
  }
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1), transpose_a, false), {-1});
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b, false, transpose_b), {-2});
  if (b.rank() == 2 && (a.rank() == 2 || !transpose_a)) {
    return multiply(a, b, transpose_a, transpose_b);
  }
  const Shape batch = broadcast_shapes(op::MatMul::kName, batch_of(a), batch_of(b));
  return multiply(with_batch(a, batch), with_batch(b, batch), transpose_a, transpose_b);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const bool fusable = bias.defined() && x.rank() >= 2 && weight.rank() == 2 && bias.rank() == 1 &&
                       bias.size(0) == weight.size(0) && bias.dtype() == weight.dtype();
  if (fusable) return detail::compute(op::MatMul{false, true}, {x, weight, bias});
  Tensor result = matmul(x, weight, false, true);
  return bias.defined() ? std::move(result) + bias : result;
}

}  // namespace sporeling
