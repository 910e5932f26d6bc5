#pragma once

#include "sporeling/core/tensor.h"

namespace sporeling {

/// Reads NumPy's format, little-endian and in either order of the axes. Throws ValueError for a
/// file that is missing, damaged or of a dtype that Sporeling lacks.
Tensor load_npy(const std::string& path, Device& device = default_device());

/// Replaces `path` whole or not at all. The format has no bfloat16.
void save_npy(const std::string& path, const Tensor& x);

}  // namespace sporeling
