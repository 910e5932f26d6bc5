#pragma once

#include "sporeling/nn/cell.h"
#include "sporeling/ops/copy.h"

namespace sporeling::nn {

/// A parameter's first values: a number for them all, a tensor, or a function of shape and dtype.
/// An empty one leaves the choice to the layer.
class Initializer {
 public:
  using Fill = std::function<Tensor(const Shape&, DType)>;

  Initializer() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Initializer(double value);
  Initializer(const Tensor& values);
  template <detail::ForeignArray Array>
  Initializer(const Array& values) : Initializer(clone(Tensor(values))) {}
  template <std::invocable<const Shape&, DType> Function>
    requires(!detail::ForeignArray<Function>)
  Initializer(Function fill) : fill_(std::move(fill)) {}
  // NOLINTEND(google-explicit-constructor)

  Initializer or_else(const Initializer& fallback) const { return fill_ ? *this : fallback; }
  Parameter parameter(const Shape& shape, DType dtype, bool requires_grad = true) const;

 private:
  Fill fill_;
};

// Fans are those of a weight shaped (out, in, window...).
Initializer Normal(double sigma = 0.01, double mean = 0);
Initializer Uniform(double scale = 0.07);
Initializer HeNormal(double negative_slope = 0);
Initializer HeUniform(double negative_slope = 0);
Initializer XavierUniform(double gain = 1);

/// One size for every axis, or a list of them.
struct Sizes : Dims {
  Sizes(int64_t size) : Dims{size} {}  // NOLINT(google-explicit-constructor)
  Sizes(std::initializer_list<int64_t> sizes) : Dims(sizes) {}
};

}  // namespace sporeling::nn
