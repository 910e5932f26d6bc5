#pragma once

#include <optional>
#include <string>

#include "gil.h"
#include "sporeling/core/generator.h"
#include "sporeling/ops/index.h"
#include "sporeling/ops/window.h"

// Python values to C++ arguments (`load`) and C++ results to Python values (`to_python`).
namespace sporeling::python {

struct TensorObject {
  PyObject base;
  Tensor tensor;
  PyObject* attributes;
  PyObject* weak_references;
};

/// What the Python package hands over when it is imported.
struct Package {
  PyTypeObject* tensor_base = nullptr;
  PyTypeObject* tensor_class = nullptr;
  std::array<PyObject*, kDTypeCount> dtypes{};
  /// These convert rarer spellings: a NumPy dtype, a NumPy scalar or a list, a list of positions.
  PyObject* as_dtype = nullptr;
  PyObject* as_operand = nullptr;
  PyObject* as_subscript = nullptr;
};
extern Package package;

inline bool is_tensor(PyObject* object) {
  return Py_TYPE(object) == package.tensor_class || PyObject_TypeCheck(object, package.tensor_base);
}
/// The handle inside a tensor object. It is undefined until `__init__` has run.
inline Tensor& handle_of(PyObject* object) {
  return reinterpret_cast<TensorObject*>(object)->tensor;
}
/// Has a tensor object without a handle make one if it can, as a RowTensor does of its rows.
[[gnu::cold]] void make_dense(PyObject* object);
/// The handle inside a tensor object, for reading its elements.
inline const Tensor& value_of(PyObject* object) {
  if (!handle_of(object).defined()) make_dense(object);
  return handle_of(object);
}

/// Which argument is being read, for errors.
struct Argument {
  std::string_view function;
  /// The function's parameter names, with ", " between them. A tensor that may be None has a "?"
  /// before its name.
  std::string_view parameters;
  size_t position = 0;

  [[noreturn]] void reject(std::string_view wanted, PyObject* given) const;
  std::string_view name() const;
  bool is_optional() const;
};

/// A device's name, a tensor that is on it, or None for the default one.
struct DeviceChoice {
  Device* device;
  operator Device&() const { return *device; }  // NOLINT(google-explicit-constructor)
};

template <class T>
T load(PyObject* object, const Argument& argument);

template <>
inline Tensor load(PyObject* object, const Argument& argument) {
  if (is_tensor(object) && value_of(object).defined()) return handle_of(object);
  if (object != Py_None || !argument.is_optional()) argument.reject("a Tensor", object);
  return {};
}
// clang-format off
template <> Operand load(PyObject*, const Argument&);
template <> Tensors load(PyObject*, const Argument&);
template <> Scalar load(PyObject*, const Argument&);
template <> bool load(PyObject*, const Argument&);
template <> int64_t load(PyObject*, const Argument&);
template <> std::optional<int64_t> load(PyObject*, const Argument&);
template <> double load(PyObject*, const Argument&);
template <> std::string load(PyObject*, const Argument&);
template <> Dims load(PyObject*, const Argument&);
template <> DType load(PyObject*, const Argument&);
template <> std::optional<DType> load(PyObject*, const Argument&);
template <> DeviceChoice load(PyObject*, const Argument&);
template <> Sliding load(PyObject*, const Argument&);
template <> RandomStream load(PyObject*, const Argument&);
// clang-format on
template <>
inline PyObject* load(PyObject* object, const Argument& /*argument*/) {
  return object;
}

/// The position of `name` among `choices`, as the enumerator of that number.
template <class Enum>
Enum choose(std::string_view op, const std::string& name,
            std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, name);
  if (found == choices.end()) fail<ValueError>(op, "there is no mode '", name, "'");
  return static_cast<Enum>(found - choices.begin());
}

/// A tuple or list, in which None stands for an undefined tensor.
Tensors load_optional_tensors(PyObject* object, const Argument& argument);
/// A tensor or a literal. Undefined if `object` can be neither.
Tensor try_operand(PyObject* object);
SmallVector<Subscript, 4> load_subscripts(PyObject* key);
/// The items of a tuple or list, safe from changes to the list.
Object as_tuple(PyObject* object, const Argument& argument, std::string_view wanted);
inline std::span<PyObject*> items_of(PyObject* tuple) {
  return {PySequence_Fast_ITEMS(tuple), static_cast<size_t>(PyTuple_GET_SIZE(tuple))};
}

/// None for an undefined tensor, and a number for a literal.
Object to_python(Tensor tensor);
Object to_python(const Scalar& value);
Object to_python(DType dtype);
Object to_python(std::string_view text);
inline Object to_python(Object object) { return object; }
template <class T>
  requires std::is_arithmetic_v<T>
Object to_python(T value) {
  return to_python(Scalar(value));
}
template <class T>
Object to_python(const std::optional<T>& value) {
  return value ? to_python(*value) : Object::borrow(Py_None);
}
/// A tuple, for any list.
template <std::ranges::sized_range List>
  requires(!std::convertible_to<List, std::string_view>)
Object to_python(const List& items) {
  Object tuple(PyTuple_New(std::ssize(items)));
  Py_ssize_t i = 0;
  for (const auto& item : items) PyTuple_SET_ITEM(tuple.get(), i++, to_python(item).release());
  return tuple;
}

template <class... Items>
Object make_tuple(const Items&... items) {
  return to_python(std::array{to_python(items)...});
}
inline Object to_python(RandomStream stream) { return make_tuple(stream.seed, stream.index); }

}  // namespace sporeling::python
