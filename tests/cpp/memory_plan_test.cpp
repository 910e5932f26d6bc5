#include "sporeling/programs/replay/memory_plan.h"

#include <catch2/catch_test_macros.hpp>

#include "sporeling/core/tensor.h"

namespace sporeling::replay {
namespace {

constexpr int64_t kBytes = 1 << 16;

struct Outcome {
  std::array<std::byte*, 3> addresses;
  Tensor result;
};

enum class Surprise : uint8_t { None, LivesLonger, Escapes, OtherSize };

/// Three tensors, of which the first ends before the third begins.
Outcome run_once(MemoryPlan& plan, Surprise surprise = Surprise::None) {
  MemoryPlan::Run run(plan);
  Outcome outcome{};
  std::array<Tensor, 3> live;
  for (size_t i = 0; i < live.size(); ++i) {
    if (i == 2 && surprise != Surprise::LivesLonger) live[0] = {};
    run.begin_step(i);
    const int64_t bytes = i == 0 && surprise == Surprise::OtherSize ? 2 * kBytes : kBytes;
    live[i] = Tensor::empty({bytes}, DType::UInt8, cpu_device());
    outcome.addresses[i] = live[i].data();
  }
  if (surprise == Surprise::Escapes) outcome.result = live[2];
  live = {};
  run.finish();
  return outcome;
}

bool is_planned(const Outcome& outcome) {
  const auto [first, second, third] = outcome.addresses;
  return second == first + kBytes && third == first;
}

TEST_CASE("a plan of memory gives a place only to what it fits, and while it is free") {
  MemoryPlan plan;
  for (int i = 0; i < 3; ++i) run_once(plan);
  CHECK(is_planned(run_once(plan)));

  const auto longer = run_once(plan, Surprise::LivesLonger).addresses;
  CHECK(longer[1] == longer[0] + kBytes);
  CHECK(longer[2] != longer[0]);

  const auto larger = run_once(plan, Surprise::OtherSize).addresses;
  CHECK(larger[1] == larger[2] + kBytes);
  CHECK(larger[0] != larger[2]);
  CHECK(is_planned(run_once(plan)));
}

TEST_CASE("a tensor that outlives its place stays whole, and the plan is made anew") {
  MemoryPlan plan;
  for (int i = 0; i < 3; ++i) run_once(plan);
  const Tensor first = run_once(plan, Surprise::Escapes).result;
  CHECK(!first.storage().from_device_allocator);
  for (int i = 0; i < 10; ++i) {
    const Outcome later = run_once(plan, Surprise::Escapes);
    CHECK(later.result.storage().from_device_allocator);
    CHECK(std::ranges::count(later.addresses, first.data()) == 0);
  }
}

}  // namespace
}  // namespace sporeling::replay
