#pragma once

#include "sporeling/programs/usage.h"

namespace sporeling::replay {

/// Elementwise steps of one shape and layout that can be one chain, or else one step.
using Group = std::vector<Program::Step>;

bool is_chainable(const Program& program, const Program::Step& step);
/// Whether the two values have one shape and layout.
bool are_alike(const Program& program, size_t a, size_t b);
/// Whether it may change a tensor from before the run. Two of those may be one memory.
bool writes_older(const Usage& usage, const Program::Step& step);
/// Whether `reader` could read other values if it came after `writer`, and not before.
bool disturbs(const Usage& usage, const Program::Step& writer, const Program::Step& reader);

/// Takes the steps from position `first` on out of the Program. The groups may run in their order.
std::vector<Group> take_groups(Program& program, const Usage& usage, size_t first);

}  // namespace sporeling::replay
