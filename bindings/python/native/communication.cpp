// What exchanges among processes need of the core: promised values, and HCCL.

#include "casters.h"
#include "sporeling/core/promises.h"
#include "sporeling/devices/ascend/hccl/communicator.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/visible.h"

namespace sporeling::python {
namespace {

uint64_t promise(TensorSpan sources, TensorSpan targets, PyObject* deliver) {
  // No op stands for an exchange, so a trace must learn that the values leave it.
  for (const TensorSpan tensors : {sources, targets}) {
    for (const Tensor& x : detail::is_interpreted() ? tensors : TensorSpan()) {
      detail::host_read(x, true);
    }
  }
  // From now on, nothing may go by a copy or a cache of the old values.
  for (const Tensor& target : targets) detail::prepare_write(target);
  const std::shared_ptr<PyObject> function(Py_NewRef(deliver), release_anywhere);
  return detail::promise({targets.begin(), targets.end()}, [function] {
    // The read may come from a replay, which runs without the GIL.
    PyGILState_STATE state = PyGILState_Ensure();
    const auto release = [](const PyGILState_STATE* held) { PyGILState_Release(*held); };
    const std::unique_ptr<PyGILState_STATE, decltype(release)> locked(&state);
    call(function.get(), {});
  });
}

}  // namespace

void bind_communication(PyObject* handle) {
  def<promise>(handle, "promise", "sources, targets, deliver");
  def<[](int64_t number) { detail::keep_promise(number); }>(handle, "keep_promise", "number");

  using ascend::Communicator;
  pybind11::class_<Communicator>(handle, "Communicator")
      .def_static("invitation",
                  [](DeviceChoice card) { return pybind11::bytes(Communicator::invitation(card)); })
      .def_static("invited",
                  [](DeviceChoice card, const std::string& invitation, uint32_t size,
                     uint32_t rank) { return Communicator::invited(card, invitation, size, rank); })
      .def_static("listed", [](DeviceChoice card, const std::string& path,
                               uint32_t rank) { return Communicator::listed(card, path, rank); })
      .def("size", &Communicator::size)
      .def("reduce", &Communicator::reduce)
      .def("gather", &Communicator::gather)
      .def("exchange", &Communicator::exchange)
      .def("broadcast", &Communicator::broadcast)
      .def("close", &Communicator::close);
}

}  // namespace sporeling::python
