#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (pairs), as from `view_as_real` -> the transform of each line along the axis before the last.
struct Fourier {
  static constexpr std::string_view kName = "FFT";
  static constexpr size_t kAutocastInputs = 0;
  bool inverse;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("inverse", inverse); }
};

}  // namespace op

/// The discrete Fourier transform along `axis`, in O(n log n) for every length n. `inverse` turns
/// the sign of the exponent, and does not divide by n. A real `x` is made complex first.
Tensor fourier(const Tensor& x, int64_t axis = -1, bool inverse = false);

}  // namespace sporeling
