#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

namespace sporeling {

/// How many threads CPU kernels use: SPORELING_NUM_THREADS, or the cores this process may use.
int num_threads();
void set_num_threads(int count);

namespace cpu {

/// How many threads a `parallel_for` from here would get: 1 inside another, and after a fork.
int available_threads();

/// Runs `work` with kernels cut up for `num_threads` threads, but all on this one, which shows how
/// much of it could use more cores. Returns the seconds in parallel regions by their count of
/// pieces.
std::vector<double> rehearse(void (*work)(void*), void* context);

void run_in_parallel(int64_t count, int64_t grain, void (*body)(const void*, int64_t, int64_t),
                     const void* context);

/// Calls `body(begin, end)` on pieces that cover [0, count), of at least `grain` items each. The
/// pieces vary with the thread count, so a sum must use blocks of its own. Exceptions propagate.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  if (count < 2 * grain) {
    if (count > 0) body(0, count);
    return;
  }
  const auto call = [](const void* context, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  run_in_parallel(count, grain, call, &body);
}

/// As `parallel_for`, for long work. Each thread takes its next piece when it is ready: at most
/// `most` items, and fewer towards the end. So cores of unequal speed finish together.
template <class Body>
void parallel_for_balanced(int64_t count, int64_t most, const Body& body) {
  const int64_t threads = available_threads();
  std::atomic<int64_t> next = 0;
  parallel_for(std::min(threads, count), 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (int64_t begin = next; begin < count; begin = next) {
      const int64_t end = begin + std::clamp<int64_t>((count - begin + 1) / (threads + 1), 1, most);
      if (next.compare_exchange_weak(begin, end)) body(begin, end);
    }
  });
}

/// The grain for items that each cost about `work` cheap operations on one element.
constexpr int64_t grain_for(int64_t work) { return 1 + (16384 / (work > 0 ? work : 1)); }

}  // namespace cpu
}  // namespace sporeling
