#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/parallel.h"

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

/// Gives each of `threads` an even part of [0, count), cut at multiples of `alignment`. Cores
/// differ in speed, so each then helps the others. A thread calls `start()` once, and then its
/// result with ranges of whole `unit`s, or what is left of a part. There must be under 2^31 units.
template <class Start>
void share_out(int64_t count, int64_t threads, int64_t alignment, int64_t unit,
               const Start& start) {
  if (threads <= 1) return start()(Range{0, count});
  std::vector<Share> shares(threads);
  for (int64_t i = 0; i < threads; ++i) {
    shares[i].assign(divide_up(piece_of(count, alignment, i, threads).size(), unit));
  }
  parallel_for(threads, 1, [&](int64_t own, int64_t /*end*/) {
    auto work = start();
    for (int64_t i = 0; i < threads; ++i) {
      const int64_t owner = (own + i) % threads;
      const Range part = piece_of(count, alignment, owner, threads);
      while (true) {
        const auto [begin, end] =
            i == 0 ? shares[owner].take_own() : shares[owner].take_as_helper();
        if (begin == end) break;
        work(part.from(part.begin + (begin * unit), (end - begin) * unit));
      }
    }
  });
}

}  // namespace sporeling::cpu
