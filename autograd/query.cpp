#include "sporeling/autograd/query.h"

#include <numeric>

#include "sporeling/autograd/algebra.h"
#include "sporeling/autograd/capture.h"

namespace sporeling::autograd {

Query::Query()
    : tape_(outer_ != nullptr ? outer_->shared_from_this() : std::make_shared<Tape>()),
      span_{.begin = tape_->nodes.size(),
            .end = 0,
            .first_variable = static_cast<Variable>(tape_->variables.size()),
            .end_variable = 0} {
  if (detail::mode().capture != nullptr) {
    fail<Error>("recompute", "a block that is recomputed must not make a gradient query itself");
  }
  detail::mode().tape = tape_.get();
}

Tensor Query::add_argument(const Tensor& argument) {
  Tensor fresh = argument.alias();
  targets_.push_back(tape_->add_leaf(argument));
  tape_->mark(fresh, targets_.back());
  return fresh;
}

void Query::add_weight(const Tensor& weight) {
  Variable variable = tape_->variable_of(weight);
  if (variable < span_.first_variable) {
    variable = tape_->add_leaf(weight);
    watches_.push_back({weight, tape_->watch(weight, variable)});
  }
  targets_.push_back(variable);
}

void Query::finish(TensorSpan outputs) {
  for (const Tensor& output : outputs) outputs_.push_back(tape_->variable_of(output));
  stop();
}

void Query::stop() {
  if (!std::exchange(recording_, false)) return;
  span_.end = tape_->nodes.size();
  span_.end_variable = static_cast<Variable>(tape_->variables.size());
  for (const Watch& watch : watches_) tape_->watch(watch.weight, watch.previous);
  watches_.clear();
  detail::mode().tape = outer_;
}

Tensors Query::gradients(TensorSpan seeds, std::span<const size_t> positions, bool keep_tape) {
  if (recording_ || spent_) {
    fail<Error>("grad", "gradients come after the function has returned, and once only unless ",
                "the tape is kept");
  }
  if (seeds.size() > outputs_.size()) {
    fail<ValueError>("grad", "'sens' needs one gradient per output, but got ", seeds.size(),
                     " for ", outputs_.size(), " outputs");
  }
  spent_ = !keep_tape;
  const Autocast as_recorded(std::nullopt);
  std::vector<Variable> targets;
  for (const size_t position : positions) targets.push_back(targets_.at(position));

  Tensors results;
  {
    Backward pass(*tape_, span_, targets);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      pass.seed(outputs_[i], i < seeds.size() ? seeds[i] : Tensor());
    }
    // The outer query will walk these nodes too.
    pass.run(keep_tape || outer_ != nullptr);
    for (const Variable target : targets) {
      pass.run_hooks(target);
      if (!keep_tape) tape_->hooks.erase(target);
      results.push_back(pass.gradient_of(target));
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].defined()) {
      results[i] = algebra::filled(tape_->variables[targets[i]], 0);
    } else if (!results[i].is_sole_owner()) {
      results[i] = algebra::copy(results[i]);
    }
  }
  return results;
}

Tensors Query::gradients(TensorSpan seeds, bool keep_tape) {
  std::vector<size_t> positions(targets_.size());
  std::iota(positions.begin(), positions.end(), 0);
  return gradients(seeds, positions, keep_tape);
}

Tensors attach_rule(std::string_view name, TensorSpan inputs, TensorSpan outputs, Rule rule,
                    const Reads& reads) {
  Tape* tape = detail::mode().tape;
  Node* node = tape != nullptr ? tape->begin(name, inputs, reads) : nullptr;
  if (node == nullptr) return {outputs.begin(), outputs.end()};
  Tensors results;
  for (const Tensor& output : outputs) results.push_back(output.alias());
  node->rule = std::move(rule);
  tape->finish(*node, results, results.size());
  return results;
}

}  // namespace sporeling::autograd
