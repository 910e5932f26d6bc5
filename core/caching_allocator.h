#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "sporeling/core/locks.h"

namespace sporeling::detail {

/// A number of bytes, and the most that it has been.
struct Gauge {
  void add(size_t bytes) { peak = std::max(peak, now += bytes); }

  size_t now = 0;
  size_t peak = 0;
};

/// Blocks count with the size of their class. `reserved` includes the idle ones.
struct MemoryUse {
  Gauge allocated;
  Gauge reserved;
};

/// Keeps freed blocks for reuse, by size class, and gives back the least recently used once more
/// than `idle_limit` bytes lie idle. Blocks are never split, so a small tensor pins no large one.
class CachingAllocator {
 public:
  /// `acquire` returns null when memory has run out.
  CachingAllocator(std::function<void*(size_t)> acquire, std::function<void(void*, size_t)> release,
                   size_t idle_limit)
      : acquire_(std::move(acquire)), release_(std::move(release)), idle_limit_(idle_limit) {}

  /// Returns null if there is no memory even after the idle blocks have been given back.
  void* allocate(size_t bytes);
  void deallocate(void* block, size_t bytes);
  /// Gives back idle blocks until at most `bytes` are left.
  void trim(size_t bytes);

  MemoryUse use();
  /// Lowers the chosen peaks to the present.
  void reset_peaks(bool allocated, bool reserved);

 private:
  struct IdleBlock {
    void* address;
    size_t freed_at;
  };

  std::function<void*(size_t)> acquire_;
  std::function<void(void*, size_t)> release_;
  size_t idle_limit_;
  ForkSafeMutex mutex_;
  std::vector<std::vector<IdleBlock>> idle_;  // By size class, oldest first.
  size_t idle_bytes_ = 0;
  size_t clock_ = 0;
  MemoryUse use_;
};

}  // namespace sporeling::detail
