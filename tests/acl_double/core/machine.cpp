#include "core/machine.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace acl_double {
namespace {

constexpr size_t kAddressSpace = size_t{1} << 40;

std::mutex& machine_lock() {
  static std::mutex lock;
  return lock;
}

// A plain array: a string would be destroyed before the atexit handlers that still call ACL.
using Message = std::array<char, 1024>;

Message& recent_error() {
  thread_local Message message{};
  return message;
}

uintptr_t address_space() {
  static void* const start =
      mmap(nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED, Rule::kNone, kInternalError, "cannot reserve device addresses");
  return reinterpret_cast<uintptr_t>(start);
}

Machine* create_machine() {
  pthread_atfork([] { machine_lock().lock(); }, [] { machine_lock().unlock(); },
                 [] {
                   Machine& child = machine();
                   child.forked = child.phase != Machine::Phase::kFresh || !child.contexts.empty();
                   machine_lock().unlock();
                 });
  auto* created = new Machine;
  created->settings = settings_from_environment();
  return created;
}

bool conflict(const Task& first, const Task& second) {
  for (const Access& a : first.accesses) {
    for (const Access& b : second.accesses) {
      if ((a.writes || b.writes) && a.overlaps(b)) return true;
    }
  }
  return false;
}

}  // namespace

void refuse(Rule rule, int code, const std::string& message) { throw Error{rule, code, message}; }

void require(bool condition, Rule rule, int code, const char* message) {
  if (!condition) refuse(rule, code, message);
}

bool Trigger::fires(const char* function) {
  if (remaining <= 0 || (name != "*" && name != function)) return false;
  return --remaining == 0;
}

Machine& machine() {
  // Never destroyed, so that it outlives every caller's exit handlers.
  static Machine* const instance = create_machine();
  return *instance;
}

void reset_machine() {
  machine() = Machine{};
  machine().settings = settings_from_environment();
  recent_error()[0] = '\0';
}

int64_t& counter(const char* name) { return machine().counters[name]; }

void report(const char* function, const Error& error) {
  std::string text = std::string(function) + ": " + error.message;
  if (error.rule != Rule::kNone) {
    text = "rule " + std::to_string(static_cast<int>(error.rule)) + ": " + text;
    machine().violations.push_back(text);
    const Settings& settings = machine().settings;
    if (!settings.quiet) std::fprintf(stderr, "ACL double: %s\n", text.c_str());
    if (settings.aborts) std::abort();
  }
  std::snprintf(recent_error().data(), recent_error().size(), "%s", text.c_str());
}

const char* take_recent_error() {
  thread_local Message returned{};
  returned = std::exchange(recent_error(), Message{});
  return returned[0] == '\0' ? nullptr : returned.data();
}

int guarded(const char* function, Body body) {
  const std::scoped_lock lock(machine_lock());
  try {
    body();
    return kSuccess;
  } catch (const Error& error) {
    report(function, error);
    return error.code;
  } catch (const std::exception& error) {
    report(function, {Rule::kNone, kInternalError, error.what()});
    return kInternalError;
  }
}

void admit(const char* function, Needs needs) {
  Machine& m = machine();
  ++counter(function);
  require(!m.forked, Rule::kLifecycle, kInternalError, "called in a forked child");
  if (needs != Needs::kNothing) {
    require(m.phase != Machine::Phase::kFinalized, Rule::kLifecycle, kUninitialized,
            "called after aclFinalize");
    require(m.phase == Machine::Phase::kReady || m.settings.foreign_owner, Rule::kLifecycle,
            kUninitialized, "called before aclInit");
  }
  if (needs == Needs::kContext) current_context();
  if (m.settings.fail.fires(function)) {
    refuse(Rule::kNone, m.settings.fail.code, "injected failure");
  }
}

int call(const char* function, Needs needs, Body body) {
  return guarded(function, [&] {
    admit(function, needs);
    body();
  });
}

Handle& thread_context() {
  thread_local Handle context = nullptr;
  return context;
}

Context& current_context() {
  const auto found = machine().contexts.find(thread_context());
  require(found != machine().contexts.end(), Rule::kContext, kContextNull,
          "this thread has no current context");
  return found->second;
}

uintptr_t reserve_addresses(size_t size) {
  static size_t used = 0;
  // The gap keeps the end of one allocation from being the start of the next.
  const size_t step = ((size / 64) + 2) * 64;
  require(step <= kAddressSpace - used, Rule::kNone, kOutOfMemory, "out of device addresses");
  return address_space() + std::exchange(used, used + step);
}

Handle new_handle() { return std::bit_cast<Handle>(reserve_addresses(0)); }

bool is_device_address(uintptr_t address) { return address - address_space() < kAddressSpace; }

size_t padded_size(size_t size) { return ((size + 31) / 32 * 32) + 32; }

Block* find_block(uintptr_t address) {
  auto next = machine().blocks.upper_bound(address);
  if (next == machine().blocks.begin()) return nullptr;
  Block& block = (--next)->second;
  return address - block.address < block.size ? &block : nullptr;
}

std::byte* device_bytes(uintptr_t address, size_t size, Rule rule_of_bounds) {
  require(is_device_address(address), Rule::kDeviceAddress, kRuntimeParamInvalid,
          "got a host pointer where device memory is needed");
  const Block* block = find_block(address);
  if (block == nullptr) {
    refuse(Rule::kAllocation, kRuntimeParamInvalid, "the address is in no live allocation");
  }
  require(block->device == current_context().device, Rule::kContext, kRuntimeParamInvalid,
          "the memory belongs to another device");
  require(size <= block->size - (address - block->address), rule_of_bounds, kRuntimeParamInvalid,
          rule_of_bounds == Rule::kPadding ? "the padding does not fit in the allocation"
                                           : "the range ends outside the allocation");
  return block->bytes + (address - block->address);
}

std::byte* padded_device_bytes(uintptr_t address, size_t size) {
  device_bytes(address, size, Rule::kLayout);
  require(address % 32 == 0, Rule::kPadding, kAddressUnaligned, "data must be 32-byte aligned");
  return device_bytes(address, padded_size(size), Rule::kPadding);
}

Handle create_stream(Handle context) {
  Machine& m = machine();
  const Handle handle = new_handle();
  Stream& stream = m.streams[handle];
  stream.handle = handle;
  stream.context = context;
  stream.saturating = m.devices.at(m.contexts.at(context).device).saturating;
  return handle;
}

Stream& find_stream(Handle handle) {
  const auto found =
      machine().streams.find(handle == nullptr ? current_context().default_stream : handle);
  require(found != machine().streams.end(), Rule::kOwnership, kRuntimeParamInvalid,
          "the stream does not exist");
  require(found->second.context == thread_context(), Rule::kContext, kStreamContext,
          "the stream belongs to another context");
  return found->second;
}

// A task stays pending until the host has waited for it, so only pending tasks can race.
void enqueue(Stream& stream, Task task) {
  for (const auto& [handle, other] : machine().streams) {
    if (handle == stream.handle) continue;
    for (const Task& earlier : other.pending) {
      if (conflict(task, earlier)) {
        refuse(Rule::kStreamRace, kRuntimeParamInvalid,
               std::string("races with ") + earlier.name + " on another stream");
      }
    }
  }
  stream.pending.push_back(std::move(task));
}

void drain(Handle handle, int64_t position) {
  const auto found = machine().streams.find(handle);
  if (found == machine().streams.end()) return;
  Stream& stream = found->second;
  while (stream.finished < position) {
    const Task task = std::move(stream.pending.front());
    stream.pending.pop_front();
    ++stream.finished;
    machine().saturating = stream.saturating;
    try {
      task.run();
    } catch (const Error& error) {
      stream.fault = {error.rule, error.code, std::string(task.name) + ": " + error.message};
    }
  }
}

void require_unused(const Access& access) {
  for (const auto& [handle, stream] : machine().streams) {
    for (const Task& task : stream.pending) {
      for (const Access& used : task.accesses) {
        if (!used.overlaps(access)) continue;
        refuse(Rule::kPendingWork, kRuntimeParamInvalid,
               std::string("a pending ") + task.name + " still uses this memory");
      }
    }
  }
}

Descriptor& find_descriptor(Handle handle, Descriptor::Kind kind) {
  require(handle != nullptr, Rule::kArguments, kOperatorNullPointer, "a required argument is NULL");
  const auto found = machine().descriptors.find(handle);
  require(found != machine().descriptors.end(), Rule::kOwnership, kOperatorParamInvalid,
          "the descriptor was destroyed or never created");
  require(found->second.kind == kind, Rule::kArguments, kOperatorParamInvalid,
          "the descriptor is of another kind than this parameter takes");
  return found->second;
}

}  // namespace acl_double
