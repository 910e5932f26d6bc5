#pragma once

#include "sporeling/core/generator.h"
#include "sporeling/ops/op.h"

namespace sporeling {

/// Each takes two parameters, `a` and `b`.
enum class Distribution : uint8_t {
  Uniform,          ///< Floats in [a, b).
  Normal,           ///< Floats with mean a and deviation b.
  TruncatedNormal,  ///< The standard normal, within [a, b].
  Bernoulli,        ///< Booleans, true with probability a.
  Integers,         ///< Int32 or int64, in [a, b).
};

namespace op {

/// Fills a contiguous tensor. Element `i` depends on the stream and on `i` alone.
struct Random {
  static constexpr std::string_view kName = "Random";
  static constexpr bool kConstantResult = true;
  Distribution distribution;
  Scalar a;
  Scalar b;
  RandomStream stream;
  static size_t overwritten() { return 1; }
  TensorSpecs infer(TensorSpan inputs) const;
  void visit(Visitor& v) const {
    v("distribution", distribution)("a", a)("b", b)("seed", stream.seed)("index", stream.index);
  }
};

}  // namespace op

Tensor random(Distribution distribution, Shape shape, Scalar a, Scalar b, DType dtype,
              RandomStream stream = default_generator().next(), Device& device = default_device());

/// Zeroes each element with probability `drop`, and scales the others up to keep the mean.
/// Returns the result and the mask of the elements kept.
Tensors dropout(const Tensor& x, double drop, RandomStream stream = default_generator().next());

namespace detail {
/// The inputs per output and the outputs per input of a weight shaped (out, in, window...).
std::array<int64_t, 2> fans(const Shape& shape);
}  // namespace detail

}  // namespace sporeling
