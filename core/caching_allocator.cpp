#include "sporeling/core/caching_allocator.h"

#include <algorithm>
#include <bit>

namespace sporeling::detail {
namespace {

// Eight classes per doubling waste at most an eighth. All are multiples of 512 bytes.
constexpr size_t kClassesPerDoubling = 8;
constexpr int kSmallestStepBits = 9;

size_t class_of(size_t bytes) {
  const size_t last = bytes - 1;
  const int step_bits = std::max(static_cast<int>(std::bit_width(last)) - 4, kSmallestStepBits);
  return (step_bits - kSmallestStepBits) * kClassesPerDoubling + (last >> step_bits);
}

size_t bytes_of(size_t size_class) {
  const size_t doublings = std::max<size_t>(size_class / kClassesPerDoubling, 1) - 1;
  return (size_class - doublings * kClassesPerDoubling + 1) << (doublings + kSmallestStepBits);
}

}  // namespace

void* CachingAllocator::allocate(size_t bytes) {
  const size_t size_class = class_of(bytes);
  const size_t rounded = bytes_of(size_class);
  {
    const std::scoped_lock lock(mutex_);
    if (size_class < idle_.size() && !idle_[size_class].empty()) {
      void* block = idle_[size_class].back().address;
      idle_[size_class].pop_back();
      idle_bytes_ -= rounded;
      use_.allocated.add(rounded);
      return block;
    }
  }
  void* block = acquire_(rounded);
  if (block == nullptr) {
    trim(0);
    block = acquire_(rounded);
  }
  if (block == nullptr) return nullptr;
  const std::scoped_lock lock(mutex_);
  use_.allocated.add(rounded);
  use_.reserved.add(rounded);
  return block;
}

void CachingAllocator::deallocate(void* block, size_t bytes) {
  const size_t size_class = class_of(bytes);
  const size_t rounded = bytes_of(size_class);
  {
    std::unique_lock lock(mutex_);
    use_.allocated.now -= rounded;
    if (rounded > idle_limit_) {
      use_.reserved.now -= rounded;
      lock.unlock();
      return release_(block, rounded);
    }
    if (size_class >= idle_.size()) idle_.resize(size_class + 1);
    idle_[size_class].push_back({block, ++clock_});
    idle_bytes_ += rounded;
    if (idle_bytes_ <= idle_limit_) return;
  }
  // Trimming a little extra spreads the cost of the sweep over many calls.
  trim(idle_limit_ - idle_limit_ / 16);
}

void CachingAllocator::trim(size_t bytes) {
  std::vector<std::pair<void*, size_t>> released;
  {
    const std::scoped_lock lock(mutex_);
    std::vector<size_t> taken(idle_.size(), 0);
    while (idle_bytes_ > bytes) {
      size_t oldest = 0;
      size_t oldest_time = clock_ + 1;
      for (size_t c = 0; c < idle_.size(); ++c) {
        if (taken[c] < idle_[c].size() && idle_[c][taken[c]].freed_at < oldest_time) {
          oldest = c;
          oldest_time = idle_[c][taken[c]].freed_at;
        }
      }
      released.emplace_back(idle_[oldest][taken[oldest]++].address, bytes_of(oldest));
      idle_bytes_ -= bytes_of(oldest);
      use_.reserved.now -= bytes_of(oldest);
    }
    for (size_t c = 0; c < idle_.size(); ++c) {
      idle_[c].erase(idle_[c].begin(), idle_[c].begin() + static_cast<ptrdiff_t>(taken[c]));
    }
  }
  for (const auto& [block, size] : released) release_(block, size);
}

MemoryUse CachingAllocator::use() {
  const std::scoped_lock lock(mutex_);
  return use_;
}

void CachingAllocator::reset_peaks(bool allocated, bool reserved) {
  const std::scoped_lock lock(mutex_);
  if (allocated) use_.allocated.peak = use_.allocated.now;
  if (reserved) use_.reserved.peak = use_.reserved.now;
}

}  // namespace sporeling::detail
