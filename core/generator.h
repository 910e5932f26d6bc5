#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace sporeling {

/// Names one endless sequence of random bits. Element `i` of a random tensor depends on the stream
/// and on `i` alone, so the values are the same at any thread count.
struct RandomStream {
  uint64_t seed = 0;
  uint64_t index = 0;
};

/// Hands each random op a stream of its own.
class Generator {
 public:
  explicit Generator(uint64_t seed) : seed_(seed) {}

  RandomStream next() { return {seed_, index_++}; }
  /// The stream that `next` would return: the generator's whole state.
  RandomStream state() const { return {seed_, index_}; }
  void set_state(RandomStream state) {
    seed_ = state.seed;
    index_ = state.index;
  }

 private:
  std::atomic<uint64_t> seed_;
  std::atomic<uint64_t> index_ = 0;
};

/// Seeded from the system until `set_seed` is called.
Generator& default_generator();

/// Gives the calling thread a default generator of its own, with this state, or takes that away.
void draw_apart(std::optional<RandomStream> state);

inline void set_seed(uint64_t seed) { default_generator().set_state({.seed = seed}); }

}  // namespace sporeling
