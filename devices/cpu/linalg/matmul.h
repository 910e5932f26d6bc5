#pragma once

#include "sporeling/ops/matmul.h"

namespace sporeling::cpu {

class ChainJob;

/// `c` is row-major and not empty. `tail` may be null.
void compute_into(const Tensor& c, const op::MatMul& op, TensorSpan inputs, const ChainJob* tail);

}  // namespace sporeling::cpu
