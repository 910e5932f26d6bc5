#pragma once

#include <memory>

#include "sporeling/core/tensor.h"

namespace sporeling::autograd {

class Tape;

/// A way to make values again, so that a tape need not keep them.
class Recipe {
 public:
  virtual ~Recipe() = default;
  /// Takes on the saved value at `position`, and returns true, if it can make that.
  virtual bool defer(const Tensor& value, size_t position) = 0;
  /// Makes those of its values that `tape` still waits for, and gives them to `Tape::deliver`.
  virtual void make(Tape& tape) = 0;
};

}  // namespace sporeling::autograd
