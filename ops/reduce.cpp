#include "sporeling/ops/reduce.h"

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/scan.h"
#include "sporeling/ops/view.h"

namespace sporeling {
namespace {

/// A 0-d tensor accepts the axes 0 and -1, as if it had one element along them.
Dims reduced_axes(std::string_view op, const Tensor& x, const Dims& axes) {
  Dims wrapped = wrap_axes(op, axes, std::max<int64_t>(x.rank(), 1));
  if (wrapped.empty() || x.rank() == 0) return all_axes(x.rank());
  std::ranges::sort(wrapped);
  return wrapped;
}

int64_t count_over(const Shape& shape, const Dims& axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= shape[axis];
  return count;
}

void require_elements(std::string_view op, const Tensor& x, const Dims& axes) {
  if (count_over(x.shape(), axes) == 0) {
    fail<ValueError>(op, "the reduced axes ", axes, " must not be empty, but got shape ",
                     x.shape());
  }
}

template <class Op>
Tensor reduce(const Tensor& x, const Dims& axes, bool keep_dims) {
  Op op;
  op.axes = reduced_axes(Op::kName, x, axes);
  op.keep_dims = keep_dims;
  if constexpr (std::derived_from<Op, op::Max>) require_elements(Op::kName, x, op.axes);
  return detail::compute(op, {x});
}

template <class Op>
Tensor locate(const Tensor& x, int64_t axis, bool keep_dims) {
  if (x.rank() == 0) return locate<Op>(reshape(x, {1}), axis, false);
  Op op;
  op.axis = wrap_axis(Op::kName, axis, x.rank());
  op.keep_dims = keep_dims;
  require_elements(Op::kName, x, {op.axis});
  return detail::compute(op, {x});
}

/// A result or its gradient, with the reduced axes back at size 1.
Tensor with_kept_axes(const op::Reduction& op, const Tensor& reduced) {
  if (op.keep_dims || reduced.rank() == 0) return reduced;
  Shape shape = reduced.shape();
  for (const int64_t axis : op.axes) shape.insert(axis, 1);
  return reshape(reduced, shape);
}

/// For each element, the product of those before it along the last axis.
Tensor product_before(const Tensor& x) {
  return cumprod(detail::shifted(x, x.rank() - 1, 1, 1), -1);
}

}  // namespace

namespace op {

TensorSpecs Reduction::infer(TensorSpan inputs) const {
  Shape shape;
  for (int64_t i = 0; i < inputs[0].rank(); ++i) {
    if (!axes.contains(i)) {
      shape.push_back(inputs[0].size(i));
    } else if (keep_dims) {
      shape.push_back(1);
    }
  }
  return {{std::move(shape), inputs[0].dtype()}};
}

Tensors Sum::backward(Backward& b) const {
  return {broadcast_to(with_kept_axes(*this, b.grad()), b.info(0).shape)};
}

Tensors Mean::backward(Backward& b) const {
  const Shape shape = b.info(0).shape;
  return {broadcast_to(with_kept_axes(*this, b.grad() / count_over(shape, axes)), shape)};
}

TensorSpecs SumOfSquares::infer(TensorSpan inputs) const {
  return {{Reduction::infer(inputs)[0].shape, widened(inputs[0].dtype())}};
}

Tensors SumOfSquares::backward(Backward& b) const {
  return {b.input() * with_kept_axes(*this, b.grad() * 2)};
}

Tensors Prod::backward(Backward& b) const {
  Tensor x = b.input();
  if (x.numel() == 0) return {};
  if (axes.empty()) return {b.grad()};
  // The product of the others, from both sides, since dividing the whole fails at a zero.
  for (size_t i = axes.size(); i-- > 0;) x = move_axis(x, axes[i], -1);
  const Tensor lines = flatten(x, -std::ssize(axes));
  Tensor others = product_before(lines) * flip(product_before(flip(lines, {-1})), {-1});
  others = reshape(others, x.shape());
  for (const int64_t axis : axes) others = move_axis(others, -1, axis);
  return {with_kept_axes(*this, b.grad()) * others};
}

Tensors Max::backward(Backward& b) const {
  const Tensor x = b.input();
  const Tensor chosen = logical_or(x == with_kept_axes(*this, b.output()), x != x);
  const Tensor ties =
      sum(cast(chosen, is_floating(x.dtype()) ? widened(x.dtype()) : DType::Float32), axes, true);
  return {where(chosen, with_kept_axes(*this, b.grad()) / ties, 0)};
}

TensorSpecs ArgMax::infer(TensorSpan inputs) const {
  return {{Reduction{{axis}, keep_dims}.infer(inputs)[0].shape, DType::Int64}};
}

}  // namespace op

Tensor sum(const Tensor& x, const Dims& axes, bool keep_dims) {
  return reduce<op::Sum>(x, axes, keep_dims);
}

Tensor mean(const Tensor& x, const Dims& axes, bool keep_dims) {
  return reduce<op::Mean>(x, axes, keep_dims);
}

Tensor prod(const Tensor& x, const Dims& axes, bool keep_dims) {
  return reduce<op::Prod>(x, axes, keep_dims);
}

Tensor amax(const Tensor& x, const Dims& axes, bool keep_dims) {
  return reduce<op::Max>(x, axes, keep_dims);
}

Tensor amin(const Tensor& x, const Dims& axes, bool keep_dims) {
  return reduce<op::Min>(x, axes, keep_dims);
}

// On booleans, a product is "and" and a sum is "or".
Tensor all(const Tensor& x, const Dims& axes, bool keep_dims) {
  const Tensor mask = cast(x, DType::Bool);
  return x.numel() > 0 ? amin(mask, axes, keep_dims) : prod(mask, axes, keep_dims);
}

Tensor any(const Tensor& x, const Dims& axes, bool keep_dims) {
  const Tensor mask = cast(x, DType::Bool);
  return x.numel() > 0 ? amax(mask, axes, keep_dims) : sum(mask, axes, keep_dims);
}

Tensor sum_of_squares(const Tensor& x, const Dims& axes, bool keep_dims) {
  const Autocast wide(std::nullopt);
  const Tensor values = is_floating(x.dtype()) ? x : cast(x, DType::Float32);
  return detail::has_kernel<op::SumOfSquares>(x.device())
             ? reduce<op::SumOfSquares>(values, axes, keep_dims)
             : sum(square(cast(values, widened(values.dtype()))), axes, keep_dims);
}

Tensor variance(const Tensor& x, const Dims& axes, bool keep_dims, double correction) {
  const auto count = static_cast<double>(count_over(x.shape(), reduced_axes("Variance", x, axes)));
  const DType dtype =
      is_floating(x.dtype()) ? detail::mode().autocast.value_or(x.dtype()) : DType::Float32;
  const Autocast wide(std::nullopt);
  const Tensor values = cast(x, is_floating(x.dtype()) ? widened(dtype) : DType::Float64);
  const Tensor squares = sum_of_squares(values - mean(values, axes, true), axes, keep_dims);
  return cast(squares / std::max(count - correction, 0.0), dtype);
}

Tensor argmax(const Tensor& x, int64_t axis, bool keep_dims) {
  return locate<op::ArgMax>(x, axis, keep_dims);
}

Tensor argmin(const Tensor& x, int64_t axis, bool keep_dims) {
  return locate<op::ArgMin>(x, axis, keep_dims);
}

Tensor sum_to_shape(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (!broadcasts_to(shape, x.shape())) {
    fail<ValueError>("SumToShape", "the shape must broadcast to ", x.shape(), ", but got ", shape);
  }
  const int64_t added = x.rank() - std::ssize(shape);
  Dims axes;
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (i < added || shape[i - added] != x.size(i)) axes.push_back(i);
  }
  if (added == 0 || std::ssize(axes) == added) return sum(x, axes, added == 0);
  return reshape(sum(x, axes), shape);
}

}  // namespace sporeling
