#pragma once

#include "sporeling/autograd/tape.h"

namespace sporeling::autograd {

/// One backward pass over part of a tape, and what a gradient rule sees of its node.
///
/// Rules are written with public ops, so an outer query can differentiate them again.
class Backward {
 public:
  /// The gradient of an output. Zeros if none reached it.
  const Tensor& grad(size_t output = 0);
  /// Whether any gradient has reached an output.
  bool is_reached(size_t output) {
    return gradient_of(node_->first_output + static_cast<Variable>(output)).defined();
  }
  /// The first output's gradient, as a dense tensor that the rule may overwrite.
  Tensor take_grad();
  /// Makes `grad()` return `gradient`, for a rule that goes on to call another.
  void replace_grad(Tensor gradient) { gradient_of(node_->first_output) = std::move(gradient); }
  size_t output_count() const { return node_->output_count; }

  /// Whether anyone asked for the gradient of this input.
  bool needs(size_t input) const {
    return input < node_->inputs.size() && is_wanted(node_->inputs[input]);
  }
  size_t input_count() const { return node_->inputs.size(); }
  /// The shape and dtype of an input whose gradient is needed.
  VariableInfo info(size_t input) const { return tape_.variables[node_->inputs[input]]; }

  /// A value that the node's `Reads` asked for, as it was when the op ran.
  Tensor input(size_t i = 0) const;
  Tensor output(size_t i = 0) const;
  /// `input(i)` for each position from `first` on.
  Tensors inputs(size_t first = 0) const;

  /// The gradient gathered so far for a needed input. A rule that touches a small part of it adds
  /// there in place, and returns no gradient for that input. For 16-bit floats it is float32.
  const Tensor& accumulator(size_t input = 0);
  /// Whether another use of a needed input has given it a gradient already.
  bool has_gathered(size_t input) { return gradient_of(node_->inputs[input]).defined(); }

  /// Whether an outer query is recording. A fused kernel that has no gradient must then yield to
  /// a composition of ops.
  static bool is_recorded() { return detail::mode().tape != nullptr; }

 private:
  friend class Query;

  /// The nodes [begin, end), whose variables start at `first_variable`.
  struct Span {
    size_t begin;
    size_t end;
    Variable first_variable;
    Variable end_variable;
  };

  Backward(Tape& tape, Span span, std::span<const Variable> targets);
  void seed(Variable variable, const Tensor& gradient);
  /// `after_node`, if any, is told the position of each node that the pass has left.
  void run(bool keep_tape, const std::function<void(size_t)>& after_node);
  void run_node();
  /// Rounds a sum of 16-bit gradients, which was kept in float32.
  void complete(Variable variable);
  Tensor answer(Variable target);
  void run_hooks(Variable variable);
  Tensor saved_value(size_t position, Values value, Variable variable) const;

  bool is_wanted(Variable variable) const {
    return variable >= span_.first_variable && wanted_[variable - span_.first_variable] != 0;
  }
  Tensor& gradient_of(Variable variable) { return gradients_[variable - span_.first_variable]; }

  Tape& tape_;
  Span span_;
  Node* node_ = nullptr;
  static constexpr char kOnPath = 1;
  static constexpr char kTarget = 2;
  /// Which variables are targets, or depend on one.
  std::vector<char> wanted_;
  std::vector<Tensor> gradients_;
};

}  // namespace sporeling::autograd
