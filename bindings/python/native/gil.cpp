#include "gil.h"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <exception>

#include "sporeling/core/mode.h"
#include "sporeling/core/shutdown.h"

namespace sporeling::python {
namespace {

constinit std::atomic<int> unlocked_kernels = 0;
constinit std::atomic<int> kernel_holds = 0;
PyObject* value_error = nullptr;
PyObject* index_error = nullptr;
PyObject* out_of_memory = nullptr;

[[noreturn]] void park_thread() {
  while (true) pause();
}

/// While it shuts down, Python ends a daemon thread that asks for the GIL by unwinding its stack.
/// Our destructors would then touch objects without the GIL, so the thread stops here instead.
template <class Body>
auto parking_on_exit(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    park_thread();
  }
}

void run_unlocked(void (*work)(void*), void* argument) {
  if (kernel_holds > 0) return work(argument);
  ++unlocked_kernels;
  PyThreadState* state = PyEval_SaveThread();
  std::exception_ptr error;
  try {
    work(argument);
  } catch (...) {
    error = std::current_exception();
  }
  --unlocked_kernels;
  parking_on_exit([&] { PyEval_RestoreThread(state); });
  if (error) std::rethrow_exception(error);
}

void check_interrupt() {
  if (PyErr_CheckSignals() < 0) throw PendingError();
}

void warn(const std::string& message) {
  const PyGILState_STATE state = parking_on_exit(PyGILState_Ensure);
  const int status =
      parking_on_exit([&] { return PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1); });
  PyGILState_Release(state);
  if (status < 0) throw PendingError();
}

PyObject* add_exception(PyObject* module, const char* name, PyObject* first, PyObject* second) {
  const Object bases(PyTuple_Pack(2, first, second));
  const std::string path = std::string("sporeling._core.") + name;
  Object type(PyErr_NewException(path.c_str(), bases.get(), nullptr));
  PyModule_AddObjectRef(module, name, type.get());
  return type.release();
}

}  // namespace

Object call(PyObject* function, std::initializer_list<PyObject*> arguments) {
  return Object(parking_on_exit(
      [&] { return PyObject_Vectorcall(function, arguments.begin(), arguments.size(), nullptr); }));
}

PyObject* call_unpacked(PyObject* function, PyObject* args, PyObject* kwargs) {
  return parking_on_exit([&] { return PyObject_Call(function, args, kwargs); });
}

void raise_current_exception() {
  try {
    throw;
  } catch (const abi::__forced_unwind&) {
    park_thread();
  } catch (const PendingError&) {
    return;
  } catch (const ValueError& error) {
    PyErr_SetString(value_error, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const IndexError& error) {
    PyErr_SetString(index_error, error.what());
  } catch (const MemoryError& error) {
    PyErr_SetString(out_of_memory, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(out_of_memory, "The host has run out of memory.");
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void release_anywhere(PyObject* object) {
  const PyGILState_STATE state = parking_on_exit(PyGILState_Ensure);
  Py_DECREF(object);
  PyGILState_Release(state);
}

void connect_interpreter(PyObject* module) {
  // Python programs expect the built-in class. For the same fault, MindSpore raises RuntimeError
  // from some operators, and ValueError for some positions out of range.
  value_error = add_exception(module, "OperatorValueError", PyExc_ValueError, PyExc_RuntimeError);
  index_error = add_exception(module, "OperatorIndexError", PyExc_IndexError, value_error);
  out_of_memory = add_exception(module, "OutOfMemoryError", PyExc_RuntimeError, PyExc_MemoryError);
  detail::host_hooks = {run_unlocked, check_interrupt, warn,
                        [](bool held) { held ? hold_kernels() : release_kernels(); }};
  pthread_atfork(nullptr, nullptr, [] {
    unlocked_kernels = 0;
    kernel_holds = 0;
  });
  Py_AtExit(shut_down);
}

void release_kernels() { --kernel_holds; }

void hold_kernels() {
  ++kernel_holds;
  if (unlocked_kernels == 0) return;
  PyThreadState* state = PyEval_SaveThread();
  while (unlocked_kernels > 0) usleep(1000);
  PyEval_RestoreThread(state);
}

}  // namespace sporeling::python
