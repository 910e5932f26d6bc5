#include "sporeling/core/promises.h"

#include <map>
#include <mutex>
#include <vector>

#include "sporeling/core/mode.h"

namespace sporeling::detail {
namespace {

struct Promise {
  Tensors targets;
  std::function<void()> deliver;
};

struct Ledger {
  ForkSafeMutex mutex;
  std::map<uint64_t, std::shared_ptr<const Promise>> open;
  uint64_t next = 0;
};

Ledger& ledger() {
  static auto* const instance = new Ledger;
  return *instance;
}

/// A delivery is a write, which must follow earlier promises and precede later ones.
constinit thread_local uint64_t being_kept = UINT64_MAX;

}  // namespace

constinit std::atomic<size_t> open_promises = 0;

uint64_t promise(Tensors targets, std::function<void()> deliver) {
  auto made = std::make_shared<const Promise>(std::move(targets), std::move(deliver));
  const std::scoped_lock lock(ledger().mutex);
  ledger().open.emplace(ledger().next, std::move(made));
  open_promises = ledger().open.size();
  return ledger().next++;
}

void keep_promise(uint64_t number) {
  std::unique_lock lock(ledger().mutex);
  const auto found = ledger().open.find(number);
  if (found == ledger().open.end()) return;
  const std::shared_ptr<const Promise> due = found->second;
  lock.unlock();
  {
    const Scoped<Mode> plain(mode(), {});
    const Scoped<uint64_t> only_earlier(being_kept, number);
    due->deliver();
  }
  const std::scoped_lock again(ledger().mutex);
  ledger().open.erase(number);
  open_promises = ledger().open.size();
}

void keep_promises_to(TensorSpan tensors) {
  // The kernel's own inputs have been seen to.
  if (mode().in_kernel) return;
  const auto is_touched = [&](const Tensor& target) {
    return std::ranges::any_of(tensors, [&](const Tensor& x) { return x.overlaps(target); });
  };
  std::vector<uint64_t> due;
  {
    const std::scoped_lock lock(ledger().mutex);
    for (const auto& [number, open] : ledger().open) {
      if (number < being_kept && std::ranges::any_of(open->targets, is_touched)) {
        due.push_back(number);
      }
    }
  }
  std::ranges::for_each(due, keep_promise);
}

}  // namespace sporeling::detail
