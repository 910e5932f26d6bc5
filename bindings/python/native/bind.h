#pragma once

#include <tuple>

#include "convert.h"

// Turns a C++ function into a Python one that takes all its arguments by position. The public
// signatures, with their keywords and defaults, are the Python package's.
namespace sporeling::python {

using FastFunction = PyObject* (*)(PyObject * self, PyObject* const* arguments, Py_ssize_t count);

/// What a bound function gets as `self`.
struct Signature {
  PyObject base;
  std::string_view name;
  std::string_view parameters;
  const void* data;

  void require_count(size_t expected, Py_ssize_t count) const {
    if (std::cmp_not_equal(count, expected)) {
      fail<TypeError>(name, "the arguments must be (", parameters, "), but got ", count,
                      " of them");
    }
  }
};

/// `name` and `parameters` must outlive the module.
void add_function(PyObject* module, const char* name, const char* parameters, FastFunction function,
                  const void* data = nullptr);

/// What holds the value for a parameter of type `T`.
template <class T, class Plain = std::remove_cvref_t<T>>
using Loaded =
    std::conditional_t<std::same_as<Plain, TensorSpan>, Tensors,
                       std::conditional_t<std::same_as<Plain, Device>, DeviceChoice,
                                          std::conditional_t<std::same_as<Plain, std::string_view>,
                                                             std::string, Plain>>>;

template <auto function, class Result, class... Parameters>
constexpr FastFunction adapter(Result (*)(Parameters...)) {
  return [](PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
    return guarded([&]<size_t... I>(std::index_sequence<I...>) {
      return [&] {
        const auto& signature = *reinterpret_cast<Signature*>(self);
        signature.require_count(sizeof...(I), count);
        // Braces read the arguments from left to right.
        [[maybe_unused]] std::tuple<Loaded<Parameters>...> values{
            load<Loaded<Parameters>>(arguments[I], {signature.name, signature.parameters, I})...};
        if constexpr (std::is_void_v<Result>) {
          function(std::move(std::get<I>(values))...);
          return Py_NewRef(Py_None);
        } else {
          return to_python(function(std::move(std::get<I>(values))...)).release();
        }
      };
    }(std::index_sequence_for<Parameters...>()));
  };
}

/// Adds `function`, which may be a lambda without captures, to `module`.
template <auto function>
void def(PyObject* module, const char* name, const char* parameters) {
  add_function(module, name, parameters, adapter<+function>(+function));
}

// Each file of bindings has one of these.
void bind_tensor_type(PyObject* module);
void bind_exchange(PyObject* module);
void bind_cell_call(PyObject* module);
void bind_communication(PyObject* module);
void bind_contents(PyObject* module);
void bind_dlpack(PyObject* module);
void bind_explaining(PyObject* module);
void bind_observer(PyObject* module);
void bind_ops(PyObject* module);
void bind_autograd(PyObject* module);
void bind_formulas(PyObject* module);
void bind_modes(PyObject* module);
void bind_programs(PyObject* module);
void bind_runtime(PyObject* module);
void bind_pixels(PyObject* module);
void bind_checkpoints(PyObject* module);
void bind_sharding(PyObject* module);

// The buffer protocol, for the tensor type.
int get_buffer(PyObject* self, Py_buffer* view, int flags);
void release_buffer(PyObject* self, Py_buffer* view);

}  // namespace sporeling::python
