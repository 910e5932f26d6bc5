#include "sporeling/nn/initializer.h"

#include <cmath>
#include <numbers>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/random.h"

namespace sporeling::nn {
namespace {

/// How many weights meet at one unit, whose channels lie along `axis`.
double fan(const Shape& shape, size_t axis) {
  if (shape.size() < 2) {
    fail<ValueError>("Initializer", "a fan needs two or more axes, but got shape ", shape);
  }
  return std::max<int64_t>(shape[axis] * product(shape, 2, std::ssize(shape)), 1);
}

double he_deviation(const Shape& shape, double slope) {
  return std::sqrt(2 / ((1 + (slope * slope)) * fan(shape, 1)));
}

Tensor uniform(const Shape& shape, double bound, DType dtype) {
  return random(Distribution::Uniform, shape, -bound, bound, dtype);
}

}  // namespace

Initializer::Initializer(double value)
    : fill_([=](const Shape& shape, DType dtype) { return full(shape, value, dtype); }) {}

Initializer::Initializer(const Tensor& values)
    : fill_([=](const Shape& /*shape*/, DType /*dtype*/) { return values; }) {}

Parameter Initializer::parameter(const Shape& shape, DType dtype, bool requires_grad) const {
  if (!fill_) fail<ValueError>("Initializer", "this parameter has no default, but got no values");
  const Tensor values = fill_(shape, dtype);
  detail::require_shape("Initializer", "values", values, shape);
  return Parameter(cast(to_device(values, default_device()), dtype), "", requires_grad);
}

Initializer Normal(double sigma, double mean) {
  return [=](const Shape& shape, DType dtype) {
    return random(Distribution::Normal, shape, mean, sigma, dtype);
  };
}

Initializer Uniform(double scale) {
  return [=](const Shape& shape, DType dtype) { return uniform(shape, scale, dtype); };
}

Initializer HeNormal(double negative_slope) {
  return [=](const Shape& shape, DType dtype) {
    return random(Distribution::Normal, shape, 0, he_deviation(shape, negative_slope), dtype);
  };
}

Initializer HeUniform(double negative_slope) {
  return [=](const Shape& shape, DType dtype) {
    return uniform(shape, std::numbers::sqrt3 * he_deviation(shape, negative_slope), dtype);
  };
}

Initializer XavierUniform(double gain) {
  return [=](const Shape& shape, DType dtype) {
    return uniform(shape, gain * std::sqrt(6 / (fan(shape, 0) + fan(shape, 1))), dtype);
  };
}

}  // namespace sporeling::nn
