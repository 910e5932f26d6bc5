#include "sporeling/ops/creation.h"

#include <cmath>

#include "sporeling/ops/copy.h"

namespace sporeling {

Tensor empty(Shape shape, DType dtype, Device& device) {
  if (!detail::is_interpreted()) return Tensor::empty(std::move(shape), dtype, device);
  return detail::compute(op::Empty{shape, all_axes(std::ssize(shape)), dtype, &device}, {});
}

Tensor full(Shape shape, Scalar value, DType dtype, Device& device) {
  Tensor result = empty(std::move(shape), dtype, device);
  copy_into(result, value);
  return result;
}

Tensor empty_like(const Tensor& x, Shape shape) {
  if (x.is_contiguous() || x.repeats_elements() || x.shape().size() != shape.size()) {
    return empty(std::move(shape), x.dtype(), x.device());
  }
  return detail::compute(op::Empty{shape, memory_order(x.strides()), x.dtype(), &x.device()}, {});
}

Tensor full_like(const Tensor& x, Scalar value) {
  Tensor result = empty_like(x, x.shape());
  copy_into(result, value);
  return result;
}

Tensor arange(Scalar start, Scalar stop, Scalar step, DType dtype, Device& device) {
  // Extended precision holds every int64, so the count is exact for integers.
  const auto exact = [](const Scalar& value) {
    return value.dtype() == DType::Int64 ? static_cast<long double>(value.as<int64_t>())
                                         : value.as<double>();
  };
  const bool integral = std::ranges::none_of(
      std::array{start, stop, step}, [](const Scalar& s) { return is_floating(s.dtype()); });
  const double count =
      integral ? static_cast<double>(std::ceil((exact(stop) - exact(start)) / exact(step)))
               : std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
  if (!(std::abs(count) < 0x1p58)) {
    fail<ValueError>("Range", "the step must be non-zero and the length finite, but got start ",
                     start.as<double>(), ", stop ", stop.as<double>(), " and step ",
                     step.as<double>());
  }
  Tensor result = empty({static_cast<int64_t>(std::max(count, 0.0))}, dtype, device);
  detail::apply(op::Range{start, step}, {result});
  return result;
}

Tensor tensor_like(const Operand& operand, const Tensor& like) {
  return operand.is_literal() ? full({}, operand.literal_value(), like.dtype(), like.device())
                              : cast(operand, like.dtype());
}

}  // namespace sporeling
