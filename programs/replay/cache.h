#pragma once

#include <functional>

#include "sporeling/programs/replay/patience.h"
#include "sporeling/programs/replay/replay.h"

namespace sporeling::replay {

/// Replays a function that depends only on its arguments and weights, once shapes have recurred.
class Cache {
 public:
  struct Result {
    Tensors tensors;
    /// All else that the function returns. A replay gives that of the call that was watched.
    std::shared_ptr<const void> form;
  };
  using Function = std::function<Result(TensorSpan arguments)>;

  /// It calls `function` itself under a gradient query, a precision, an interpreter or an observer.
  Result call(const Function& function, TensorSpan arguments, TensorSpan weights);

 private:
  struct Entry {
    /// The dtypes and shapes of the arguments, end to end.
    std::vector<int64_t> signature;
    std::shared_ptr<Replay> replay;
    /// The places of the weights that it follows.
    std::vector<size_t> weights;
    std::shared_ptr<const void> form;
  };

  /// Moves the signature's entry to the front, and returns it. One that was not there is added.
  std::optional<Entry> find(const std::vector<int64_t>& signature);
  void keep(Entry entry);

  Patience patience_;
  detail::SpinLock lock_;
  std::vector<Entry> entries_;
};

}  // namespace sporeling::replay
