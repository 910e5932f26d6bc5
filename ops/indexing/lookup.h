#pragma once

#include "sporeling/autograd/row_gradients.h"
#include "sporeling/ops/op.h"

// Reading the rows of a large table, with a gradient that holds only those rows.
namespace sporeling {

using autograd::Rows;

namespace op {

/// (values, indices) -> the sum of the values of each distinct index, those indices in increasing
/// order, and the place of each entry among them. `indices` is a vector of int32 or int64, and
/// `values` are not of 16 bits. The specs have room for every entry; the kernel corrects them.
struct MergeRows {
  static constexpr std::string_view kName = "MergeRows";
  static constexpr Reads kReads = always(output_value(2));
  int64_t height;
  /// Whether a negative index counts from the end.
  bool wrap;
  TensorSpecs infer(TensorSpan inputs) const;
  static Tensors backward(Backward& b);
  /// It leaves an index out of range to the op that uses it.
  Tensors compose(TensorSpan inputs) const;
};

}  // namespace op

/// A gather along the first axis, whose gradient a query can hand over as rows. `listed` is
/// undefined, or marks the indices that those are to hold. The caller sees to it that the others
/// get no gradient.
Tensor lookup(const Tensor& table, const Tensor& indices, bool wrap, const Tensor& listed = {});

/// The sum of the parts, in new memory, with each row once and in order. An index out of range is
/// an IndexError. Waits for the device.
Rows merge_rows(std::span<const Rows> parts, bool wrap);

}  // namespace sporeling
