#pragma once

#include <optional>

#include "sporeling/core/tensor.h"

namespace sporeling::testing {

/// Elements are close if `|actual - expected| <= atol + rtol * |expected|`.
struct Tolerance {
  std::optional<double> rtol = std::nullopt;
  std::optional<double> atol = std::nullopt;
};

namespace detail {

/// Empty if the tensors have one shape and close elements, and otherwise what differs. A NaN is
/// close only to a NaN, and an infinity only to itself. A literal `expected` fits any shape. What
/// `tolerance` leaves out follows the coarser floating dtype, and is 0 if neither is floating.
std::string describe_mismatch(const Tensor& actual, const Tensor& expected,
                              const Tolerance& tolerance = {});

/// The values too, if they fit in a few lines: Catch2 wraps a long one in the middle of a number.
std::string brief_text(const Tensor& x);

/// The elements that are not close, among pairs from two tensors of one shape.
class Mismatches {
 public:
  Mismatches(Shape shape, double rtol, double atol)
      : shape_(std::move(shape)), rtol_(rtol), atol_(atol) {}

  /// `position` counts row-major.
  void compare(int64_t position, const Scalar& actual, const Scalar& expected);
  /// Empty if there are none.
  std::string describe() const;

 private:
  Shape shape_;
  double rtol_;
  double atol_;
  int64_t compared_ = 0;
  int64_t count_ = 0;
  /// By how much the worst one exceeds what is allowed, and how it reads.
  double worst_excess_ = 0;
  std::string worst_;
};

}  // namespace detail
}  // namespace sporeling::testing
