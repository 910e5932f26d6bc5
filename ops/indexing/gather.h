#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {

/// How an update meets the value at its position. With `Assign`, the last of several wins.
enum class ScatterMode : uint8_t { Assign, Add, Mul, Max, Min };

/// How index tensors pick positions in a tensor `x`. A position out of range is an IndexError.
struct Indexing {
  int64_t axis = 0;
  /// False: k index tensors of one shape address the k axes from `axis` on, and that shape takes
  /// their place. True: one index tensor of the rank of `x` gives the result's shape and each
  /// element's position along `axis`; on the other axes it may be shorter than `x`.
  bool along = false;
  /// Whether a negative position counts from the end.
  bool wrap = true;

  Visitor& visit(Visitor& v) const { return v("axis", axis)("along", along)("wrap", wrap); }
};

namespace op {

/// (x, indices...). Indices are int32 or int64.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  static constexpr Reads kReads = always(inputs_from(1));
  Indexing indexing;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { indexing.visit(v); }
};

/// (target, updates, indices...), where `updates` has the dtype of `target` and the shape that
/// Gather would give. Nothing is written if a position is out of range.
struct Scatter {
  static constexpr std::string_view kName = "Scatter";
  static constexpr Reads kReads = always(inputs_from(2));
  Indexing indexing;
  ScatterMode mode;
  static size_t overwritten() { return 1; }
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { indexing.visit(v)("mode", mode); }
};

/// (mask). The spec has room for every element; the kernel corrects it before it allocates.
struct Nonzero {
  static constexpr std::string_view kName = "Nonzero";
  static constexpr bool kConstantResult = true;
  static TensorSpecs infer(TensorSpan inputs) {
    return {{{inputs[0].numel(), inputs[0].rank()}, DType::Int64}};
  }
};

}  // namespace op

/// Several index tensors broadcast together.
Tensor gather(const Tensor& x, TensorSpan indices, Indexing indexing = {});
inline Tensor take(const Tensor& x, const Tensor& indices, int64_t axis = 0) {
  return gather(x, {&indices, 1}, {.axis = axis});
}
inline Tensor take_along_axis(const Tensor& x, const Tensor& indices, int64_t axis) {
  return gather(x, {&indices, 1}, {.axis = axis, .along = true});
}

/// Updates, in place, the elements that `gather` would read. `updates` is broadcast and cast.
void scatter_into(const Tensor& target, TensorSpan indices, const Operand& updates,
                  Indexing indexing = {}, ScatterMode mode = ScatterMode::Assign);
/// The same on a copy.
Tensor scatter(const Tensor& x, TensorSpan indices, const Operand& updates, Indexing indexing = {},
               ScatterMode mode = ScatterMode::Assign);

/// One row of int64 coordinates per non-zero element, in row-major order. Waits for the device.
Tensor nonzero(const Tensor& x);

}  // namespace sporeling
