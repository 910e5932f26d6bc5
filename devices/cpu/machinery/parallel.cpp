#include "sporeling/devices/cpu/machinery/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>

#include "sporeling/core/error.h"
#include "sporeling/core/mode.h"
#include "sporeling/devices/cpu/machinery/control_groups.h"
#include "sporeling/devices/cpu/machinery/team.h"

namespace sporeling {
namespace {

constexpr int kMaxThreads = 1024;

constinit std::atomic<int> thread_count = 0;
constinit std::atomic<bool> forked = false;
/// Held by the caller that is using the pool. A child of `fork` never asks for it.
constinit std::mutex pool_in_use;
constinit thread_local double* rehearsal = nullptr;

/// The cores that the affinity mask and the control group's quota leave to this process.
int usable_cores() {
  const int cores = std::min(tbb::info::default_concurrency(), kMaxThreads);
  return static_cast<int>(std::min<uint64_t>(cores, cpu::read_group_limits().cores));
}

/// One team per thread count, never destroyed: TBB's teardown at exit can abort the process.
cpu::Team& team_of(int threads) {
  static std::array<std::once_flag, kMaxThreads + 1> created;
  static std::array<cpu::Team*, kMaxThreads + 1> teams;
  std::call_once(created[threads], [threads] {
    // TBB's workers do not survive a fork, so a child keeps to its own thread.
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    // TBB would otherwise refuse, with a warning, more threads than there are cores.
    [[maybe_unused]] static const auto* const kLimit =
        new tbb::global_control(tbb::global_control::max_allowed_parallelism, kMaxThreads);
    teams[threads] = new cpu::Team(threads);
  });
  return *teams[threads];
}

}  // namespace

int num_threads() {
  if (thread_count == 0) {
    const char* text = std::getenv("SPORELING_NUM_THREADS");
    if (text == nullptr || *text == '\0') {
      set_num_threads(usable_cores());
    } else if (const int64_t count = std::strtol(text, nullptr, 10); count > 0) {
      set_num_threads(static_cast<int>(std::min<int64_t>(count, kMaxThreads)));
    } else {
      fail<ValueError>("SPORELING_NUM_THREADS", "the value must be a positive integer, but got '",
                       text, "'");
    }
  }
  return thread_count;
}

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail<ValueError>("set_num_threads", "the count must be in [1, ", kMaxThreads, "], but got ",
                     count);
  }
  thread_count = count;
}

int cpu::available_threads() { return detail::mode().in_parallel || forked ? 1 : num_threads(); }

void cpu::run_in_parallel(int64_t count, int64_t grain, void (*body)(const void*, int64_t, int64_t),
                          const void* context) {
  const int threads = available_threads();
  const int64_t pieces = std::min<int64_t>(threads, count / std::max<int64_t>(grain, 1));
  if (pieces <= 1) return body(context, 0, count);
  const auto start = [&](int64_t piece) {
    return (piece * (count / pieces)) + std::min(piece, count % pieces);
  };
  const auto run_piece = [&](int64_t piece) {
    const detail::Scoped<bool> nested(detail::mode().in_parallel, true);
    body(context, start(piece), start(piece + 1));
  };
  // Whoever finds the pool busy works alone.
  const std::unique_lock turn(pool_in_use, std::try_to_lock);
  if (turn.owns_lock() && rehearsal == nullptr) {
    const auto call = [](const void* run, int64_t piece) {
      (*static_cast<decltype(&run_piece)>(run))(piece);
    };
    return team_of(threads).run(pieces, call, &run_piece);
  }
  const auto began = std::chrono::steady_clock::now();
  for (int64_t piece = 0; piece < pieces; ++piece) run_piece(piece);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  if (rehearsal != nullptr) rehearsal[pieces] += taken.count();
}

std::vector<double> cpu::rehearse(void (*work)(void*), void* context) {
  std::vector<double> seconds(kMaxThreads + 1);
  const detail::Scoped<double*> alone(rehearsal, seconds.data());
  work(context);
  return seconds;
}

}  // namespace sporeling
