#pragma once

#include <vector>

#include "sporeling/ops/op.h"

namespace sporeling {

/// A flat list of calls over numbered values, for inputs of fixed shapes. `Trace` makes one.
struct Program {
  using Numbers = SmallVector<size_t, 4>;

  struct Value {
    enum class Source : uint8_t {
      Result,
      Input,
      Captured,  ///< A weight, or any tensor from before the trace. Each run reads it anew.
      Constant,  ///< A number, or data from the host. Each run gets a copy.
    };
    Source source;
    TensorSpec spec;
    /// Defined for the last two sources.
    Tensor given;
    /// A parameter's. Otherwise empty.
    std::string name;
    /// As when it was first seen. The calls that were made may depend on these.
    Dims strides;
    bool is_on_cpu = true;
    bool is_tracked = false;
    uint16_t replacements = 0;
  };

  struct Step {
    /// Without the inputs.
    operator detail::Call() const { return {*op, attributes.get()}; }  // NOLINT(*-explicit-*)

    const detail::OpDef* op;
    std::shared_ptr<const void> attributes;
    Numbers inputs;
    Numbers outputs;
    /// For a view: whether a write to its output reaches its input.
    bool shares = false;
    /// For a read: what the host got. The later steps are right only for that, so it is a guard.
    Tensor guard;
    /// `Watch` fills in these. They are for a gradient query that was open before the trace began.
    bool is_recorded = true;
    /// For an alias.
    bool passes_gradient = false;
  };

  std::vector<Value> values;
  std::vector<Step> steps;
  Numbers inputs;
  Numbers outputs;
};

/// Null for a call of another op.
template <class Op>
const Op* attributes_if(const detail::Call& call) {
  return &call.op == &detail::definition<Op> ? static_cast<const Op*>(call.attributes) : nullptr;
}

/// The elements, as a guard compares them.
std::vector<std::byte> bytes_of(const Tensor& x);

}  // namespace sporeling
