#pragma once

#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <exception>
#include <vector>

namespace sporeling::cpu {

/// Hands pieces of work to TBB's threads. A spawn and a join through TBB cost as much as a small
/// op, so a thread that has done a piece stays at a desk of its own for a while, and watches for
/// the next. It also gets the same part of each tensor as before, which is then in its cache.
class Team {
 public:
  using Piece = void (*)(const void* context, int64_t index);

  explicit Team(int threads) : arena_(threads), desks_(threads - 1) {}

  /// Runs the pieces [0, count), at most one for each thread, and then throws what any threw. The
  /// caller does those that nobody has begun, so it never waits for a thread to arrive. It is for
  /// one caller at a time.
  void run(int64_t count, Piece piece, const void* context);

 private:
  /// A thread is at the desk or on its way, unless that is `Empty`.
  enum class State : int32_t { Empty, Idle, Posted, Busy };  // NOLINT(performance-enum-size): futex

  struct alignas(128) Desk {
    void work();
    void attend();

    std::atomic<State> state = State::Empty;
    Piece piece = nullptr;
    const void* context = nullptr;
    int64_t index = 0;
    std::exception_ptr error;
  };

  tbb::task_arena arena_;
  std::vector<Desk> desks_;
};

}  // namespace sporeling::cpu
