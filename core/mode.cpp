#include "sporeling/core/mode.h"

#include <cstdio>

namespace sporeling::detail {

// This file alone is compiled with TLS descriptors, which are the cheapest access in a loaded
// module. On a thread's first access, glibc before its fix in 2024 may overwrite vector registers
// that a descriptor should keep (its bug 31372). Across a real call, no caller keeps anything in
// them.
[[gnu::noinline]] Mode& mode() noexcept {
  static constinit thread_local Mode instance;
  return instance;
}

constinit HostHooks host_hooks = {
    .run_unlocked = [](void (*work)(void*), void* argument) { work(argument); },
    .check_interrupt = [] {},
    .warn = [](const std::string& message) { std::fputs((message + "\n").c_str(), stderr); },
    .hold_kernels = [](bool /*held*/) {},
};

}  // namespace sporeling::detail
