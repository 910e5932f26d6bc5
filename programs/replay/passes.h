#pragma once

#include "sporeling/programs/usage.h"

// Rewritings of a Program that no gradient query is around.
namespace sporeling::replay {

/// Which values are computed from `sources` alone, without any memory that is written. A source is
/// a value that no step makes.
std::vector<bool> derived_only_from(const Program& program, const Usage& usage,
                                    std::vector<bool> sources);

/// Gives a convolution the weights that make its batch norm needless, where all are `stable`.
void fold_batch_norms(Program& program, const std::vector<bool>& stable);

/// Makes one `op::Chain` of each run of elementwise steps from position `first` on.
void fuse_elementwise(Program& program, size_t first);

}  // namespace sporeling::replay
