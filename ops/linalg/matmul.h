#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (a, b[, bias]) of one dtype, not boolean. Either `a` and `b` have the same batch axes, which may
/// be broadcast views, or `b` is one matrix and `a` is not transposed. `bias` is one row. The inner
/// size may be 0.
struct MatMul {
  static constexpr std::string_view kName = "MatMul";
  static constexpr Reads kReads = {kIn1, kIn0, 0};
  bool transpose_a;
  bool transpose_b;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("transpose_a", transpose_a)("transpose_b", transpose_b); }
};

/// (total, a, b): adds the product of two float32 or float64 matrices to a row-major one. The inner
/// size is not 0.
struct MatMulInto {
  static constexpr std::string_view kName = "MatMulInto";
  static constexpr bool kConstantResult = true;
  MatMul product;
  static size_t overwritten() { return 1; }
  static TensorSpecs infer(TensorSpan /*inputs*/) { return {}; }
  void visit(Visitor& v) const { product.visit(v); }
};

}  // namespace op

/// NumPy's product: batch axes broadcast, and a vector stands for a row or a column.
Tensor matmul(const Tensor& a, const Tensor& b, bool transpose_a = false, bool transpose_b = false);
/// `x @ weight.T + bias`, where `bias` may be undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

namespace detail {
/// The sizes of the axes before the last two.
inline Shape batch_of(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }
/// `x` with those axes broadcast to `batch`.
Tensor with_batch(const Tensor& x, Shape batch);
}  // namespace detail

}  // namespace sporeling
