#include "sporeling/ops/reduce.h"

#include <cmath>

#include "sporeling/autograd/query.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/scan.h"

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
  if (x.rank() == 0) return locate<Op>(detail::cheap_reshape(x, {1}), axis, false);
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
  return detail::cheap_reshape(reduced, shape);
}

/// For each element, the product of those before it along the last axis.
Tensor product_before(const Tensor& x) {
  return cumprod(detail::shifted(x, x.rank() - 1, 1, 1), -1);
}

Tensor product_of_others(const Tensor& x) {
  if (!detail::may_take_shortcuts() || !detail::has_kernel<op::CumProdGrad>(x.device()) ||
      !is_floating(x.dtype())) {
    return product_before(x) * flip(product_before(flip(x, {-1})), {-1});
  }
  const Tensor is_last = arange(1, x.size(-1) + 1, 1, DType::Int64, x.device()) == x.size(-1);
  return detail::cumprod_gradient(broadcast_to(cast(is_last, x.dtype()), x.shape()), x,
                                  x.rank() - 1);
}

/// `variance` or `deviation`, by `measure(centred values, divisor)`.
template <class Measure>
Tensor spread(const Tensor& x, const Dims& axes, double correction, const Measure& measure) {
  const auto count = static_cast<double>(count_over(x.shape(), reduced_axes("Variance", x, axes)));
  const DType dtype = is_floating(x.dtype())
                          ? detail::autocast_type("Variance", {&x, 1}).value_or(x.dtype())
                          : DType::Float32;
  const Autocast wide(std::nullopt);
  const Tensor values = cast(x, is_floating(x.dtype()) ? widened(dtype) : DType::Float64);
  return cast(measure(values - mean(values, axes, true), std::max(count - correction, 0.0)), dtype);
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
  return {b.input() * with_kept_axes(*this, b.grad() * (2 / divisor))};
}

Tensors Norm::backward(Backward& b) const {
  constexpr int64_t kWorthChecking = 1 << 14;
  const Tensor x = b.input();
  const Tensor length = with_kept_axes(*this, b.output());
  const Tensor g = with_kept_axes(*this, b.grad() / divisor);
  if (x.numel() >= kWorthChecking && x.device().is_cpu() && !Backward::is_recorded()) {
    // One pass over `x` is enough if the gradient over the norm fits the dtype.
    const Tensor unit = where(length == 0, 1, length);
    const Tensor factor = g / unit;
    const double rounding = g.dtype() == DType::Float32 ? 0x1p-22 : 0x1p-51;
    if (item(all(abs(factor * unit - g) <= abs(g) * rounding)).as<bool>()) return {x * factor};
  }
  return {x / where(length == 0, INFINITY, length) * g};
}

Tensors Prod::backward(Backward& b) const {
  Tensor x = cast(b.input(), widened(b.grad().dtype()));
  if (x.numel() == 0) return {};
  if (axes.empty()) return {b.grad()};
  // The product of the others, from both sides, since dividing the whole fails at a zero.
  for (size_t i = axes.size(); i-- > 0;) x = move_axis(x, axes[i], -1);
  const Tensor lines = detail::cheap_flatten(x, -std::ssize(axes));
  Tensor others = product_of_others(lines);
  others = detail::cheap_reshape(others, x.shape());
  for (const int64_t axis : axes) others = move_axis(others, -1, axis);
  return {with_kept_axes(*this, b.grad()) * others};
}

Tensors Max::backward(Backward& b) const {
  const Tensor x = b.input();
  const Tensor chosen = logical_or(x == with_kept_axes(*this, b.output()), x != x);
  const DType dtype = is_floating(x.dtype()) ? widened(x.dtype()) : DType::Float32;
  const Tensor ties = sum(cast(chosen, dtype), axes, true);
  return {where(chosen, with_kept_axes(*this, cast(b.grad(), dtype)) / ties, 0)};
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

Tensor sum_of_squares(const Tensor& x, const Dims& axes, bool keep_dims, double divisor) {
  using Op = op::SumOfSquares;
  const Autocast wide(std::nullopt);
  const Tensor values = is_floating(x.dtype()) ? x : cast(x, DType::Float32);
  if (detail::has_kernel<Op>(x.device())) {
    return detail::compute(Op{{reduced_axes(Op::kName, x, axes), keep_dims}, divisor}, {values});
  }
  return sum(square(cast(values, widened(values.dtype()))), axes, keep_dims) / divisor;
}

Tensor detail::scaled_norm(const op::Norm& op, const Tensor& x) {
  const Tensor values = cast(x, widened(x.dtype()));
  const Tensor peak = (x.numel() > 0 ? amax : sum)(abs(values), op.axes, true);
  const Tensor size = maximum(peak, std::sqrt(op.epsilon));
  const Tensor unit = where(logical_and(size > 0, size < INFINITY), size, 1);
  const Tensor squares = sum(square(values / unit), op.axes, true) / op.divisor;
  return detail::cheap_reshape(sqrt(squares + op.epsilon / unit / unit) * unit,
                               op.infer({&x, 1})[0].shape);
}

Tensor norm(const Tensor& x, const Dims& axes, bool keep_dims, double divisor, double epsilon) {
  using Op = op::Norm;
  const Autocast wide(std::nullopt);
  const Tensor values = is_floating(x.dtype()) ? x : cast(x, DType::Float32);
  const Op op{{{reduced_axes(Op::kName, x, axes), keep_dims}, divisor}, epsilon};
  if (detail::has_kernel<Op>(x.device())) return detail::compute(op, {values});
  const Tensor result = detail::scaled_norm(op, stop_gradient(values));
  return autograd::attach_rule(Op::kName, {&values, 1}, {&result, 1},
                               [op](Backward& b) { return op.backward(b); })[0];
}

Tensor variance(const Tensor& x, const Dims& axes, bool keep_dims, double correction) {
  return spread(x, axes, correction, [&](const Tensor& centred, double divisor) {
    return sum_of_squares(centred, axes, keep_dims, divisor);
  });
}

Tensor deviation(const Tensor& x, const Dims& axes, bool keep_dims, double correction) {
  return spread(x, axes, correction, [&](const Tensor& centred, double divisor) {
    return norm(centred, axes, keep_dims, divisor);
  });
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
  return detail::cheap_reshape(sum(x, axes), shape);
}

}  // namespace sporeling
