#pragma once

#include <array>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

struct StepSettings {
  /// The hyperparameters, in the order of the op's options.
  std::array<double, 7> values{};
  bool nesterov = false;
};

struct OptimizerLoops {
  /// `arrays` are the weights, each state, and then the gradients.
  using Step = void (*)(void* const* arrays, const StepSettings& settings, int64_t count);
  struct Steps {
    Step float32;
    Step float64;
  };
  Steps momentum;
  Steps adam;
};

}  // namespace sporeling::cpu
