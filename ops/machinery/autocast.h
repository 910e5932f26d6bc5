#pragma once

#include <optional>

#include "sporeling/core/mode.h"

// Which dtype an op computes in under `Autocast`.
namespace sporeling::detail {

/// The dtype that `op` casts these inputs to, if they are floats. None leaves them as they are.
std::optional<DType> autocast_type(std::string_view op, TensorSpan inputs);

/// In a graph, lets the float32 `outputs` inherit `Storage::stays_wide` from any of `inputs`.
void inherit_width(TensorSpan inputs, TensorSpan outputs);

}  // namespace sporeling::detail
