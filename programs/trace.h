#pragma once

#include <memory_resource>
#include <unordered_map>

#include "sporeling/programs/program.h"

namespace sporeling {

/// Runs each call, and appends it to a Program. Put it on the chain with `detail::Interpreting`.
///
/// A value that was computed round it, as on another thread, is an Error where it is first used.
class Trace final : public detail::Interpreter {
 public:
  /// The inputs must not share memory with each other, or with anything else that is used.
  explicit Trace(TensorSpan inputs, bool is_undoable = true);

  /// Gives a name to a weight that the calls may come to use.
  void name(const Tensor& weight, std::string name);
  Tensors interpret(const detail::Call& call) override;
  /// The Program so far, with these outputs.
  Program& finish(TensorSpan outputs);
  size_t step_count() const { return program_.steps.size(); }
  Program::Step& step(size_t position) { return program_.steps[position]; }
  Program::Value& value_of(const Tensor& x) {
    const size_t number = number_of(x);
    return program_.values[number];
  }
  /// False for a value that was computed round it.
  bool can_name(const Tensor& x) const;

  /// Gives the tensors from before the trace that it wrote to their former values.
  void undo_writes();

 private:
  struct Known {
    /// Held, so that no other tensor gets its address.
    Tensor tensor;
    size_t number;
  };

  size_t number_of(const Tensor& x);
  size_t add(Program::Value::Source source, const Tensor& x, Tensor given = {});
  void keep_original(const Tensor& target);
  /// Lets go of the tensors that nothing else can name any more.
  void forget_the_dead();

  Program program_;
  bool is_undoable_;
  uint64_t era_ = detail::Storage::begin_era();
  std::pmr::monotonic_buffer_resource room_;
  std::pmr::unordered_map<const detail::TensorImpl*, Known> known_{&room_};
  int64_t bytes_since_forgetting_ = 0;
  Tensors inputs_;
  /// Each older storage that was written: all its bytes, and a copy of them from before.
  std::unordered_map<const detail::Storage*, std::pair<Tensor, Tensor>> originals_;
};

}  // namespace sporeling
