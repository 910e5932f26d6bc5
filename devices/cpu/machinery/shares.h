#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

namespace sporeling::cpu {

/// One thread's share of some work, which a thread that is done with its own may help with. Unlike
/// a common queue, it leaves most of the work where the data is cached.
class alignas(128) Share {
 public:
  void assign(int64_t count) { left_.store({0, static_cast<int32_t>(count)}); }

  /// Each returns a range of items, which is empty if none is left.
  std::pair<int64_t, int64_t> take_own() { return take(true); }
  std::pair<int64_t, int64_t> take_as_helper() { return take(false); }

 private:
  struct alignas(8) Left {
    int32_t begin;
    int32_t end;
  };

  std::pair<int64_t, int64_t> take(bool is_own) {
    for (Left was = left_.load(); was.begin < was.end;) {
      const int32_t count = (was.end - was.begin + 1) / 2;
      const int32_t first = is_own ? was.begin : was.end - count;
      const Left rest = is_own ? Left{first + count, was.end} : Left{was.begin, first};
      if (left_.compare_exchange_weak(was, rest)) return {first, first + count};
    }
    return {0, 0};
  }

  std::atomic<Left> left_;
};

}  // namespace sporeling::cpu
