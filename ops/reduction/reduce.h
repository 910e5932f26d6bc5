#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// The result has the input's dtype. The input may be empty for Sum, Mean and Prod.
struct Reduction {
  /// Distinct, ascending and not negative. Empty only for a 0-d input.
  Dims axes;
  bool keep_dims;
  TensorSpecs infer(TensorSpan inputs) const;
  void visit(Visitor& v) const { v("axes", axes)("keep_dims", keep_dims); }
};

struct Sum : Reduction {
  static constexpr std::string_view kName = "ReduceSum";
  Tensors backward(Backward& b) const;
};
/// Of integers, the exact sum divided and truncated.
struct Mean : Reduction {
  static constexpr std::string_view kName = "ReduceMean";
  Tensors backward(Backward& b) const;
};
/// Of floats, over `divisor`, with the result in the widened dtype.
struct SumOfSquares : Reduction {
  static constexpr std::string_view kName = "SumOfSquares";
  static constexpr Reads kReads = always(kIn0);
  double divisor = 1;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axes", axes)("keep_dims", keep_dims)("divisor", divisor); }
};
/// The root of that plus `epsilon`.
struct Norm : SumOfSquares {
  static constexpr std::string_view kName = "Norm";
  static constexpr Reads kReads = always(kIn0 | kOut);
  double epsilon = 0;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const {
    v("axes", axes)("keep_dims", keep_dims)("divisor", divisor)("epsilon", epsilon);
  }
};
struct Prod : Reduction {
  static constexpr std::string_view kName = "ReduceProd";
  static constexpr Reads kReads = always(kIn0);
  Tensors backward(Backward& b) const;
};
struct Max : Reduction {
  static constexpr std::string_view kName = "ReduceMax";
  static constexpr Reads kReads = always(kIn0 | kOut);
  Tensors backward(Backward& b) const;
};
struct Min : Max {
  static constexpr std::string_view kName = "ReduceMin";
};

/// Int64 positions along one axis. The first extreme wins, and NaN beats every number.
struct ArgMax {
  static constexpr std::string_view kName = "ArgMax";
  static constexpr bool kConstantResult = true;
  int64_t axis;
  bool keep_dims;
  TensorSpecs infer(TensorSpan inputs) const;
  void visit(Visitor& v) const { v("axis", axis)("keep_dims", keep_dims); }
};
struct ArgMin : ArgMax {
  static constexpr std::string_view kName = "ArgMin";
};

}  // namespace op

// No axes means every axis. NaN comes out of `amax` and `amin`, and their ties share the gradient.
Tensor sum(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor mean(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor prod(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor amax(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor amin(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor all(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor any(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
/// In float32 unless `x` is float64, whatever a Cell's precision: 16-bit squares soon overflow.
Tensor sum_of_squares(const Tensor& x, const Dims& axes = {}, bool keep_dims = false,
                      double divisor = 1);
/// `sqrt(sum_of_squares + epsilon)` in the same dtype, also where the squares do not fit it.
/// The gradient at zero is zero.
Tensor norm(const Tensor& x, const Dims& axes = {}, bool keep_dims = false, double divisor = 1,
            double epsilon = 0);
/// Divides by the count less `correction`.
Tensor variance(const Tensor& x, const Dims& axes = {}, bool keep_dims = false,
                double correction = 0);
/// The root of `variance`.
Tensor deviation(const Tensor& x, const Dims& axes = {}, bool keep_dims = false,
                 double correction = 0);

Tensor argmax(const Tensor& x, int64_t axis, bool keep_dims = false);
Tensor argmin(const Tensor& x, int64_t axis, bool keep_dims = false);

/// Undoes a broadcast from `shape` by summing.
Tensor sum_to_shape(const Tensor& x, const Shape& shape);

namespace detail {
/// `op` of `x` in units of each line's largest element: slower, and safe in any range.
Tensor scaled_norm(const op::Norm& op, const Tensor& x);
}  // namespace detail

}  // namespace sporeling
