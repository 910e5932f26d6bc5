#pragma once

#include "sporeling/autograd/tape.h"

namespace sporeling::autograd {

/// An observer that also sees what its thread records, including views and custom functions.
class TapeObserver : public detail::Interpreter {
 public:
  /// Called when `node` is complete. It may wrap the node's rule, to see the backward pass.
  virtual void after_record(const Tape& tape, Node& node) = 0;
};

}  // namespace sporeling::autograd
