#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {

/// What lies beyond the end of an axis that reads 1 2 3.
enum class Border : uint8_t {
  Reflect,    ///< 2 1
  Symmetric,  ///< 3 2 1
  Edge,       ///< 3 3 3
  Circular,   ///< 1 2 3
};

namespace op {

/// (x) -> `x` with borders made of its own elements, of a width per axis that is not negative.
struct PadWithBorders {
  static constexpr std::string_view kName = "PadWithBorders";
  Dims before;
  Dims after;
  Border border;
  void visit(Visitor& v) const { v("before", before)("after", after)("border", border); }
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  Tensors compose(TensorSpan inputs) const;

  /// `to` gets `from`, broadcast, and reversed along `mirrored` if there is such an axis.
  struct Move {
    Tensor to;
    Tensor from;
    Dims mirrored;
  };
  /// What fills `result` in one pass over `x`, where the composition takes one for each axis.
  std::vector<Move> moves(const Tensor& result, const Tensor& x) const;
};

}  // namespace op

inline Tensor pad_with_borders(const Tensor& x, Dims before, Dims after, Border border) {
  return detail::compute(op::PadWithBorders{std::move(before), std::move(after), border}, {x});
}

}  // namespace sporeling
