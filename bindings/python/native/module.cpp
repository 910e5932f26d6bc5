#include <pybind11/pybind11.h>

#include <deque>

#include "bind.h"

namespace sporeling::python {

void add_function(PyObject* module, const char* name, const char* parameters, FastFunction function,
                  const void* data) {
  static PyTypeObject* const signature_type = [] {
    static std::array<PyType_Slot, 1> slots{};
    static PyType_Spec spec = {"sporeling._core.Signature", sizeof(Signature), 0,
                               Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
    return reinterpret_cast<PyTypeObject*>(Object(PyType_FromSpec(&spec)).release());
  }();
  const Object self(PyType_GenericAlloc(signature_type, 0));
  auto& signature = *reinterpret_cast<Signature*>(self.get());
  signature.name = name;
  signature.parameters = parameters;
  signature.data = data;

  // Python keeps pointers to definitions for as long as it runs.
  static auto* const definitions = new std::deque<PyMethodDef>;
  definitions->push_back(
      {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)), METH_FASTCALL});
  const Object bound(PyCFunction_New(&definitions->back(), self.get()));
  if (PyModule_AddObjectRef(module, name, bound.get()) < 0) throw PendingError();
}

}  // namespace sporeling::python

PYBIND11_MODULE(_core, module) {
  using namespace sporeling::python;  // NOLINT(google-build-using-namespace)
  const int status = guarded<-1>([&] {
    for (const auto bind : {connect_interpreter, bind_tensor_type, bind_exchange, bind_cell_call,
                            bind_dlpack, bind_explaining, bind_observer, bind_ops, bind_formulas,
                            bind_autograd, bind_modes, bind_runtime, bind_pixels, bind_programs,
                            bind_sharding, bind_contents, bind_checkpoints, bind_communication}) {
      bind(module.ptr());
    }
    return 0;
  });
  if (status < 0) throw pybind11::error_already_set();
}
