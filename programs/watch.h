#pragma once

#include "sporeling/programs/trace.h"

namespace sporeling {

/// A Trace that never stands in the way of the code that it watches. Where a Program could not
/// stand for that code, gradients included, it lets the calls pass and gives none.
class Watch final : public detail::Interpreter {
 public:
  /// `is_whole` says which of the fused ops stay one step, and null that all do. Without `effects`,
  /// the Program writes to nothing from before, and each of its draws is a fresh one.
  Watch(bool (*is_whole)(std::string_view op), bool effects);

  Tensors interpret(const detail::Call& call) override;
  bool takes_whole(std::string_view op) const override {
    return !trace_ || is_whole_ == nullptr || is_whole_(op);
  }
  /// Null if there is none. The caller may move it away.
  Program* finish(TensorSpan outputs);

 private:
  friend void note_replacement(const Tensor& old);

  struct Alias {
    Tensor tensor;
    size_t step;
    autograd::Variable of_source;
  };

  bool can_follow(const detail::Call& call);
  bool can_follow(const Tensor& x);
  /// Whether the tape has got nothing but what the calls themselves would give it again.
  bool is_tape_plain();
  /// Looks through the leaves of inner queries.
  autograd::Variable outer_variable(autograd::Variable variable) const;

  bool (*is_whole_)(std::string_view op);
  bool effects_;
  uint64_t era_ = detail::Storage::begin_era();
  std::optional<Trace> trace_{std::in_place, TensorSpan(), false};
  /// The older tensors that have been used, and their versions then.
  std::unordered_map<const detail::TensorImpl*, std::pair<Tensor, uint64_t>> read_;

  autograd::Tape* tape_ = detail::mode().tape;
  size_t nodes_seen_ = 0;
  size_t hook_count_ = 0;
  autograd::Variable first_variable_ = 0;
  std::unordered_map<autograd::Variable, autograd::Variable> inner_leaves_;
  /// An alias stops a gradient unless autograd then marks it, so its first use tells which it does.
  std::unordered_map<const detail::TensorImpl*, Alias> unused_aliases_;
};

/// Whether something follows this thread's calls, which a replay would not show as they are.
bool is_watched();
/// An object of the host language drops `old` for another tensor, which no Program could do again.
void note_replacement(const Tensor& old);
/// A handle for an argument, which a watch can tell from `x` where the code also captures that.
Tensor own_view(const Tensor& x);

}  // namespace sporeling
