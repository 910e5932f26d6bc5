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
  event.flags = flags;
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

int aclrtSynchronizeDevice() {
  return call(__func__, Needs::kContext, [] {
    ++counter("synchronizations");
    for (const auto& [handle, stream] : machine().streams) {
      if (stream.context == thread_context()) drain(handle, stream.queued());
    }
    for (const auto& [handle, stream] : machine().streams) {
      if (stream.context == thread_context()) raise_fault(handle);
    }
  });
}

// A complete stream has status 0, but a complete event has status 1.
int aclrtStreamQuery(Handle handle, int* status) {
  return call(__func__, Needs::kContext, [&] {
    Stream& stream = find_stream(handle);
    result(status) = poll(stream.handle, stream.queued(), stream.polled) ? 0 : 1;
  });
}

int aclrtQueryEventStatus(Handle handle, int* status) {
  return call(__func__, Needs::kContext, [&] {
    Event& event = find_event(handle);
    result(status) = poll(event.stream, event.position, event.polled) ? 1 : 0;
  });
}

int aclrtCreateEvent(Handle* event) {
  return call(__func__, Needs::kContext,
              [&] { create_event(result(event), kEventSync | kEventTimeline); });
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
    event.clock = stream.clock;
    event.clock[stream.handle] = event.position;
    event.polled = false;
    event.tick = counter("tasks");
  });
}

int aclrtStreamWaitEvent(Handle stream_handle, Handle event_handle) {
  return call(__func__, Needs::kContext, [&] {
    Stream& stream = find_stream(stream_handle);
    const Event& event = find_event(event_handle);
    require((event.flags & kEventSync) != 0, Rule::kStreamRace, kRuntimeParamInvalid,
            "a stream can wait only for an event with ACL_EVENT_SYNC");
    for (const auto& [other, position] : event.clock) {
      stream.clock[other] = std::max(stream.clock[other], position);
    }
    const auto wait = [other = event.stream, position = event.position] { drain(other, position); };
    enqueue(stream, {"aclrtStreamWaitEvent", {}, wait});
  });
}

int aclrtSynchronizeEvent(Handle handle) {
  return call(__func__, Needs::kContext, [&] {
    const Event& event = find_event(handle);
    synchronize(event.stream, event.position);
  });
}

// Simulated time: one millisecond for each task.
int aclrtEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  return call(__func__, Needs::kContext, [&] {
    for (const Handle handle : {start, end}) {
      const Event& event = find_event(handle);
      require((event.flags & kEventTimeline) != 0, Rule::kArguments, kRuntimeParamInvalid,
              "timing needs events with ACL_EVENT_TIME_LINE");
      require(event.stream != nullptr && reached(event.stream, event.position), Rule::kPendingWork,
              kRuntimeParamInvalid, "timing needs events that were recorded and waited for");
    }
    result(milliseconds) = static_cast<float>(find_event(end).tick - find_event(start).tick);
  });
}

}  // extern "C"
}  // namespace acl_double
