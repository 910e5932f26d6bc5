// The simulated machine: its state, the gate every call passes through, memory and stream queues.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/constants.h"
#include "core/view.h"

namespace acl_double {

// The rules that a caller can break, numbered as in the README.
enum class Rule : uint8_t {
  kNone = 0,  // An error that a correct caller can meet, such as running out of memory.
  kDeviceAddress = 3,
  kAllocation = 5,
  kPadding = 6,
  kPendingWork = 7,
  kStreamRace = 8,
  kCopy = 9,
  kLifecycle = 10,
  kContext = 11,
  kOwnership = 12,
  kLayout = 13,
  kArguments = 14,
  kExecutor = 15,
  kOutputs = 16,
  kDeviceFault = 17,
};

struct Error {
  Rule rule = Rule::kNone;
  int code = kSuccess;
  std::string message;
};

[[noreturn]] void refuse(Rule rule, int code, const std::string& message);
void require(bool condition, Rule rule, int code, const char* message);

// Contexts, streams, events, descriptors and executors are unreadable addresses, never reused.
using Handle = const void*;

inline constexpr int kDeviceCount = 2;
// All ones: NaN in every float type.
inline constexpr std::byte kPoison{0xFF};

struct Block {
  bool pinned = false;
  int device = 0;
  uintptr_t address = 0;
  size_t size = 0;
  std::byte* bytes = nullptr;
  std::vector<std::byte> buffer;
};

struct Access {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  bool writes = false;

  [[nodiscard]] bool overlaps(const Access& other) const {
    return begin < end && other.begin < other.end && begin < other.end && other.begin < end;
  }
};

using Kernel = std::function<void()>;

struct Task {
  const char* name = "";
  std::vector<Access> accesses;
  Kernel run;
};

struct Stream {
  Handle handle = nullptr;
  Handle context = nullptr;
  bool saturating = false;
  std::deque<Task> pending;
  int64_t finished = 0;
  Error fault;

  [[nodiscard]] int64_t queued() const { return finished + std::ssize(pending); }
};

struct Event {
  int device = 0;
  bool polled = false;
  Handle stream = nullptr;
  int64_t position = 0;
};

struct Context {
  int device = 0;
  Handle default_stream = nullptr;
  bool deterministic = false;
};

struct Device {
  int references = 0;
  Handle default_context = nullptr;
  bool saturating = false;
  int64_t used_bytes = 0;
};

struct Descriptor {
  enum class Kind : uint8_t { kTensor, kScalar, kIntArray, kBoolArray, kTensorList };

  Kind kind = Kind::kTensor;
  View view;
  Scalar scalar;
  Dims values;
  std::vector<Handle> members;
  bool listed = false;
  int executors = 0;
};

struct Operand {
  enum class Role : uint8_t { kRead, kWrite, kUpdate };

  View view;
  Role role = Role::kRead;
};

struct Executor {
  const char* name = "";
  std::vector<Operand> operands;
  std::vector<Handle> descriptors;
  uint64_t workspace_size = 0;
  Kernel kernel;
};

// Fires once, at the Nth call of a function from now.
struct Trigger {
  std::string name;
  int64_t remaining = 0;
  int code = kSuccess;

  bool fires(const char* function);
};

struct Settings {
  int64_t capacity = int64_t{4} << 30;
  Trigger fail;
  Trigger fault;
  std::string missing;
  bool third_generation = false;
  bool refuses_float32_convolution = false;
  bool foreign_owner = false;
  bool saves_inverse_std = false;
  bool quiet = false;
  bool aborts = false;
};

struct Machine {
  enum class Phase : uint8_t { kFresh, kReady, kFinalized };

  Settings settings;
  Phase phase = Phase::kFresh;
  bool forked = false;
  // The overflow mode of the stream whose task is running.
  bool saturating = false;
  std::array<Device, kDeviceCount> devices;
  std::map<uintptr_t, Block> blocks;
  std::map<Handle, Context> contexts;
  std::map<Handle, Stream> streams;
  std::map<Handle, Event> events;
  std::map<Handle, Descriptor> descriptors;
  std::map<Handle, Executor> executors;
  std::map<std::string, int64_t> counters;
  std::deque<std::string> violations;
};

Machine& machine();
void reset_machine();
Settings settings_from_environment();
int64_t& counter(const char* name);
// A counter, or the number of live things of a kind.
int64_t count(const std::string& name);

// A borrowed callable. Unlike std::function, it costs next to nothing to compile.
template <class Signature>
class FunctionRef;

template <class R, class... A>
class FunctionRef<R(A...)> {
 public:
  template <class F>
  FunctionRef(const F& target)  // NOLINT(google-explicit-constructor): callers pass bare lambdas.
      : target_(&target), invoke_([](const void* self, A... arguments) -> R {
          return (*static_cast<const F*>(self))(arguments...);
        }) {}
  R operator()(A... arguments) const { return invoke_(target_, arguments...); }

 private:
  const void* target_;
  R (*invoke_)(const void*, A...);
};

using Body = FunctionRef<void()>;

enum class Needs : uint8_t { kNothing, kInit, kContext };

// Runs `body` under the machine's lock and turns an Error into a code, a message and a violation.
int guarded(const char* function, Body body);
// Counts the call, checks what it needs and raises an injected failure.
void admit(const char* function, Needs needs);
// `admit` and then `body`, guarded.
int call(const char* function, Needs needs, Body body);
void report(const char* function, const Error& error);
const char* take_recent_error();

// What a caller's result pointer points to.
template <class T>
T& result(T* pointer) {
  require(pointer != nullptr, Rule::kArguments, kInvalidParam, "a result pointer is NULL");
  return *pointer;
}

Handle& thread_context();
Context& current_context();

// Takes addresses from a range that the host cannot read.
uintptr_t reserve_addresses(size_t size);
Handle new_handle();
bool is_device_address(uintptr_t address);
size_t padded_size(size_t size);
// The live allocation that holds `address`, or nullptr.
Block* find_block(uintptr_t address);
// The bytes behind a range that must lie in one allocation of the current device.
std::byte* device_bytes(uintptr_t address, size_t size, Rule rule_of_bounds);
// As above for a tensor's storage or a workspace, which must also be aligned and padded.
std::byte* padded_device_bytes(uintptr_t address, size_t size);

Handle create_stream(Handle context);
// NULL names the default stream of the current context.
Stream& find_stream(Handle handle);
void enqueue(Stream& stream, Task task);
// Runs a stream's tasks until `position` of them have finished.
void drain(Handle handle, int64_t position);
void require_unused(const Access& access);

Descriptor& find_descriptor(Handle handle, Descriptor::Kind kind);
Executor& find_executor(Handle handle);
// Removes an executor and lets go of its descriptors.
void release_executor(Handle handle);

}  // namespace acl_double
