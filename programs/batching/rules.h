#pragma once

#include "sporeling/ops/op.h"

namespace sporeling::batching {

/// One call for each of `count` slices. An input that differs among them has a first axis more.
struct Calls {
  /// Input `i` with that axis, which repeats it if the slices share it.
  Tensor whole(size_t i) const;
  Tensors wholes() const;
  /// Whether no input from `first` on differs among the slices.
  bool shares_from(size_t first) const;
  template <class Op>
  Op attributes_as() const {
    return *static_cast<const Op*>(attributes);
  }
  /// The op, with its attributes, on other tensors.
  Tensors on(TensorSpan tensors) const { return detail::apply(op, attributes, tensors); }

  const detail::OpDef& op;
  const void* attributes;
  int64_t count;
  Tensors inputs;
  SmallVector<bool, 4> varies;
  /// The shape of the first output, or of the target, with the first axis.
  Shape shape;
};

/// `x` repeated along a new first axis, as a view.
Tensor repeated(const Tensor& x, int64_t count);

bool has_rule(std::string_view op);
/// Every output gets the first axis, and every target must have it. An op without a rule is called
/// for each slice.
Tensors run_at_once(const Calls& calls);

}  // namespace sporeling::batching
