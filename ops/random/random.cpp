#include "sporeling/ops/random.h"

#include <cmath>

#include "sporeling/ops/basics.h"

namespace sporeling {

TensorSpecs op::Random::infer(TensorSpan inputs) const {
  const DType dtype = inputs[0].dtype();
  const auto first = a.as<double>();
  const auto second = b.as<double>();
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) fail<ValueError>(kName, rule, ", but got ", first, " and ", second);
  };
  bool dtype_fits = is_floating(dtype);
  switch (distribution) {
    case Distribution::Uniform:
      require(first <= second && std::isfinite(second - first), "the bounds must be in order");
      break;
    case Distribution::Normal:
      require(second >= 0, "the mean must come with a deviation that is not negative");
      break;
    case Distribution::TruncatedNormal:
      require(first < second, "the bounds must be in order");
      break;
    case Distribution::Bernoulli:
      if (!(first >= 0 && first <= 1)) {
        fail<ValueError>(kName, "the probability must be in [0, 1], but got ", first);
      }
      dtype_fits = dtype == DType::Bool;
      break;
    case Distribution::Integers:
      require(a.as<int64_t>() < b.as<int64_t>(), "the low bound must be below the high one");
      require(dtype != DType::Int32 || (first >= -0x1p31 && second <= 0x1p31),
              "the bounds must fit in Int32");
      dtype_fits = dtype == DType::Int32 || dtype == DType::Int64;
      break;
  }
  if (!dtype_fits) fail<TypeError>(kName, "this distribution cannot give the dtype ", dtype);
  return {};
}

Tensor random(Distribution distribution, Shape shape, Scalar a, Scalar b, DType dtype,
              RandomStream stream, Device& device) {
  Tensor result = empty(std::move(shape), dtype, device);
  detail::apply(op::Random{distribution, a, b, stream}, {result});
  return result;
}

Tensors dropout(const Tensor& x, double drop, RandomStream stream) {
  detail::require_floating("Dropout", "x", x);
  if (!(drop >= 0 && drop <= 1)) {
    fail<ValueError>("Dropout", "the probability must be in [0, 1], but got ", drop);
  }
  // The draws are independent, so they may as well be made in the order of `x`.
  const bool is_permuted = !x.is_contiguous() && x.is_dense();
  const Dims order = is_permuted ? memory_order(x.strides()) : all_axes(x.rank());
  Shape shape;
  Dims inverse = order;
  for (const int64_t axis : order) {
    inverse[axis] = std::ssize(shape);
    shape.push_back(x.size(axis));
  }
  Tensor mask =
      random(Distribution::Bernoulli, shape, 1 - drop, 0, DType::Bool, stream, x.device());
  if (is_permuted) mask = permute(mask, inverse);
  return {masked_scale(mask, x, drop < 1 ? 1 / (1 - drop) : 0.0), mask};
}

std::array<int64_t, 2> detail::fans(const Shape& shape) {
  if (shape.size() < 2) {
    fail<ValueError>("initializer", "'the rank' must be at least 2, but got ", shape.size());
  }
  const int64_t window = product(shape, 2, std::ssize(shape));
  return {shape[1] * window, shape[0] * window};
}

}  // namespace sporeling
