#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (a, b), floats of one batch shape -> the distance of each row of `a` from each row of `b`, in
/// the norm of order 1, 2 or infinity. It is right also where the squares do not fit the dtype.
struct Distances {
  static constexpr std::string_view kName = "Distances";
  static constexpr size_t kAutocastInputs = 0;
  static constexpr bool kConstantResult = true;
  double order;
  void visit(Visitor& v) const { v("order", order); }
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors compose(TensorSpan inputs) const;
};

/// (a, b, weights) -> for each row j of `b`, the sum over the rows i of `a` of `weights[i, j]`
/// times `b[j] - a[i]`, or times the signs of that.
struct Pulls {
  static constexpr std::string_view kName = "Pulls";
  static constexpr size_t kAutocastInputs = 0;
  static constexpr bool kConstantResult = true;
  bool signs;
  void visit(Visitor& v) const { v("signs", signs); }
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[1].shape(), inputs[1].dtype()}}; }
};

}  // namespace op

namespace detail {

// The passes of `cdist` over all pairs of rows, as constants. The batch axes broadcast.
Tensor distances(const Tensor& a, const Tensor& b, double order);
/// The gradients of `a` and `b`, for the orders 1 and 2. They have the broadcast batch shape.
Tensors distance_gradients(const Tensor& gradient, const Tensor& a, const Tensor& b,
                           const Tensor& distances, double order);

}  // namespace detail
}  // namespace sporeling
