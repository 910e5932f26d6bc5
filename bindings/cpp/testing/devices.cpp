#include "sporeling/testing/devices.h"

#include <cstdlib>

#include "sporeling/core/error.h"

namespace sporeling::testing {

std::vector<Device*> detail::available_devices() {
  const char* chosen = std::getenv("SPORELING_DEVICE");
  if (chosen != nullptr && *chosen != '\0') return {&default_device()};
  try {
    return {&cpu_device(), &find_device("Ascend")};
  } catch (const Error&) {
    return {&cpu_device()};
  }
}

}  // namespace sporeling::testing
