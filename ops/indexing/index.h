#pragma once

#include <optional>
#include <variant>

#include "sporeling/ops/op.h"

namespace sporeling {

/// `start:stop:step`, as in Python.
struct Slice {
  std::optional<int64_t> start = std::nullopt;
  std::optional<int64_t> stop = std::nullopt;
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

/// A tensor subscript holds positions, or is a boolean mask.
using Subscript = std::variant<int64_t, Slice, NewAxis, Ellipsis, Tensor>;

/// `x[subscripts]` by NumPy's rules. A view, unless there is a tensor or a negative step.
Tensor index(const Tensor& x, std::span<const Subscript> subscripts);
/// `x[subscripts] = value`.
void index_put(const Tensor& x, std::span<const Subscript> subscripts, const Operand& value);

}  // namespace sporeling
