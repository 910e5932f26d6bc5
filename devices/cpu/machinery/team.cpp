#include "sporeling/devices/cpu/machinery/team.h"

#include <chrono>
#include <span>
#include <thread>
#include <utility>

namespace sporeling::cpu {
namespace {

/// Returns false if `holds` stays false for longer than Python takes between ops. It lets other
/// threads have the core meanwhile.
template <class Condition>
bool spin_until(const Condition& holds) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kPatience = std::chrono::microseconds(300);
  constexpr int kLooksPerYield = 256;
  for (Clock::time_point end;; std::this_thread::yield()) {
    for (int i = 0; i < kLooksPerYield; ++i) {
      if (holds()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    const auto now = Clock::now();
    if (end == Clock::time_point()) end = now + kPatience;
    if (now > end) return false;
  }
}

}  // namespace

void Team::Desk::work() {
  try {
    piece(context, index);
  } catch (...) {
    error = std::current_exception();
  }
}

void Team::Desk::attend() {
  while (true) {
    const bool is_called = spin_until([&] { return state == State::Posted; });
    State expected = is_called ? State::Posted : State::Idle;
    if (!state.compare_exchange_strong(expected, is_called ? State::Busy : State::Empty)) continue;
    if (!is_called) return;
    work();
    state = State::Idle;
    state.notify_one();
  }
}

void Team::run(int64_t count, Piece piece, const void* context) {
  const std::span<Desk> desks(desks_.data(), count - 1);
  // Written first for all, so that the processor fetches their cache lines together.
  for (int64_t index = 1; Desk& desk : desks) {
    desk.piece = piece;
    desk.context = context;
    desk.index = index++;
  }
  for (Desk& desk : desks) {
    if (desk.state.exchange(State::Posted) == State::Empty)
      arena_.enqueue([&desk] { desk.attend(); });
  }
  Desk own{.piece = piece, .context = context};
  own.work();
  for (Desk& desk : desks) {
    State posted = State::Posted;
    if (desk.state == posted && desk.state.compare_exchange_strong(posted, State::Idle))
      desk.work();
  }
  for (Desk& desk : desks) {
    if (!spin_until([&] { return desk.state != State::Busy; })) desk.state.wait(State::Busy);
    if (desk.error) own.error = std::exchange(desk.error, nullptr);
  }
  if (own.error) std::rethrow_exception(own.error);
}

}  // namespace sporeling::cpu
