// An operator's call: its function, with the attributes as keywords and a `try` around it. Unlike
// the same in Python, it needs no frame and no dict.

#include "bind.h"

namespace sporeling::python {
namespace {

/// Calls `function` with the keywords `names`, which have `values`, and any others that were given.
PyObject* call_with(PyObject* function, PyObject* names, PyObject* values,
                    std::span<PyObject* const> given, PyObject* keywords) {
  const Py_ssize_t by_name = keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
  const Py_ssize_t attributes = PyTuple_GET_SIZE(names);
  if (attributes == 0) return PyObject_Vectorcall(function, given.data(), given.size(), keywords);
  SmallVector<PyObject*, 16> all(given.data(), given.data() + given.size() + by_name);
  Object all_names = Object::borrow(by_name > 0 ? keywords : names);
  for (Py_ssize_t i = 0; i < attributes; ++i) {
    PyObject* name = PyTuple_GET_ITEM(names, i);
    if (by_name > 0) {
      if (PySequence_Contains(keywords, name) != 0) continue;
      all_names = Object(PySequence_Concat(all_names.get(), Object(PyTuple_Pack(1, name)).get()));
    }
    all.push_back(PyTuple_GET_ITEM(values, i));
  }
  return PyObject_Vectorcall(function, all.data(), given.size(), all_names.get());
}

/// `self` is (function, names, values, explain).
PyObject* call_explaining(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                          PyObject* keywords) {
  return guarded([&]() -> PyObject* {
    const std::span given(arguments, count);
    PyObject* result = call_with(PyTuple_GET_ITEM(self, 0), PyTuple_GET_ITEM(self, 1),
                                 PyTuple_GET_ITEM(self, 2), given, keywords);
    if (result != nullptr || (PyErr_ExceptionMatches(PyExc_AttributeError) == 0 &&
                              PyErr_ExceptionMatches(PyExc_TypeError) == 0)) {
      return result;
    }
    return explained([&](PyObject* error) {
      const Py_ssize_t by_name = keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
      SmallVector<PyObject*, 16> all = {error};
      all.append(arguments, arguments + count + by_name);
      return PyObject_Vectorcall(PyTuple_GET_ITEM(self, 3), all.data(), count + 1, keywords);
    });
  });
}

/// After an AttributeError or a TypeError, `explain(error, *arguments)` may raise a clearer one.
Object explaining(PyObject* function, PyObject* attributes, PyObject* explain) {
  static PyMethodDef definition = {
      "run", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_explaining)),
      METH_FASTCALL | METH_KEYWORDS};
  const Object names(PySequence_Tuple(attributes));
  const Object values(PySequence_Tuple(Object(PyMapping_Values(attributes)).get()));
  const Object self(PyTuple_Pack(4, function, names.get(), values.get(), explain));
  return Object(PyCFunction_New(&definition, self.get()));
}

}  // namespace

void bind_explaining(PyObject* module) {
  def<explaining>(module, "explaining", "function, attributes, explain");
}

}  // namespace sporeling::python
