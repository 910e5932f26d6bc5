#include "sporeling/core/locks.h"

#include <pthread.h>

#include <thread>
#include <vector>

namespace sporeling::detail {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<std::mutex*> guarded;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void lock_all() {
  registry().mutex.lock();
  for (std::mutex* mutex : registry().guarded) mutex->lock();
}

void unlock_all() {
  for (std::mutex* mutex : registry().guarded) mutex->unlock();
  registry().mutex.unlock();
}

}  // namespace

ForkSafeMutex::ForkSafeMutex() {
  [[maybe_unused]] static const int kRegistered = pthread_atfork(lock_all, unlock_all, unlock_all);
  const std::scoped_lock lock(registry().mutex);
  registry().guarded.push_back(this);
}

void SpinLock::wait_and_lock() {
  while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
}

}  // namespace sporeling::detail
