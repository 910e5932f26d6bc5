#pragma once

#include <map>

#include "sporeling/core/tensor.h"

namespace sporeling {

using TensorDict = std::map<std::string, Tensor>;

/// Throws ValueError for a file that is missing, damaged or has a dtype that Sporeling lacks.
TensorDict load_safetensors(const std::string& path, Device& device = default_device());

/// Replaces `path` whole or not at all.
void save_safetensors(const std::string& path, const TensorDict& tensors);

}  // namespace sporeling
