// The functions and environment variables through which tests steer and observe the double.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/machine.h"
#include "core/operator.h"

namespace acl_double {
namespace {

bool choose(const std::string& value, const char* off, const char* on) {
  require(value == off || value == on, Rule::kNone, kInvalidParam, "unknown value of a setting");
  return value == on;
}

// Parses "name", "name:n" or "name:n:code".
Trigger parse_trigger(const std::string& value, int default_code) {
  const size_t first = value.find(':');
  Trigger trigger{value.substr(0, first), 1, default_code};
  if (first == std::string::npos) return trigger;
  trigger.remaining = std::stoll(value.substr(first + 1));
  const size_t second = value.find(':', first + 1);
  if (second != std::string::npos) trigger.code = std::stoi(value.substr(second + 1));
  return trigger;
}

void apply(Settings& settings, const std::string& name, const std::string& value) {
  if (name == "CAPACITY") {
    settings.capacity = std::stoll(value);
  } else if (name == "FAIL") {
    settings.fail = parse_trigger(value, kInternalError);
  } else if (name == "FAULT") {
    settings.fault = parse_trigger(value, kCoreException);
  } else if (name == "MISSING") {
    settings.missing = value;
  } else if (name == "CHIP") {
    settings.third_generation = choose(value, "A2", "A3");
  } else if (name == "INITIALIZED") {
    settings.foreign_owner = choose(value, "0", "1");
  } else if (name == "SAVE_INVSTD") {
    settings.saves_inverse_std = choose(value, "variance", "inverse");
  } else if (name == "FLOAT32_CONVOLUTION") {
    settings.refuses_float32_convolution = choose(value, "kept", "refused");
  } else if (name == "ON_VIOLATION") {
    settings.quiet = value != "abort" && choose(value, "print", "record");
    settings.aborts = value == "abort";
  } else {
    refuse(Rule::kNone, kInvalidParam, "unknown setting " + name);
  }
}

std::map<std::string, std::string>& signatures() {
  static std::map<std::string, std::string> table;
  return table;
}

}  // namespace

Settings settings_from_environment() {
  Settings settings;
  for (const std::string name : {"CAPACITY", "FAIL", "FAULT", "MISSING", "CHIP", "INITIALIZED",
                                 "SAVE_INVSTD", "FLOAT32_CONVOLUTION", "ON_VIOLATION"}) {
    const char* value = std::getenv(("ACL_DOUBLE_" + name).c_str());
    try {
      if (value != nullptr) apply(settings, name, value);
    } catch (...) {
      // Going on would let a test pass without the mode that it asked for.
      std::fprintf(stderr, "ACL double: ACL_DOUBLE_%s cannot be '%s'\n", name.c_str(), value);
      std::abort();
    }
  }
  return settings;
}

int64_t count(const std::string& name) {
  const Machine& m = machine();
  if (name == "descriptors") return std::ssize(m.descriptors);
  if (name == "executors") return std::ssize(m.executors);
  if (name == "streams") return std::ssize(m.streams) - std::ssize(m.contexts);
  if (name == "events") return std::ssize(m.events);
  if (name == "contexts") return std::ssize(m.contexts);
  if (name == "allocations") return std::ssize(m.blocks);
  if (name == "violations") return std::ssize(m.violations);
  int64_t total = 0;
  if (name == "device_bytes") {
    for (const Device& device : m.devices) total += device.used_bytes;
  } else if (name == "pending") {
    for (const auto& [handle, stream] : m.streams) total += std::ssize(stream.pending);
  } else if (name == "launches" || name == "synchronizations" || name == "ai_cpu" ||
             name.starts_with("acl") || name.starts_with("Hccl")) {
    total = counter(name.c_str());
  } else {
    refuse(Rule::kNone, kInvalidParam, "unknown counter " + name);
  }
  return total;
}

bool declare_operator(const char* name, std::initializer_list<const char*> parameters) noexcept {
  std::string& signature = signatures()[name];
  signature.clear();
  for (const char* parameter : parameters) signature.append(parameter).append(" ");
  signature.pop_back();
  return true;
}

bool is_missing(const char* name) {
  bool missing = false;
  guarded(name, [&] {
    const std::string list = "," + machine().settings.missing + ",";
    missing = list.find("," + std::string(name) + ",") != std::string::npos;
  });
  return missing;
}

extern "C" {

int aclDoubleSet(const char* name, const char* value) {
  return guarded(__func__, [&] { apply(machine().settings, name, value); });
}

int aclDoubleReset() {
  return guarded(__func__, [] { reset_machine(); });
}

int64_t aclDoubleCount(const char* name) {
  int64_t value = -1;
  guarded(__func__, [&] { value = count(name); });
  return value;
}

const char* aclDoubleTakeViolation() {
  const char* text = nullptr;
  guarded(__func__, [&] {
    static auto* const taken = new std::string;
    auto& violations = machine().violations;
    if (violations.empty()) return;
    *taken = violations.front();
    violations.pop_front();
    text = taken->c_str();
  });
  return text;
}

const char* aclDoubleSignature(const char* name) {
  const auto found = signatures().find(name);
  return found == signatures().end() ? nullptr : found->second.c_str();
}

}  // extern "C"
}  // namespace acl_double
