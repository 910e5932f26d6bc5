#pragma once

#include "sporeling/devices/cpu/machinery/strided.h"
#include "sporeling/ops/elementwise.h"

namespace sporeling::cpu {

/// The loop with which `op` computes in `dtype`. It is null if there is none.
const Mapping& mapping_of(const op::Elementwise& op, DType dtype);

}  // namespace sporeling::cpu
