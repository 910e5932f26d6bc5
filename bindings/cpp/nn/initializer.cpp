#include "sporeling/nn/initializer.h"

#include <cmath>
#include <numbers>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/random.h"

namespace sporeling::nn {
namespace {

double he_deviation(const Shape& shape, double slope) {
  return std::sqrt(2 / ((1 + (slope * slope)) * std::max<int64_t>(detail::fans(shape)[0], 1)));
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
    const auto [in, out] = detail::fans(shape);
    return uniform(shape, gain * std::sqrt(6.0 / std::max<int64_t>(in + out, 1)), dtype);
  };
}

}  // namespace sporeling::nn
