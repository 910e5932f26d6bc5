#pragma once

#include "sporeling/ops/op.h"

// Ops that keep the shape and work along each line of one axis.
namespace sporeling {
namespace op {

struct CumSum {
  static constexpr std::string_view kName = "CumSum";
  int64_t axis;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axis", axis); }
};

struct CumProd {
  static constexpr std::string_view kName = "CumProd";
  static constexpr Reads kReads = always(kIn0);
  int64_t axis;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axis", axis); }
};

/// (gradient, x) -> that of `x` for its running products. First order only.
struct CumProdGrad {
  static constexpr std::string_view kName = "CumProdGrad";
  static constexpr bool kConstantResult = true;
  int64_t axis;
  void visit(Visitor& v) const { v("axis", axis); }
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[1].shape(), inputs[1].dtype()}}; }
};

/// (x) -> the running extremes and their int64 positions. The last of equal elements wins, and
/// NaN beats every number.
struct CumExtreme {
  static constexpr std::string_view kName = "CumExtreme";
  static constexpr Reads kReads = always(output_value(1));
  int64_t axis;
  bool largest;
  void visit(Visitor& v) const { v("axis", axis)("largest", largest); }
  static TensorSpecs infer(TensorSpan inputs) {
    return {{inputs[0].shape(), inputs[0].dtype()}, {inputs[0].shape(), DType::Int64}};
  }
  Tensors backward(Backward& b) const;
  Tensors compose(TensorSpan inputs) const;
};

}  // namespace op

Tensor cumsum(const Tensor& x, int64_t axis);
Tensor cumprod(const Tensor& x, int64_t axis);
// The values and their positions.
Tensors cummax(const Tensor& x, int64_t axis);
Tensors cummin(const Tensor& x, int64_t axis);

namespace detail {

/// The gradient of `x` when `gradient` arrives at its running products. It has no division, so
/// zeros are no exception.
Tensor cumprod_gradient(const Tensor& gradient, const Tensor& x, int64_t axis);

}  // namespace detail

}  // namespace sporeling
