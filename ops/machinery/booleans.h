#pragma once

#include "sporeling/core/tensor.h"

// Kernels rely on a boolean being 0 or 1. To NumPy any byte but 0 is true, and Pillow writes 255.
namespace sporeling::detail {

/// Whether `x` holds booleans in memory where other code may have left such bytes.
bool has_stray_bytes(const Tensor& x);

/// `x`, or a copy of it without stray bytes. Shared memory is its owner's, and stays as it is.
Tensor plain_booleans(const Tensor& x);

/// If `x`, which is on the CPU, holds booleans, rewrites the stray bytes in the memory it spans.
void make_booleans_plain(const Tensor& x);

}  // namespace sporeling::detail
