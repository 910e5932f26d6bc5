#pragma once

#include "sporeling/ops/op.h"

namespace sporeling::sharding {

/// The one kernel of the split device: brings the inputs to cuts that suit the op, keeping those of
/// the largest, and runs it on this rank's slices.
void run_split(const detail::OpDef& op, KernelCall& call);

}  // namespace sporeling::sharding
