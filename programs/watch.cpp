#include "sporeling/programs/watch.h"

#include "sporeling/autograd/query.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/view_calls.h"
#include "sporeling/programs/draws.h"

namespace sporeling {
namespace {

using autograd::kConstant;
using autograd::Variable;
using Origin = autograd::VariableInfo::Origin;

/// Whether it may use a stream for the second time, so that another run must not draw afresh.
bool may_repeat_a_draw(const detail::Call& call) {
  return is_draw(call) &&
         (attributes_if<op::Random>(call) == nullptr || autograd::Query::is_answering());
}

}  // namespace

bool is_watched() {
  const detail::Mode& mode = detail::mode();
  return mode.interpreters != nullptr || mode.observer != nullptr || mode.witness != nullptr;
}

void note_replacement(const Tensor& old) {
  for (const detail::Link* link = detail::mode().interpreters; link != nullptr; link = link->next) {
    // A watch compares the count only of the tensors that it has seen.
    auto* watch = dynamic_cast<Watch*>(&link->interpreter);
    if (watch != nullptr && watch->trace_ && !watch->can_follow(old)) watch->trace_.reset();
  }
  ++old.impl()->replacements;
}

Tensor own_view(const Tensor& x) {
  // A sparing alias is its own already, and a view of it would not follow it to new memory.
  return x.impl()->spares_source ? x : permute(x, all_axes(x.rank()));
}

Watch::Watch(bool (*is_whole)(std::string_view op), bool effects)
    : is_whole_(is_whole), effects_(effects) {
  if (tape_ == nullptr) return;
  nodes_seen_ = tape_->nodes.size();
  hook_count_ = tape_->hooks.size();
  first_variable_ = static_cast<Variable>(tape_->variables.size());
}

Tensors Watch::interpret(const detail::Call& call) {
  if (trace_ && call.op.kind == OpKind::Composite) {
    const detail::Interpreting again(*this);
    return call.op.perform(call.attributes, call.inputs);
  }
  if (trace_ && !can_follow(call)) trace_.reset();
  if (!trace_) return detail::apply(call);
  Tensors outputs;
  try {
    outputs = trace_->interpret(call);
  } catch (...) {
    // The code may catch this, and so branch on values.
    trace_.reset();
    throw;
  }
  const size_t step = trace_->step_count() - 1;
  trace_->step(step).is_recorded = detail::mode().tape == tape_;
  if (tape_ != nullptr) {
    nodes_seen_ = tape_->nodes.size();
    if (attributes_if<op::Alias>(call) != nullptr) {
      unused_aliases_[outputs[0].impl().get()] = {
          outputs[0], step, outer_variable(tape_->variable_of(call.inputs[0]))};
    }
  }
  return outputs;
}

Program* Watch::finish(TensorSpan outputs) {
  const auto is_unchanged = [](const auto& entry) {
    return entry.second.first.storage().version == entry.second.second;
  };
  const bool holds = trace_ && is_tape_plain() &&
                     std::ranges::all_of(outputs, [&](const Tensor& y) { return can_follow(y); }) &&
                     (effects_ || std::ranges::all_of(read_, is_unchanged));
  return holds ? &trace_->finish(outputs) : nullptr;
}

bool Watch::can_follow(const detail::Call& call) {
  const auto* read = attributes_if<op::Read>(call);
  const auto is_older = [&](const Tensor& x) { return Tensor(x.root()).storage().birth < era_; };
  const auto targets = call.inputs.first(call.op.overwritten_count(call.attributes));
  const bool has_effect = call.op.name == "SpareSource" || may_repeat_a_draw(call) ||
                          std::ranges::any_of(targets, is_older);
  if ((read != nullptr && read->lent) || (has_effect && !effects_)) return false;
  return is_tape_plain() &&
         std::ranges::all_of(call.inputs, [&](const Tensor& x) { return can_follow(x); });
}

bool Watch::can_follow(const Tensor& x) {
  if (x.is_literal()) return true;
  const detail::Storage& storage = x.storage();
  if (!trace_->can_name(x) || (storage.birth >= era_ && storage.is_exposed())) return false;
  Program::Value& value = trace_->value_of(x);
  if (value.source == Program::Value::Source::Captured &&
      read_.try_emplace(x.impl().get(), x, storage.version).second) {
    value.replacements = x.impl()->replacements;
    value.is_tracked = tape_ != nullptr && outer_variable(tape_->variable_of(x)) != kConstant;
  }
  const auto alias = unused_aliases_.extract(x.impl().get());
  if (!alias) return true;
  const Variable variable = outer_variable(tape_->variable_of(x));
  trace_->step(alias.mapped().step).passes_gradient = variable != kConstant;
  return variable == kConstant || variable == alias.mapped().of_source;
}

bool Watch::is_tape_plain() {
  if (tape_ == nullptr) return true;
  for (; nodes_seen_ < tape_->nodes.size(); ++nodes_seen_) {
    const autograd::Node& node = tape_->nodes[nodes_seen_];
    if (node.name == "View") continue;
    if (node.first_output == kConstant ||
        tape_->variables[node.first_output].origin != Origin::Leaf) {
      return false;
    }
    inner_leaves_[node.first_output] = outer_variable(node.inputs[0]);
  }
  return tape_->hooks.size() == hook_count_;
}

Variable Watch::outer_variable(Variable variable) const {
  if (variable < first_variable_ || tape_->variables[variable].origin != Origin::Leaf) {
    return variable;
  }
  const auto found = inner_leaves_.find(variable);
  return found != inner_leaves_.end() ? found->second : kConstant;
}

}  // namespace sporeling
