// AscendCL: streams and events. These are the only calls that make queued work run.
#include <algorithm>
#include <utility>

#include "core/machine.h"

namespace acl_double {
namespace {

Event& find_event(Handle handle) {
  const auto found = machine().events.find(handle);
  require(found != machine().events.end(), Rule::kOwnership, kRuntimeParamInvalid,
          "the event does not exist");
  require(found->second.device == current_context().device, Rule::kContext, kRuntimeParamInvalid,
          "the event belongs to another device");
  return found->second;
}

void create_event(Handle& handle, unsigned flags) {
  require(flags != 0 && (flags & ~(kEventSync | kEventProgress | kEventTimeline)) == 0,
          Rule::kArguments, kInvalidParam, "unknown event flags");
  handle = new_handle();
  Event& event = machine().events[handle];
  event.device = current_context().device;
}

bool reached(Handle stream, int64_t position) {
  const auto found = machine().streams.find(stream);
  return found == machine().streams.end() || found->second.finished >= position;
}

// The first query of pending work says "not ready", so that callers meet both answers.
bool poll(Handle stream, int64_t position, bool& polled) {
  if (std::exchange(polled, true)) drain(stream, position);
  return reached(stream, position);
}

void raise_fault(Handle stream) {
  const auto found = machine().streams.find(stream);
  if (found == machine().streams.end()) return;
  const Error fault = std::exchange(found->second.fault, {});
  if (fault.code != kSuccess) refuse(fault.rule, fault.code, fault.message);
}

void synchronize(Handle stream, int64_t position) {
  ++counter("synchronizations");
  drain(stream, position);
  raise_fault(stream);
}

}  // namespace

extern "C" {

int aclrtCreateStream(Handle* stream) {
  return call(__func__, Needs::kContext, [&] {
    Handle& created = result(stream);
    created = create_stream(thread_context());
  });
}

int aclrtDestroyStream(Handle stream) {
  return call(__func__, Needs::kContext, [&] {
    require(stream != nullptr, Rule::kOwnership, kRuntimeParamInvalid,
            "the default stream cannot be destroyed");
    require(find_stream(stream).pending.empty(), Rule::kPendingWork, kRuntimeParamInvalid,
            "the stream has pending work");
    machine().streams.erase(stream);
  });
}

int aclrtSynchronizeStream(Handle handle) {
  return call(__func__, Needs::kContext, [&] {
    const Stream& stream = find_stream(handle);
    synchronize(stream.handle, stream.queued());
  });
}

int aclrtQueryEventStatus(Handle handle, int* status) {
  return call(__func__, Needs::kContext, [&] {
    Event& event = find_event(handle);
    result(status) = poll(event.stream, event.position, event.polled) ? 1 : 0;
  });
}

int aclrtCreateEventExWithFlag(Handle* event, uint32_t flags) {
  return call(__func__, Needs::kContext, [&] { create_event(result(event), flags); });
}

int aclrtDestroyEvent(Handle event) {
  return call(__func__, Needs::kContext, [&] {
    find_event(event);
    machine().events.erase(event);
  });
}

int aclrtRecordEvent(Handle event_handle, Handle stream_handle) {
  return call(__func__, Needs::kContext, [&] {
    const Stream& stream = find_stream(stream_handle);
    Event& event = find_event(event_handle);
    event.stream = stream.handle;
    event.position = stream.queued();
    event.polled = false;
  });
}

}  // extern "C"
}  // namespace acl_double
