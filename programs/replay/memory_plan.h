#pragma once

#include <vector>

#include "sporeling/core/mode.h"

namespace sporeling::replay {

/// Where in one block a run's large tensors lie, scratch memory included. The allocator keeps idle
/// blocks of each size, while here any two that do not live at once may share their bytes.
///
/// Only the kernels know what they allocate and reuse, so the plan comes from watching a run. A
/// later run may differ: a place is given only if it is free, and the allocator serves the rest.
class MemoryPlan {
 public:
  class Run;

 private:
  struct Request {
    size_t step;
    size_t bytes;
    /// They count a run's allocations. What outlives the run has no death.
    size_t birth;
    std::optional<size_t> death;
    std::optional<size_t> offset;
  };
  struct Layout {
    explicit Layout(std::vector<Request> seen);

    std::vector<Request> requests;
    size_t bytes = 0;
  };

  detail::SpinLock lock_;
  std::shared_ptr<const Layout> layout_;
  size_t runs_ = 0;
  /// The first two pack the weights.
  size_t watched_run_ = 3;
};

/// Places this thread's tensors until the end of the scope.
class MemoryPlan::Run final : detail::Placement {
 public:
  explicit Run(MemoryPlan& plan);

  /// Steps come in order. Nothing is placed before the first.
  void begin_step(size_t step) {
    step_ = step;
    mode_.placement = ledger_ ? this : nullptr;
  }
  /// For a run that reached its end, once it holds nothing but its results.
  void finish();

 private:
  struct Ledger;

  void place(detail::Storage& storage) override;
  void watch(detail::Storage& storage);

  MemoryPlan& plan_;
  detail::Mode& mode_ = detail::mode();
  detail::Scoped<detail::Placement*> scope_{mode_.placement, nullptr};
  /// Null for a run that is watched.
  std::shared_ptr<const Layout> layout_;
  /// Null if there is nothing to do. Storages hold it, as they may end later, on any thread.
  std::shared_ptr<Ledger> ledger_;
  size_t step_ = 0;
  size_t next_request_ = 0;
};

}  // namespace sporeling::replay
