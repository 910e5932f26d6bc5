#include "sporeling/autograd/backward.h"

#include <bit>

#include "sporeling/autograd/algebra.h"

namespace sporeling::autograd {
namespace {

/// How many of the first `count` positions are in the low half of `values`.
size_t count_saved(Values values, size_t count) {
  const size_t direct = std::min<size_t>(count, 15);
  const size_t later = (values & input_value(15)) != 0 ? count - direct : 0;
  return std::popcount(values & (input_value(direct) - 1)) + later;
}

}  // namespace

Backward::Backward(Tape& tape, Span span, std::span<const Variable> targets)
    : tape_(tape),
      span_(span),
      wanted_(span.end_variable - span.first_variable),
      gradients_(wanted_.size()) {
  for (const Variable target : targets) wanted_[target - span.first_variable] = kTarget;
  auto node = tape.nodes.begin() + static_cast<ptrdiff_t>(span.begin);
  for (size_t i = span.begin; i < span.end; ++i, ++node) {
    if (std::ranges::none_of(node->inputs, [&](Variable v) { return is_wanted(v); })) continue;
    for (int32_t k = 0; k < node->output_count; ++k) {
      wanted_[node->first_output + k - span.first_variable] |= kOnPath;
    }
  }
}

const Tensor& Backward::grad(size_t output) {
  const Variable variable = node_->first_output + static_cast<Variable>(output);
  Tensor& gradient = gradient_of(variable);
  if (!gradient.defined()) gradient = algebra::filled(tape_.variables[variable], 0);
  return gradient;
}

Tensor Backward::take_grad() {
  const Tensor& gradient = grad();
  return gradient.is_sole_owner() ? std::move(gradient_of(node_->first_output))
                                  : algebra::copy(gradient);
}

Tensor Backward::input(size_t i) const {
  return saved_value(count_saved(node_->saved, i), input_value(i), node_->inputs[i]);
}

Tensor Backward::output(size_t i) const {
  const size_t position = count_saved(node_->saved, input_count()) +  //
                          count_saved(node_->saved >> 16, i);
  const Variable variable =
      i < output_count() ? node_->first_output + static_cast<Variable>(i) : kConstant;
  return saved_value(position, output_value(i), variable);
}

Tensors Backward::inputs(size_t first) const {
  Tensors values;
  for (size_t i = first; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

Tensor Backward::saved_value(size_t position, Values value, Variable variable) const {
  if ((node_->saved & value) == 0) {
    fail<Error>(node_->name, "the gradient reads a value that the op did not ask to save");
  }
  Tensor saved = tape_.saved_value(node_->first_saved + position);
  if (!is_recorded() || saved.is_literal()) return saved;
  // The tensor may stand for another variable by now; the outer query needs the one of the time.
  saved = saved.alias();
  if (detail::mode().tape == &tape_ && variable != kConstant) tape_.mark(saved, variable);
  return saved;
}

const Tensor& Backward::accumulator(size_t input) {
  const Variable variable = node_->inputs[input];
  Tensor& total = gradient_of(variable);
  VariableInfo wide = tape_.variables[variable];
  wide.dtype = widened(wide.dtype);
  if (!total.defined()) {
    total = algebra::filled(wide, 0);
  } else if (total.dtype() != wide.dtype) {
    total = algebra::conform(node_->name, total, wide);
  } else if (!total.is_sole_owner()) {
    total = algebra::copy(total);
  }
  return total;
}

void Backward::seed(Variable variable, const Tensor& gradient) {
  if (!is_wanted(variable)) return;
  const VariableInfo output = tape_.variables[variable];
  if (gradient.defined() && gradient.numel() > 1 &&
      !broadcasts_to(gradient.shape(), output.shape)) {
    fail<ValueError>("grad", "'sens' must have the shape of the output, ", output.shape,
                     ", but got ", gradient.shape());
  }
  algebra::accumulate(gradient_of(variable), gradient.defined()
                                                 ? algebra::conform("grad", gradient, output)
                                                 : algebra::filled(output, 1));
}

void Backward::complete(Variable variable) {
  Tensor& total = gradient_of(variable);
  if (total.defined() && total.dtype() != tape_.variables[variable].dtype) {
    total = algebra::conform("grad", total, VariableInfo(tape_.variables[variable]));
  }
}

Tensor Backward::answer(Variable target) {
  Tensor& total = gradient_of(target);
  if (!total.defined()) total = algebra::filled(tape_.variables[target], 0);
  complete(target);
  run_hooks(target);
  return total;
}

void Backward::run_hooks(Variable variable) {
  if (tape_.hooks.empty()) return;
  const auto found = tape_.hooks.find(variable);
  Tensor& gradient = gradient_of(variable);
  if (found == tape_.hooks.end() || !gradient.defined()) return;
  // A copy, since a hook may add hooks.
  for (const Hook& hook : std::vector(found->second)) {
    const Tensor replacement = hook(gradient);
    gradient = algebra::conform("hook", replacement, VariableInfo(tape_.variables[variable]));
  }
}

void Backward::run_node() {
  const Variable first = node_->first_output;
  const Variable end = first + node_->output_count;
  bool reached = false;
  for (Variable v = first; v < end; ++v) reached |= gradient_of(v).defined();
  // A target's own node leads out of the query, and its gradient is the answer.
  if (!reached || std::ranges::none_of(node_->inputs, [&](Variable v) { return is_wanted(v); })) {
    return;
  }
  detail::host_hooks.check_interrupt();
  // An argument that is a weight too passes its gradient on, and keeps it as its own answer.
  const bool is_target = (wanted_[first - span_.first_variable] & kTarget) != 0;
  for (Variable v = first; v < end; ++v) {
    complete(v);
    if (!is_target) run_hooks(v);
  }

  Tensors results = node_->rule(*this);
  // Dropped first, so that a gradient which was passed through can be added to in place.
  for (Variable v = first; v < end && !is_target; ++v) gradient_of(v) = {};
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].defined() || !needs(i)) continue;
    const Variable variable = node_->inputs[i];
    const VariableInfo& input = tape_.variables[variable];
    if (results[i].dtype() != input.dtype || results[i].shape() != input.shape) {
      // A copy, since recording may move the list of variables.
      results[i] = algebra::conform(node_->name, results[i], VariableInfo(input));
    }
    algebra::accumulate(gradient_of(variable), std::move(results[i]));
  }
}

void Backward::run(bool keep_tape, const std::function<void(size_t)>& after_node) {
  for (size_t i = span_.end; i-- > span_.begin;) {
    node_ = &tape_.nodes[i];
    run_node();
    if (after_node) after_node(i);
    if (keep_tape) continue;
    node_->rule = nullptr;
    for (size_t k = 0; k < node_->saved_count; ++k) tape_.release(node_->first_saved + k);
  }
}

}  // namespace sporeling::autograd
