#pragma once

#include <unordered_map>

#include "sporeling/core/generator.h"
#include "sporeling/programs/replay/memory_plan.h"
#include "sporeling/programs/usage.h"

namespace sporeling::replay {

/// Runs a Program from `Watch` again, on any thread, with the effects that the calls had.
///
/// What it computes from weights alone is kept until one of them changes. Unless a gradient query
/// is around it, the steps are rewritten as passes.h says.
class Replay {
 public:
  /// Call it where the watch was, as soon as that has ended. The `arguments` may be other tensors
  /// in each run. `before` is the default generator's state when the watch began. A ValueError says
  /// why a Program cannot be run again.
  Replay(Program program, TensorSpan arguments, RandomStream before);

  /// Whether it uses tensors that a run is not given.
  bool holds_tensors() const { return !held_.empty(); }
  /// Before any run: returns whether `weight` is one of those, and if so lets each run give its
  /// own.
  bool follow(const Tensor& weight);
  /// `given` are the arguments, and then the weights that it follows. It gives nothing, and has had
  /// no effect, if the code would make other calls for them.
  std::optional<Tensors> run(TensorSpan given);

 private:
  /// A tensor from before the run.
  struct Older {
    size_t number;
    /// Its place among those given, or none for the tensor that was seen.
    std::optional<size_t> position;
    const Device* device;
  };
  struct Kept {
    /// What it was computed from, with the versions.
    std::vector<std::pair<Tensor, uint64_t>> sources;
    std::vector<std::pair<size_t, Tensor>> values;
  };
  class Run;

  void find_older();
  void check_draws(RandomStream before) const;
  void set_stable_steps_first(std::vector<bool> sources);
  void set_guards_before_effects();
  /// Moves the steps of this kind to `position`, and returns where they end.
  template <class Predicate>
  size_t bring_forward(size_t position, const Predicate& is_early);

  Program program_;
  bool is_differentiated_ = detail::mode().tape != nullptr;
  std::vector<Older> older_;
  /// The places in `older_` of those without a position.
  std::unordered_map<const detail::TensorImpl*, size_t> held_;
  size_t given_count_ = 0;
  /// The steps are the stable ones, then those without effects, and then the rest.
  size_t stable_end_ = 0;
  size_t harmless_end_ = 0;
  std::vector<size_t> stable_sources_;
  /// Older values that are now read before their turn, and those that are written.
  std::vector<size_t> read_early_;
  std::vector<size_t> written_;
  std::vector<size_t> copied_constants_;
  /// By the steps after the stable ones.
  std::vector<size_t> reads_;

  MemoryPlan memory_;
  detail::SpinLock lock_;
  std::shared_ptr<const Kept> kept_;
};

}  // namespace sporeling::replay
