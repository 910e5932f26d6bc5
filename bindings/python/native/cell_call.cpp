// The native base of `nn.Cell`: a call that nothing wraps goes to `construct` with no frame
// between.

#include "bind.h"

namespace sporeling::python {
namespace {

/// Whether the outermost call of a Cell enters a graph, as under GRAPH_MODE.
constinit std::atomic<bool> cells_are_graphs = false;
/// Whether a call may split its model among the ranks, for which Python must see every one.
constinit std::atomic<bool> cells_may_split = false;

struct Names {
  PyObject* calls_directly = PyUnicode_InternFromString("_calls_directly");
  PyObject* bprop = PyUnicode_InternFromString("bprop");
  PyObject* construct = PyUnicode_InternFromString("construct");
  PyObject* wrapped_construct = PyUnicode_InternFromString("_wrapped_construct");
  PyObject* explain = PyUnicode_InternFromString("_explain");
};

/// Unlike `PyObject_HasAttr`, it loses no Ctrl-C that arrives inside a `__getattr__`.
bool has_attribute(PyObject* object, PyObject* name) {
  PyObject* value = nullptr;
#if PY_VERSION_HEX >= 0x030D0000
  const int found = PyObject_GetOptionalAttr(object, name, &value);
#else
  const int found = _PyObject_LookupAttr(object, name, &value);
#endif
  if (found < 0) throw PendingError();
  Py_XDECREF(value);
  return found > 0;
}

/// Whether a Cell of this `precision` has nothing to set or to cast, as inside another of the same.
bool is_settled(PyObject* precision, PyObject* args, PyObject* kwargs) {
  const detail::Mode& mode = detail::mode();
  if (!mode.autocast || mode.selective || precision != package.dtypes[index_of(*mode.autocast)]) {
    return false;
  }
  const auto needs_no_cast = [&](PyObject* given) {
    if (!is_tensor(given)) return given == Py_None || PyLong_Check(given) || PyFloat_Check(given);
    const Tensor& x = handle_of(given);
    return x.defined() && (x.dtype() == mode.autocast || !is_floating(x.dtype()));
  };
  return kwargs == nullptr && std::ranges::all_of(items_of(args), needs_no_cast);
}

bool calls_directly(PyObject* cell, PyObject* args, PyObject* kwargs, const Names& names) {
  const detail::Mode& mode = detail::mode();
  if (mode.witness != nullptr || mode.interpreters != nullptr || cells_may_split ||
      (cells_are_graphs && !mode.in_graph))
    return false;
  const Object when(PyObject_GetAttr(cell, names.calls_directly));
  return (when.get() == Py_True || is_settled(when.get(), args, kwargs)) &&
         (mode.tape == nullptr || !has_attribute(cell, names.bprop));
}

PyObject* call_cell(PyObject* cell, PyObject* args, PyObject* kwargs) {
  return guarded([&] {
    static const Names names;
    const Object method(calls_directly(cell, args, kwargs, names)
                            ? PyObject_GetAttr(cell, names.construct)
                            : PyObject_CallMethodNoArgs(cell, names.wrapped_construct));
    PyObject* result = call_unpacked(method.get(), args, kwargs);
    if (result != nullptr || PyErr_ExceptionMatches(PyExc_Exception) == 0) return result;
    return explained([&](PyObject* error) {
      return PyObject_CallMethodObjArgs(cell, names.explain, error, args, kwargs, nullptr);
    });
  });
}

}  // namespace

void bind_cell_call(PyObject* module) {
  static auto slots = std::to_array<PyType_Slot>({
      {Py_tp_call, reinterpret_cast<void*>(call_cell)},
      {},
  });
  static PyType_Spec spec = {"sporeling._core.CellBase", sizeof(PyObject), 0, Py_TPFLAGS_BASETYPE,
                             slots.data()};
  PyModule_AddObjectRef(module, "CellBase", Object(PyType_FromSpec(&spec)).get());
  def<[](bool are_graphs) { cells_are_graphs = are_graphs; }>(module, "set_graph_mode", "is_on");
  def<[](bool may_split) { cells_may_split = may_split; }>(module, "set_split_mode", "is_on");
  def<[] { return cells_are_graphs.load(); }>(module, "is_graph_mode", "");
}

}  // namespace sporeling::python
