#pragma once

#include <map>
#include <string>

#include "sporeling/ops/op.h"

namespace sporeling {

/// How many times each op has run on the CPU because its device could not run it.
std::map<std::string, int64_t> cpu_fallback_counts();

namespace detail {

/// A copy of `x` on `device`, with the same strides. It needs no kernel.
Tensor mirror(const Tensor& x, Device& device);

/// Whether the kernel of the first input's device, which exists, takes this call. A fused op that
/// is not taken should run as its composition, which stays on the device.
bool is_accepted(const OpDef& op, const void* attributes, TensorSpan inputs);
template <class Op>
bool is_accepted(const Op& op, TensorSpan inputs) {
  return is_accepted(definition<Op>, &op, inputs);
}

/// Runs the call on the CPU, and copies back its outputs and its first `overwritten` inputs. Warns
/// once per op, or throws if SPORELING_CPU_FALLBACK is "error".
void run_on_cpu(const OpKey& op, KernelCall& call, size_t overwritten);

}  // namespace detail
}  // namespace sporeling
