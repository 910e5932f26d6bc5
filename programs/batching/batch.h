#pragma once

#include "sporeling/programs/program.h"

namespace sporeling::batching {

/// Runs a Program from `Watch` for each position along the first axis of `wholes`, which take the
/// places of the `slices` that it saw. Its outputs get that axis, and share memory with nothing.
///
/// It gives nothing, and has had no effect, if some slice would take another path or fail.
std::optional<Tensors> run_over(const Program& program, TensorSpan slices, TensorSpan wholes);

}  // namespace sporeling::batching
