#pragma once

#include "sporeling/devices/registration.h"
#include "sporeling/ops/op.h"

namespace sporeling::cpu {

Device& open_device(int index);

using Kernels = KernelFile<DeviceKind::Cpu>;

template <class Op, void (*run)(const Op&, KernelCall&)>
void add_kernel() {
  detail::register_kernel<Op, run>(DeviceKind::Cpu);
}

/// Whether the processor multiplies this 16-bit float as it is, which is then not worth widening.
bool multiplies_natively(DType dtype);

/// `x` as `dtype`, dense with its axes nested as in `order`. It is `x` itself if that holds.
Tensor arranged(const Tensor& x, const Dims& order, DType dtype);

}  // namespace sporeling::cpu
