#include "sporeling/programs/replay/memory_plan.h"

#include <map>

namespace sporeling::replay {
namespace {

/// The block goes back to the allocator after each run, which keeps no larger one for the next.
constexpr size_t kMostBytes = size_t{256} << 20;
/// Planning takes the square of this.
constexpr size_t kMostPlaces = 1024;
constexpr size_t kAlignment = 4096;

size_t aligned(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

}  // namespace

/// The largest come first, and each takes the lowest gap among those that live with it.
MemoryPlan::Layout::Layout(std::vector<Request> seen) : requests(std::move(seen)) {
  std::vector<Request*> by_size;
  for (Request& request : requests) {
    if (request.death) by_size.push_back(&request);
  }
  std::ranges::stable_sort(by_size, std::greater(), &Request::bytes);
  by_size.resize(std::min(by_size.size(), kMostPlaces));
  std::vector<std::pair<size_t, const Request*>> placed;
  for (Request* request : by_size) {
    size_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (other->death <= request->birth || request->death <= other->birth) continue;
      if (offset + request->bytes <= start) break;
      offset = std::max(offset, aligned(start + other->bytes));
    }
    if (offset + request->bytes > kMostBytes) continue;
    request->offset = offset;
    bytes = std::max(bytes, offset + request->bytes);
    const std::pair<size_t, const Request*> place(offset, request);
    placed.insert(std::ranges::upper_bound(placed, place), place);
  }
}

struct MemoryPlan::Run::Ledger {
  detail::SpinLock lock;
  /// Of a run that is watched.
  std::vector<Request> seen;
  /// Of any other, with the start of each part that is in use, by its end.
  detail::Ref<detail::Storage> block;
  std::map<size_t, size_t> taken;
};

MemoryPlan::Run::Run(MemoryPlan& plan) : plan_(plan) {
  const std::scoped_lock lock(plan.lock_);
  layout_ = plan.layout_;
  if (layout_ ? layout_->bytes > 0 : ++plan.runs_ >= plan.watched_run_) {
    ledger_ = std::make_shared<Ledger>();
  }
}

void MemoryPlan::Run::finish() {
  if (!ledger_) return;
  std::unique_lock lock(ledger_->lock);
  std::vector<Request> seen = ledger_->seen;
  // A tensor that has outlived its place holds the whole block, so this must stay rare.
  const bool is_stale = !ledger_->taken.empty();
  lock.unlock();
  if (layout_ && !is_stale) return;
  auto layout = layout_ ? nullptr : std::make_shared<const Layout>(std::move(seen));
  const std::scoped_lock plan_lock(plan_.lock_);
  plan_.layout_.swap(layout);
  plan_.watched_run_ = 2 * plan_.runs_;
}

void MemoryPlan::Run::watch(detail::Storage& storage) {
  std::unique_lock lock(ledger_->lock);
  const size_t birth = ledger_->seen.size();
  ledger_->seen.push_back({step_, storage.bytes, birth});
  lock.unlock();
  storage.owner.reset(&storage, [ledger = ledger_, birth](void* /*storage*/) {
    const std::scoped_lock ending(ledger->lock);
    ledger->seen[birth].death = ledger->seen.size();
  });
}

void MemoryPlan::Run::place(detail::Storage& storage) {
  if (!layout_) return watch(storage);
  const std::vector<Request>& requests = layout_->requests;
  while (next_request_ < requests.size() && requests[next_request_].step < step_) ++next_request_;
  if (next_request_ == requests.size()) return;
  const Request& request = requests[next_request_];
  if (request.step != step_ || request.bytes != storage.bytes) return;
  ++next_request_;
  if (!request.offset) return;
  const size_t start = *request.offset;
  const size_t end = start + request.bytes;
  if (!ledger_->block) {
    const detail::Scoped<detail::Placement*> unplaced(mode_.placement, nullptr);
    ledger_->block = detail::Storage::allocate(*storage.device, layout_->bytes);
  }
  std::unique_lock lock(ledger_->lock);
  const auto next = ledger_->taken.upper_bound(start);
  if (next != ledger_->taken.end() && next->second < end) return;
  ledger_->taken.emplace_hint(next, end, start);
  lock.unlock();
  storage.owner.reset(&storage, [ledger = ledger_, end](void* /*storage*/) {
    const std::scoped_lock ending(ledger->lock);
    ledger->taken.erase(end);
  });
  storage.data = static_cast<std::byte*>(ledger_->block->data) + start;
}

}  // namespace sporeling::replay
