#include "sporeling/programs/usage.h"

#include <numeric>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/view_calls.h"

namespace sporeling {

Usage::Usage(const Program& program)
    : reads(program.values.size()),
      owners_(reads.size()),
      written_(reads.size()),
      output_(reads.size()) {
  std::iota(owners_.begin(), owners_.end(), 0);
  for (const Program::Value& value : program.values) {
    older_.push_back(value.source == Program::Value::Source::Input ||
                     value.source == Program::Value::Source::Captured);
  }
  for (const Program::Step& step : program.steps) {
    for (const size_t x : step.inputs) ++reads[x];
    if (step.shares) owners_[step.outputs[0]] = owner(step.inputs[0]);
    for (const size_t target : targets_of(step)) written_[owner(target)] = true;
  }
  for (const size_t y : program.outputs) {
    ++reads[y];
    output_[owner(y)] = true;
  }
}

Tensor handed_on(const Program::Step& step, const Tensor& x, const autograd::Tape* tape) {
  if (step.passes_gradient) return x;
  // While it was traced, nothing was the sole owner of its memory, so copies were made.
  const auto* copy = attributes_if<op::Cast>(step);
  const bool is_needless = copy != nullptr && copy->dtype == x.dtype() && x.is_sole_owner() &&
                           x.is_contiguous() && (tape == nullptr || step.is_recorded);
  return is_needless ? x : Tensor();
}

}  // namespace sporeling
