#pragma once

#include <Python.h>

#include <initializer_list>
#include <utility>

// What native code must do to live under the GIL: references, errors, calls back, forks and exit.
namespace sporeling::python {

/// Thrown when Python's error indicator is already set.
struct PendingError {};

/// An owned reference. Only for code that holds the GIL.
class Object {
 public:
  Object() = default;
  /// Adopts the result of a C API call, and throws if that is null.
  explicit Object(PyObject* owned) : pointer_(owned) {
    if (owned == nullptr) throw PendingError();
  }
  static Object borrow(PyObject* object) { return Object(Py_NewRef(object)); }
  Object(const Object& other) : pointer_(Py_XNewRef(other.pointer_)) {}
  Object(Object&& other) noexcept : pointer_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Object() { Py_XDECREF(pointer_); }

  PyObject* get() const { return pointer_; }
  PyObject* release() { return std::exchange(pointer_, nullptr); }

 private:
  PyObject* pointer_ = nullptr;
};

Object call(PyObject* function, std::initializer_list<PyObject*> arguments);

/// `function(*args, **kwargs)`, or null with the error set.
PyObject* call_unpacked(PyObject* function, PyObject* args, PyObject* kwargs);

/// Shows the error that is set to `explain`, which may raise a clearer one. Returns null.
template <class Explain>
PyObject* explained(const Explain& explain) {
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(error, traceback);
  if (PyObject* ignored = explain(error)) {
    Py_DECREF(ignored);
    PyErr_Restore(type, error, traceback);
  } else {
    for (PyObject* reference : {type, error, traceback}) Py_XDECREF(reference);
  }
  return nullptr;
}

/// Sets Python's error indicator from the exception being handled.
void raise_current_exception();

/// Runs `body` at the edge of the C API, and gives `failed` with the error set if it throws.
template <auto failed = nullptr, class Body>
auto guarded(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    raise_current_exception();
    return failed;
  }
}

/// Drops a reference from any thread, with or without the GIL.
void release_anywhere(PyObject* object);

/// Lets long kernels release the GIL, backward passes see Ctrl-C, and warnings reach Python.
void connect_interpreter(PyObject* module);
/// Waits for the kernels of other threads, and makes new ones keep the GIL until `release_kernels`.
/// A kernel must neither outlive the libraries that it uses, nor hold a lock across a fork.
void hold_kernels();
void release_kernels();

}  // namespace sporeling::python
