// The cold functions, which pybind11 binds: devices, threads, the random state and snapshots.

#include "casters.h"
#include "sporeling/core/device_report.h"
#include "sporeling/devices/ascend/cards.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/ops/fallback.h"

namespace sporeling::python {
namespace {

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names;
  for (const OpKey* op : registered_ops()) names.push_back(op->name);
  return names;
}

DeviceReport& report_of(DeviceChoice choice) { return dynamic_cast<DeviceReport&>(*choice.device); }

}  // namespace

void bind_runtime(PyObject* handle) {
  auto module = pybind11::reinterpret_borrow<pybind11::module_>(handle);
  pybind11::register_local_exception_translator([](std::exception_ptr error) {
    guarded<-1>([&]() -> int { std::rethrow_exception(std::move(error)); });
  });

  module.def("device_name", [](DeviceChoice choice) { return choice.device->name(); });
  module.def("set_default_device", [](DeviceChoice choice) { set_default_device(choice); });
  module.def("synchronize", [](DeviceChoice choice) { choice.device->synchronize(); });
  module.def("release_idle_memory", [](DeviceChoice it) { it.device->release_idle_memory(); });
  module.def("chip_name", [](DeviceChoice choice) { return report_of(choice).chip_name(); });
  module.def("memory_use", [](DeviceChoice choice) {
    const auto [allocated, reserved] = report_of(choice).allocator().use();
    return std::tuple(allocated.now, allocated.peak, reserved.now, reserved.peak);
  });
  module.def("reset_memory_peaks", [](DeviceChoice choice, bool allocated, bool reserved) {
    report_of(choice).allocator().reset_peaks(allocated, reserved);
  });
  module.def("card_count", ascend::card_count);
  module.def("set_deterministic", ascend::set_deterministic);
  module.def("cpu_fallback_counts", cpu_fallback_counts);

  module.def("num_threads", num_threads);
  module.def("set_num_threads", [](pybind11::handle given) {
    const auto count = load<int64_t>(given.ptr(), {"set_num_threads", "count"});
    set_num_threads(static_cast<int>(std::clamp<int64_t>(count, INT32_MIN, INT32_MAX)));
  });
  module.def("rehearse", [](pybind11::function work) {
    return cpu::rehearse([](void* given) { (*static_cast<pybind11::function*>(given))(); }, &work);
  });

  module.def("random_state", [] { return default_generator().state(); });
  module.def("set_random_state", [](RandomStream state) { default_generator().set_state(state); });
  module.def("next_stream", [] { return default_generator().next(); });
  module.def("draw_apart", draw_apart);

  pybind11::class_<detail::Snapshot>(module, "Snapshot")
      .def(pybind11::init([](const Tensor& x) { return new detail::Snapshot(x.alias()); }))
      .def("value", &detail::Snapshot::value);

  module.def("op_names", op_names);
  module.def("hold_kernels", hold_kernels);
  module.def("release_kernels", release_kernels);
}

}  // namespace sporeling::python
