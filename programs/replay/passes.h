#pragma once

#include "sporeling/programs/usage.h"

// Rewritings of a Program that no gradient query is around.
namespace sporeling::replay {

/// Which values are computed from `sources` alone, without any memory that is written. A source is
/// a value that no step makes.
std::vector<bool> derived_only_from(const Program& program, const Usage& usage,
                                    std::vector<bool> sources);

/// Gives a convolution the weights that make its batch norm needless, where all come from
/// `sources`.
void fold_batch_norms(Program& program, const std::vector<bool>& sources);

/// Splits each batch norm in training whose second half can then join the steps that follow it.
void split_batch_norms(Program& program);

/// Lets kernels read a value itself in place of an alias, so that other passes see one value.
void read_through_aliases(Program& program);

// The rest change only the steps from position `first` on.

/// Lets a chain compute a large value again, if that moves less memory than storing it does.
void recompute_cheap_values(Program& program, size_t first);

/// Drops the steps whose results nothing needs, among those that no value could make raise.
void drop_dead_steps(Program& program, size_t first);

/// Makes one step of each run of elementwise steps, with any product that leads it or reduction
/// that ends it. No elementwise step may be dead.
void fuse(Program& program, size_t first);

}  // namespace sporeling::replay
