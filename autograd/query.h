#pragma once

#include "sporeling/autograd/backward.h"
#include "sporeling/autograd/row_gradients.h"

namespace sporeling::autograd {

/// One gradient query: name the targets, compute, `finish` with the outputs, ask for `gradients`.
///
/// The thread records from construction until `finish`, `stop` or destruction. Queries nest.
class Query {
 public:
  Query();
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query() { stop(); }

  /// Adds a target, and returns the tensor that stands for it: a fresh variable, distinct from
  /// `argument` and from any other call with it.
  Tensor add_argument(const Tensor& argument);
  /// Adds `weight` itself as a target, wherever the computation finds it.
  void add_weight(const Tensor& weight);

  void finish(TensorSpan outputs);
  /// Ends the recording without outputs, as after an error.
  void stop();

  /// The gradients of the targets at `positions`, counted in the order added: zeros for a target
  /// that was not used. They share memory with nothing. `seeds` has a gradient per output, and an
  /// undefined or missing one means ones. Only `keep_tape` allows another call.
  ///
  /// `sparse` gets, by their place in the result, the rows of the targets that only lookups have
  /// reached. The tensor at such a place is undefined, unless hooks had to see it.
  Tensors gradients(TensorSpan seeds, std::span<const size_t> positions, bool keep_tape = false,
                    std::map<size_t, RowParts>* sparse = nullptr);
  /// The same for every target.
  Tensors gradients(TensorSpan seeds = {}, bool keep_tape = false);

  /// The positions of the targets that the computation used, in the order of their first use.
  std::vector<size_t> used_targets() const;

  /// If set, `gradients` shows it a target's gradient, with its place in the result, as soon as no
  /// node can add to it. It is not shown those that have hooks or rows, or that nothing reached.
  std::function<void(size_t, const Tensor&)> on_gradient;

  const Tape& tape() const { return *tape_; }
  /// Whether the calling thread is inside a backward pass.
  static bool is_answering();

 private:
  struct Watch {
    Tensor weight;
    Variable previous;
  };

  /// Whether `pass` carries the gradient of a target further, as for an argument that is a weight.
  bool passes_on(const Backward& pass, Variable target) const;
  /// What `pass` is to do after each node, for `on_gradient`.
  std::function<void(size_t)> announcer(Backward& pass, std::span<const Variable> targets,
                                        const RowCollector& rows) const;

  Tape* outer_ = detail::mode().tape;
  std::shared_ptr<Tape> tape_;
  Backward::Span span_;
  bool recording_ = true;
  bool spent_ = false;
  std::vector<Variable> targets_;
  std::vector<Variable> outputs_;
  std::vector<Watch> watches_;
};

/// Gives `outputs`, which were computed from `inputs` without recording, the gradient `rule`.
/// Returns the tensors to use in their place. `name` must outlive the tape.
Tensors attach_rule(std::string_view name, TensorSpan inputs, TensorSpan outputs, Rule rule,
                    const Reads& reads = always(kEveryValue));

}  // namespace sporeling::autograd
