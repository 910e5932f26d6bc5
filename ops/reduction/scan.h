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
  static constexpr Reads kReads = always(kIn0 | kOut);
  int64_t axis;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axis", axis); }
};

}  // namespace op

Tensor cumsum(const Tensor& x, int64_t axis);
Tensor cumprod(const Tensor& x, int64_t axis);

}  // namespace sporeling
