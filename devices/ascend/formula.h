#pragma once

#include "sporeling/devices/ascend/kernels.h"

namespace sporeling::ascend {

/// Registers the kernel of an elementwise op. The operands of `evaluate` are on the card, and have
/// one of `dtypes` unless one is a mask. Narrower dtypes are widened to these, so a formula of
/// several steps leaves out the halves, and rounds once.
void add_formula(op::Elementwise& op, DTypes dtypes, Tensor (*evaluate)(TensorSpan operands));

}  // namespace sporeling::ascend
