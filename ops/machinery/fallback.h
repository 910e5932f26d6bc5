#pragma once

#include <map>
#include <string>

#include "sporeling/core/dispatcher.h"

namespace sporeling {

/// How many times each op has run on the CPU because its device could not run it.
std::map<std::string, int64_t> cpu_fallback_counts();

namespace detail {

/// A copy of `x` on `device`, with the same strides. It needs no kernel.
Tensor mirror(const Tensor& x, Device& device);

/// Runs the call on the CPU, and copies back its outputs and its first `overwritten` inputs. Warns
/// once per op, or throws if SPORELING_CPU_FALLBACK is "error".
void run_on_cpu(const OpKey& op, KernelCall& call, size_t overwritten);

}  // namespace detail
}  // namespace sporeling
