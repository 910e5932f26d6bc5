#include "sporeling/core/mode.h"

#include <cstdio>

namespace sporeling::detail {

constinit thread_local Mode mode;

constinit HostHooks host_hooks = {
    .run_unlocked = [](void (*work)(void*), void* argument) { work(argument); },
    .check_interrupt = [] {},
    .warn = [](const std::string& message) { std::fputs((message + "\n").c_str(), stderr); },
};

}  // namespace sporeling::detail
