#pragma once

#include <atomic>
#include <mutex>

namespace sporeling::detail {

/// A mutex that `fork` takes and releases, so a child never inherits it locked. It must live until
/// the process ends, and no other ForkSafeMutex may be taken while it is held.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
};

/// Guards a few instructions' worth of work, in one byte.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  void wait_and_lock();
  std::atomic<bool> held_ = false;
};

}  // namespace sporeling::detail
