// AscendCL: the process, devices and contexts.
#include <string>

#include "core/machine.h"

namespace acl_double {
namespace {

Device& find_device(int32_t index) {
  require(index >= 0 && index < kDeviceCount, Rule::kNone, kInvalidDevice, "no such device");
  return machine().devices.at(index);
}

Context& find_context(Handle handle) {
  const auto found = machine().contexts.find(handle);
  require(found != machine().contexts.end(), Rule::kContext, kContextNull, "no such context");
  return found->second;
}

// Asking is no violation: it is how a caller learns that its thread has no context.
void require_context_to_report() {
  require(machine().contexts.contains(thread_context()), Rule::kNone, kContextNull,
          "this thread has no current context");
}

Handle create_context(int32_t device) {
  const Handle handle = new_handle();
  Context& context = machine().contexts[handle];
  context.device = device;
  context.default_stream = create_stream(handle);
  return handle;
}

void destroy_context(Handle handle) {
  const Handle default_stream = find_context(handle).default_stream;
  for (const auto& [key, stream] : machine().streams) {
    if (stream.context != handle) continue;
    require(stream.pending.empty(), Rule::kPendingWork, kRuntimeParamInvalid,
            "the context has pending work");
    require(key == default_stream, Rule::kOwnership, kRuntimeParamInvalid,
            "the context still has a stream");
  }
  machine().streams.erase(default_stream);
  machine().contexts.erase(handle);
}

void require_no_leaks() {
  std::string leaks;
  for (const char* kind :
       {"descriptors", "executors", "streams", "events", "allocations", "contexts"}) {
    if (count(kind) > 0) leaks += " " + std::string(kind) + "=" + std::to_string(count(kind));
  }
  if (!leaks.empty()) refuse(Rule::kOwnership, kInternalError, "leaked" + leaks);
}

}  // namespace

extern "C" {

int aclInit(const char* /*config_path*/) {
  return call(__func__, Needs::kNothing, [] {
    Machine& m = machine();
    require(m.phase != Machine::Phase::kFinalized, Rule::kLifecycle, kRepeatInitialize,
            "called after aclFinalize");
    require(m.phase == Machine::Phase::kFresh && !m.settings.foreign_owner, Rule::kNone,
            kRepeatInitialize, "ACL is already initialized");
    m.phase = Machine::Phase::kReady;
  });
}

int aclFinalize() {
  return call(__func__, Needs::kNothing, [] {
    Machine& m = machine();
    require(!m.settings.foreign_owner, Rule::kLifecycle, kInternalError,
            "another component initialized ACL and owns it");
    require(m.phase != Machine::Phase::kFresh, Rule::kLifecycle, kUninitialized,
            "called before aclInit");
    require(m.phase != Machine::Phase::kFinalized, Rule::kLifecycle, kRepeatFinalize,
            "ACL is already finalized");
    m.phase = Machine::Phase::kFinalized;
    require_no_leaks();
  });
}

const char* aclGetRecentErrMsg() { return take_recent_error(); }

const char* aclrtGetSocName() {
  const char* name = nullptr;
  call(__func__, Needs::kInit,
       [&] { name = machine().settings.third_generation ? "Ascend910_9391" : "Ascend910B3"; });
  return name;
}

int aclrtGetDeviceCount(uint32_t* devices) {
  return call(__func__, Needs::kInit, [&] { result(devices) = kDeviceCount; });
}

int aclrtSetDevice(int32_t index) {
  return call(__func__, Needs::kInit, [&] {
    Device& device = find_device(index);
    if (device.references++ == 0) device.default_context = create_context(index);
    thread_context() = device.default_context;
  });
}

int aclrtResetDevice(int32_t index) {
  return call(__func__, Needs::kInit, [&] {
    Device& device = find_device(index);
    require(device.references > 0, Rule::kContext, kRuntimeParamInvalid,
            "the device is reset more often than it was set");
    if (device.references == 1) destroy_context(device.default_context);
    --device.references;
  });
}

int aclrtSetDeviceSatMode(int mode) {
  return call(__func__, Needs::kContext, [&] {
    require(mode == 0 || mode == 1, Rule::kArguments, kInvalidParam, "unknown overflow mode");
    find_device(current_context().device).saturating = mode == 0;
  });
}

int aclrtSetCurrentContext(Handle context) {
  return call(__func__, Needs::kInit, [&] {
    find_context(context);
    thread_context() = context;
  });
}

int aclrtGetCurrentContext(Handle* context) {
  return call(__func__, Needs::kInit, [&] {
    require_context_to_report();
    result(context) = thread_context();
  });
}

// The only option asks for deterministic kernels.
int aclrtCtxSetSysParamOpt(int option, int64_t value) {
  return call(__func__, Needs::kContext, [&] {
    require(option == 0 && (value == 0 || value == 1), Rule::kArguments, kInvalidParam,
            "unknown option or value");
    current_context().deterministic = value == 1;
  });
}

}  // extern "C"
}  // namespace acl_double
