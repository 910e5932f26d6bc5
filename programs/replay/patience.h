#pragma once

#include <atomic>
#include <cstdint>

namespace sporeling::replay {

/// Why no trace served a call. Each value is how many misses that counts for.
enum class Miss : uint8_t { NewArguments = 1, FailedCheck = 4, Untraceable = 8 };

/// Decides whether a call that no trace served is worth tracing.
class Patience {
 public:
  void hit() { misses_.store(0, std::memory_order_relaxed); }
  void miss(Miss why) { misses_ += is_spent() ? 1 : static_cast<int64_t>(why); }
  bool is_spent() const { return misses_ >= kMostInARow; }
  /// Even then some calls are traced, in case the function has settled.
  bool allows_a_trace() const { return !is_spent() || misses_ % kSeldom == 0; }

 private:
  static constexpr int64_t kMostInARow = 32;
  static constexpr int64_t kSeldom = 64;

  std::atomic<int64_t> misses_ = 0;
};

}  // namespace sporeling::replay
