#include "sporeling/core/device.h"

#include <strings.h>

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "sporeling/core/error.h"

namespace sporeling {
namespace {

struct Backend {
  std::string kind;
  Device& (*open)(int index);
  bool has_own_card;
};

std::vector<Backend>& backends() {
  static auto* const list = new std::vector<Backend>;
  return *list;
}

constinit std::atomic<Device*> chosen_device = nullptr;

const char* device_override() {
  const char* name = std::getenv("SPORELING_DEVICE");
  return name != nullptr && *name != '\0' ? name : nullptr;
}

}  // namespace

void register_device(std::string_view kind, Device& (*open)(int), bool has_own_card) {
  backends().push_back({std::string(kind), open, has_own_card});
}

Device& find_device(std::string_view name) {
  [[maybe_unused]] static const bool kRegistered = (detail::register_builtin_devices(), true);
  const std::string kind(name.substr(0, name.find(':')));
  int index = 0;
  if (kind.size() < name.size()) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + kind.size() + 1, end, index);
    if (parsed.ec != std::errc() || parsed.ptr != end || index < 0) {
      fail<ValueError>("device", "a name reads like 'CPU' or 'Ascend:0', but got '", name, "'");
    }
  }
  std::string known;
  for (const Backend& backend : backends()) {
    known += (known.empty() ? "" : ", ") + backend.kind;
    if (strcasecmp(backend.kind.c_str(), kind.c_str()) != 0) continue;
    if (kind != name || !backend.has_own_card) return backend.open(index);
    Device* chosen = chosen_device;
    const bool is_chosen = chosen != nullptr && chosen->name().starts_with(backend.kind + ":");
    return is_chosen ? *chosen : backend.open(-1);
  }
  fail<ValueError>("device", "the kind must be one of ", known, ", but got '", name, "'");
}

Device& cpu_device() {
  static Device& device = find_device("CPU");
  return device;
}

Device& default_device() {
  Device* device = chosen_device.load(std::memory_order_acquire);
  if (device == nullptr) {
    const char* name = device_override();
    device = name != nullptr ? &find_device(name) : &cpu_device();
    chosen_device = device;
  }
  return *device;
}

void set_default_device(Device& device) {
  // The override names a kind; a program may still pick among the cards of that kind.
  if (device_override() == nullptr || default_device().kind() == device.kind()) {
    chosen_device = &device;
  }
}

}  // namespace sporeling
