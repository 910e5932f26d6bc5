#pragma once

#include "sporeling/devices/cpu/machinery/kernels.h"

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

/// Registers a kernel for floats, whose form for elements of type T is `kForm.operator()<T>()`. If
/// that takes only a `std::floating_point`, the 16-bit floats are widened.
template <class Op, auto kForm>
void add_floating_kernel() {
  constexpr bool kTakesHalves = requires { kForm.template operator()<Float16>(); };
  constexpr auto kKernel = [](const Op& op, KernelCall& call) {
    const DType dtype = call.inputs[0].dtype();
    if constexpr (kTakesHalves) {
      if (dtype == DType::Float16) return kForm.template operator()<Float16>()(op, call);
      if (dtype == DType::BFloat16) return kForm.template operator()<BFloat16>()(op, call);
    }
    if (dtype == DType::Float64) return kForm.template operator()<double>()(op, call);
    kForm.template operator()<float>()(op, call);
  };
  if constexpr (kTakesHalves) {
    add_kernel<Op, +kKernel>();
  } else {
    add_widening_kernel<Op, +kKernel>();
  }
}

}  // namespace sporeling::cpu
