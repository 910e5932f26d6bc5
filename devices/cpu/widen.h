#pragma once

#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

/// Runs `kernel` with each 16-bit float of `call` as float32, and narrows the outputs.
void run_widened(KernelCall& call, void (*kernel)(KernelCall&));

/// Registers a kernel that never sees a 16-bit float. The first input says whether there are any.
template <class Op, void (*run)(const Op&, KernelCall&)>
void add_widening_kernel() {
  constexpr auto kKernel = [](const Op& op, KernelCall& call) {
    if (!is_half(call.inputs[0].dtype())) return run(op, call);
    run_widened(call,
                [](KernelCall& wide) { run(*static_cast<const Op*>(wide.attributes), wide); });
  };
  add_kernel<Op, +kKernel>();
}

/// Registers the two forms of a kernel for floats. The 16-bit floats take the first.
template <class Op, void (*run32)(const Op&, KernelCall&), void (*run64)(const Op&, KernelCall&)>
void add_floating_kernel() {
  constexpr auto kKernel = [](const Op& op, KernelCall& call) {
    (call.inputs[0].dtype() == DType::Float64 ? run64 : run32)(op, call);
  };
  add_widening_kernel<Op, +kKernel>();
}

/// Registers a form of a kernel for each float: float16, bfloat16, float32 and float64.
template <class Op, void (*... run)(const Op&, KernelCall&)>
void add_floating_kernels() {
  constexpr auto kKernel = [](const Op& op, KernelCall& call) {
    std::array{run...}[index_of(call.inputs[0].dtype()) - index_of(DType::Float16)](op, call);
  };
  add_kernel<Op, +kKernel>();
}

}  // namespace sporeling::cpu
