// A `try` around a Python function that, unlike one in Python, needs no frame of its own.

#include "bind.h"

namespace sporeling::python {
namespace {

/// `self` is the pair (function, explain).
PyObject* call_explaining(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                          PyObject* keywords) {
  PyObject* result = PyObject_Vectorcall(PyTuple_GET_ITEM(self, 0), arguments, count, keywords);
  if (result != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return result;
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(error, traceback);
  PyObject* ignored = PyObject_CallOneArg(PyTuple_GET_ITEM(self, 1), error);
  if (ignored != nullptr) {
    Py_DECREF(ignored);
    PyErr_Restore(type, error, traceback);
  } else {
    for (PyObject* reference : {type, error, traceback}) Py_XDECREF(reference);
  }
  return nullptr;
}

Object explaining(PyObject* function, PyObject* explain) {
  static PyMethodDef definition = {
      "run", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_explaining)),
      METH_FASTCALL | METH_KEYWORDS};
  return Object(PyCFunction_New(&definition, Object(PyTuple_Pack(2, function, explain)).get()));
}

}  // namespace

void bind_explaining(PyObject* module) {
  def<explaining>(module, "explaining", "function, explain");
}

}  // namespace sporeling::python
