#pragma once

#include <deque>
#include <unordered_set>
#include <vector>

#include "sporeling/core/caching_allocator.h"
#include "sporeling/devices/ascend/acl.h"

// Both classes need their card's lock held and its context current.
namespace sporeling::ascend {

/// Caches the blocks of one of ACL's allocators, and can free them all, in use or not.
class Pool {
 public:
  Pool(std::function<acl::Status(void**, size_t)> allocate, std::function<void(void*)> free,
       size_t idle_limit);

  /// Null if memory has run out.
  void* allocate(size_t bytes) { return cache_.allocate(bytes); }
  /// Needs neither the lock nor the context, unless more than the limit may lie idle.
  void deallocate(void* block, size_t bytes) { cache_.deallocate(block, bytes); }
  void release_idle() { cache_.trim(0); }
  void release_all();
  detail::CachingAllocator& cache() { return cache_; }
  size_t reserved_bytes() const { return reserved_bytes_; }

 private:
  std::function<void(void*)> free_;
  std::unordered_set<void*> blocks_;
  size_t reserved_bytes_ = 0;
  /// Never destroyed, as its lock is on the list that `fork` takes.
  detail::CachingAllocator& cache_;
};

/// Carries host data to a card through pinned buffers, each kept until its copy has run.
class Staging {
 public:
  static constexpr size_t kMaxCopyBytes = size_t{16} << 20;

  Staging();

  /// `destination` is 64-byte aligned, and `bytes` at most `kMaxCopyBytes`.
  void upload(void* destination, const void* host, size_t bytes, acl::Stream stream);
  bool is_idle() const { return pending_.empty(); }
  /// Whether the card must catch up before more host memory is pinned.
  bool is_full() const;
  /// Takes back every buffer. The stream has just been synchronized.
  void reclaim_all();
  void release_idle() { buffers_.release_idle(); }
  void close();

 private:
  struct Copy {
    void* buffer;
    size_t bytes;
    acl::Event done;
  };

  bool oldest_has_run() const;
  void reclaim_oldest();

  Pool buffers_;
  std::deque<Copy> pending_;
  size_t pending_bytes_ = 0;
  std::vector<acl::Event> spare_events_;
};

}  // namespace sporeling::ascend
