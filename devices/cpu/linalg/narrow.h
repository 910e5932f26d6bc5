#pragma once

#include "sporeling/core/tensor.h"
#include "sporeling/devices/cpu/simd/linalg/narrow.h"

namespace sporeling::cpu {

/// `y = x @ weightsᵀ + bias`, computed in float32. The weights are widened in registers or in the
/// cache, so memory sees them narrow. `y` is row-major, and `bias` may be undefined.
void multiply_by_narrow(const Tensor& x, const NarrowRows& weights, const NarrowFormat& format,
                        const Tensor& bias, const Tensor& y);

}  // namespace sporeling::cpu
