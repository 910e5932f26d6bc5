#pragma once

#include <atomic>
#include <functional>

#include "sporeling/core/tensor.h"

// Values that are on their way from outside, as from another process. Whatever reads or writes
// their memory first has them delivered, so a program sees them as if they had arrived at once.
namespace sporeling::detail {

/// `deliver` waits for the values and writes them to `targets`. It runs outside any tape or
/// interpreter, and the promise ends once it has returned. Returns the promise's number.
uint64_t promise(Tensors targets, std::function<void()> deliver);
/// Delivers now, unless that promise has ended.
void keep_promise(uint64_t number);

extern constinit std::atomic<size_t> open_promises;
[[gnu::cold]] void keep_promises_to(TensorSpan tensors);

/// To be called before the elements of `tensors` are read or written.
inline void await_values(TensorSpan tensors) {
  if (open_promises.load(std::memory_order_relaxed) != 0) [[unlikely]]
    keep_promises_to(tensors);
}

}  // namespace sporeling::detail
