#pragma once

#include "sporeling/core/tensor.h"

// The seam between a program and the kernels. Whatever makes, views, writes or reads a tensor is a
// call, and a thread's interpreters see each one on its way down.
namespace sporeling::detail {

/// See ops/machinery/op.h.
struct OpDef;

/// All of it is borrowed. `OpDef` copies and visits the attributes.
struct Call {
  const OpDef& op;
  const void* attributes;
  TensorSpan inputs;
  /// Where an elementwise result goes, if not to new memory. No link of the chain sees one.
  const Tensor* destination = nullptr;
};

class Interpreter {
 public:
  virtual ~Interpreter() = default;
  /// Returns the call's outputs. Meanwhile the thread's calls go to the next interpreter, so
  /// `apply(call)` hands this one on.
  virtual Tensors interpret(const Call& call) = 0;
  /// False asks for the composition of an op that has one. See `has_kernel`.
  virtual bool takes_whole(std::string_view /*op*/) const { return true; }
};

struct Link {
  Interpreter& interpreter;
  const Link* next;
};

/// `Tensor::alias()` as a call, which ops/ defines.
Tensor interpreted_alias(const Tensor& x);

}  // namespace sporeling::detail
