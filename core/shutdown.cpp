#include "sporeling/core/shutdown.h"

#include <cstdlib>
#include <utility>
#include <vector>

namespace sporeling {
namespace {

std::vector<void (*)()>& closers() {
  static auto* const list = new std::vector<void (*)()>;
  return *list;
}

}  // namespace

void shut_down() {
  for (const auto close : std::exchange(closers(), {})) close();
}

void detail::at_shutdown(void (*close)()) {
  closers().push_back(close);
  std::atexit(shut_down);
}

}  // namespace sporeling
