#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (x) -> the first `count` values of the transform of each line along `axis`, with zeros after
/// the line up to `length`. Both have a last axis of parts: 1 for reals, or 2 as from
/// `view_as_real`. The adjoint of such a transform is another.
struct Fourier {
  static constexpr std::string_view kName = "FFT";
  static constexpr size_t kAutocastInputs = 0;
  int64_t axis;
  int64_t length;
  int64_t count;
  /// How many parts the result keeps.
  int64_t parts;
  bool inverse;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const {
    v("axis", axis)("length", length)("count", count)("parts", parts)("inverse", inverse);
  }
};

}  // namespace op

// These take O(n log n) for every length n. `inverse` turns the sign of the exponent, and does not
// divide by n. A `length` cuts the signal, or lengthens it with zeros.

/// The discrete Fourier transform along `axis`.
Tensor fourier(const Tensor& x, int64_t axis = -1, bool inverse = false,
               std::optional<int64_t> length = {});
/// Its first `length / 2 + 1` values, which for a real signal tell the others.
Tensor fourier_to_half(const Tensor& x, int64_t axis, bool inverse, int64_t length);
/// The real transform of the conjugate-symmetric lines that begin with `half`.
Tensor fourier_of_half(const Tensor& half, int64_t axis, bool inverse, int64_t length);

}  // namespace sporeling
