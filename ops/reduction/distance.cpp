#include "sporeling/ops/distance.h"

#include <cmath>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

constexpr std::string_view kOp = op::Distances::kName;

/// With one dtype of at least 32 bits, and one batch shape.
std::pair<Tensor, Tensor> matched(const Tensor& a, const Tensor& b) {
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-1)) {
    fail<ValueError>(kOp, "the rows must have one length, but got ", a.shape(), " and ", b.shape());
  }
  const bool precise = a.dtype() == DType::Float64 || b.dtype() == DType::Float64;
  const DType dtype = precise ? DType::Float64 : DType::Float32;
  const Shape batch = broadcast_shapes(kOp, detail::batch_of(a), detail::batch_of(b));
  return {detail::with_batch(cast(a, dtype), batch), detail::with_batch(cast(b, dtype), batch)};
}

}  // namespace

TensorSpecs op::Distances::infer(TensorSpan inputs) const {
  if (order != 1 && order != 2 && order != INFINITY) {
    fail<ValueError>(kName, "the order must be 1, 2 or infinity, but got ", order);
  }
  Shape shape = inputs[0].shape();
  shape.back() = inputs[1].size(-2);
  return {{std::move(shape), inputs[0].dtype()}};
}

Tensors op::Distances::compose(TensorSpan inputs) const {
  const Tensor gaps = unsqueeze(inputs[0], -2) - unsqueeze(inputs[1], -3);
  if (order == 2) return {norm(gaps, {-1})};
  return {(order == 1 || gaps.numel() == 0 ? sum : amax)(abs(gaps), {-1}, false)};
}

Tensor detail::distances(const Tensor& a, const Tensor& b, double order) {
  const auto [rows, others] = matched(a, b);
  return compute(op::Distances{order}, {rows, others});
}

Tensors detail::distance_gradients(const Tensor& gradient, const Tensor& a, const Tensor& b,
                                   const Tensor& distances, double order) {
  const auto [rows, others] = matched(a, b);
  const Shape shape = op::Distances{order}.infer(std::array{rows, others})[0].shape;
  Tensor weights = order == 1 ? gradient : gradient / where(distances == 0, INFINITY, distances);
  weights = broadcast_to(cast(weights, rows.dtype()), shape);
  const op::Pulls op{.signs = order == 1};
  return {compute(op, {others, rows, transpose(weights)}), compute(op, {rows, others, weights})};
}

}  // namespace sporeling
