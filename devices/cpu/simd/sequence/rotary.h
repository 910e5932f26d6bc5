#pragma once

#include <cstdint>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

/// Each turns one row of elements of the type `E`, as `op::Rotary` does.
template <class E>
struct RotaryLoops {
  using Turn = void (*)(int64_t length, const E* x, const E* cos, const E* sin, E* y);
  Turn halves;
  Turn neighbours;
};

}  // namespace sporeling::cpu
