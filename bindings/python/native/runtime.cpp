// Devices, threads and the random state.

#include "bind.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/ops/fallback.h"

namespace sporeling::python {
namespace {

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names;
  for (const OpKey* op : registered_ops()) names.push_back(op->name);
  return names;
}

std::vector<Object> fallback_counts() {
  std::vector<Object> counts;
  for (const auto& [op, count] : cpu_fallback_counts()) counts.push_back(make_tuple(op, count));
  return counts;
}

Object as_pair(RandomStream stream) { return make_tuple(stream.seed, stream.index); }

}  // namespace

void bind_runtime(PyObject* module) {
  def<[](DeviceChoice choice) { return choice.device->name(); }>(module, "device_name", "device");
  def<[](DeviceChoice choice) { set_default_device(choice); }>(module, "set_default_device",
                                                               "device");
  def<[](DeviceChoice choice) { choice.device->synchronize(); }>(module, "synchronize", "device");
  def<[](DeviceChoice choice) { choice.device->release_idle_memory(); }>(
      module, "release_idle_memory", "device");
  def<fallback_counts>(module, "cpu_fallback_counts", "");

  def<num_threads>(module, "num_threads", "");
  def<[](int64_t count) {
    set_num_threads(static_cast<int>(std::clamp<int64_t>(count, INT32_MIN, INT32_MAX)));
  }>(module, "set_num_threads", "count");

  def<[] { return as_pair(default_generator().state()); }>(module, "random_state", "");
  def<[] { return as_pair(default_generator().next()); }>(module, "next_stream", "");
  def<[](PyObject* state) {
    draw_apart(state == Py_None ? std::optional<RandomStream>()
                                : load<RandomStream>(state, {"draw_apart", "state"}));
  }>(module, "draw_apart", "state");
  def<[](RandomStream state) { default_generator().set_state(state); }>(module, "set_random_state",
                                                                        "state");

  def<op_names>(module, "op_names", "");
  def<hold_kernels>(module, "hold_kernels", "");
  def<release_kernels>(module, "release_kernels", "");
}

}  // namespace sporeling::python
