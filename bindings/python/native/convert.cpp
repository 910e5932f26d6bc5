#include "convert.h"

#include <cmath>

#include "sporeling/ops/copy.h"

namespace sporeling::python {
namespace {

std::string_view entry_of(const Argument& argument) {
  std::string_view rest = argument.parameters;
  for (size_t i = 0; i < argument.position; ++i) rest.remove_prefix(rest.find(", ") + 2);
  return rest.substr(0, rest.find(','));
}

std::optional<Scalar> builtin_number(PyObject* object) {
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (!PyLong_Check(object)) {
    if (!PyComplex_Check(object)) return std::nullopt;
    return Scalar::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  }
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return value;
  const uint64_t large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  const double real = PyLong_AsDouble(object);
  if (PyErr_Occurred() != nullptr) throw PendingError();
  return real;
}

/// A bound of a slice, which may be as large as it likes.
int64_t slice_bound(PyObject* object) {
  const int64_t value = PyNumber_AsSsize_t(object, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw PendingError();
  return value;
}

/// Built in its place: reading back a Slice whose flags were just written stalls the processor.
void load_subscript(PyObject* object, Subscript& subscript) {
  if (PyLong_CheckExact(object)) {
    subscript = slice_bound(object);
  } else if (PySlice_Check(object)) {
    const auto* given = reinterpret_cast<PySliceObject*>(object);
    Slice& slice = subscript.emplace<Slice>();
    if (given->start != Py_None) slice.start = slice_bound(given->start);
    if (given->stop != Py_None) slice.stop = slice_bound(given->stop);
    if (given->step != Py_None) slice.step = slice_bound(given->step);
  } else if (object == Py_None || object == Py_Ellipsis) {
    subscript = object == Py_None ? Subscript(NewAxis()) : Ellipsis();
  } else if (is_tensor(object)) {
    subscript = load<Tensor>(object, {"Index", "index"});
  } else {
    load_subscript(call(package.as_subscript, {object}).get(), subscript);
  }
}

}  // namespace

constinit Package package;

void make_dense(PyObject* object) {
  if (PyObject_HasAttrString(object, "_make_dense") == 0) return;
  const Object nothing(PyObject_CallMethod(object, "_make_dense", nullptr));
}

std::string_view Argument::name() const { return entry_of(*this).substr(is_optional() ? 1 : 0); }

bool Argument::is_optional() const { return entry_of(*this).starts_with('?'); }

void Argument::reject(std::string_view wanted, PyObject* given) const {
  const bool blank = is_tensor(given) && !handle_of(given).defined();
  fail<TypeError>(function, "'", name(), "' must be ", wanted, ", but got ",
                  blank ? "a Tensor without data" : Py_TYPE(given)->tp_name);
}

Object as_tuple(PyObject* object, const Argument& argument, std::string_view wanted) {
  if (!PyTuple_Check(object) && !PyList_Check(object)) argument.reject(wanted, object);
  return PyTuple_Check(object) ? Object::borrow(object) : Object(PyList_AsTuple(object));
}

Tensor try_operand(PyObject* object) {
  if (is_tensor(object)) return value_of(object);
  if (const std::optional<Scalar> number = builtin_number(object)) return Tensor::literal(*number);
  const Object converted = call(package.as_operand, {object});
  return converted.get() == Py_None ? Tensor() : try_operand(converted.get());
}

template <>
Operand load(PyObject* object, const Argument& argument) {
  Tensor operand = try_operand(object);
  if (!operand.defined()) argument.reject("a Tensor or a number", object);
  return operand;
}

template <>
Tensors load(PyObject* object, const Argument& argument) {
  const Object tuple = as_tuple(object, argument, "a tuple or list of Tensors");
  Tensors tensors;
  for (PyObject* item : items_of(tuple.get())) tensors.push_back(load<Tensor>(item, argument));
  return tensors;
}

Tensors load_optional_tensors(PyObject* object, const Argument& argument) {
  const Object tuple = as_tuple(object, argument, "a tuple of Tensors");
  Tensors tensors;
  for (PyObject* item : items_of(tuple.get())) {
    tensors.push_back(item == Py_None ? Tensor() : load<Tensor>(item, argument));
  }
  return tensors;
}

template <>
Scalar load(PyObject* object, const Argument& argument) {
  if (const std::optional<Scalar> number = builtin_number(object)) return *number;
  const Tensor operand = try_operand(object);
  if (!operand.defined() || operand.numel() != 1) argument.reject("a number", object);
  return item(operand);
}

template <>
bool load(PyObject* object, const Argument& argument) {
  if (PyBool_Check(object)) return object == Py_True;
  const Tensor operand = try_operand(object);
  // Unlike other flags this takes no number, as that is a second axis left out of its tuple.
  const bool is_strict = argument.name() == "keep_dims";
  const DType last = is_strict ? DType::Bool : DType::UInt64;
  if (!operand.defined() || !operand.is_literal() || operand.dtype() > last) {
    argument.reject(is_strict ? "a bool (several axes go in one tuple)" : "a bool", object);
  }
  return operand.literal_value().as<bool>();
}

template <>
int64_t load(PyObject* object, const Argument& argument) {
  if (PyBool_Check(object) || PyIndex_Check(object) == 0) argument.reject("an int", object);
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow != 0) {
    fail<ValueError>(argument.function, "'", argument.name(), "' must fit in 64 bits");
  }
  if (value == -1 && PyErr_Occurred() != nullptr) throw PendingError();
  return value;
}

template <>
std::optional<int64_t> load(PyObject* object, const Argument& argument) {
  return object == Py_None ? std::nullopt : std::optional(load<int64_t>(object, argument));
}

template <>
double load(PyObject* object, const Argument& argument) {
  const Scalar number = load<Scalar>(object, argument);
  if (is_complex(number.dtype())) argument.reject("a real number", object);
  return number.as<double>();
}

template <>
std::string load(PyObject* object, const Argument& argument) {
  if (!PyUnicode_Check(object)) argument.reject("a str", object);
  const char* text = PyUnicode_AsUTF8(object);
  if (text == nullptr) throw PendingError();
  return text;
}

/// In a graph of MindSpore 1.x, `32 / 16` was an int, and programs compute sizes that way.
static int64_t whole_size(PyObject* number, const Argument& argument) {
  const double size = PyFloat_AS_DOUBLE(number);
  const bool is_size = argument.name() == "shape" || argument.name() == "counts";
  if (!is_size || size != std::trunc(size) || std::abs(size) > 0x1p53) {
    argument.reject("an int", number);
  }
  return static_cast<int64_t>(size);
}

template <>
Dims load(PyObject* object, const Argument& argument) {
  constexpr std::string_view kWanted = "an int or a sequence of ints";
  if (object == Py_None) return {};
  if (PyLong_Check(object)) return {load<int64_t>(object, argument)};
  if (!PyTuple_Check(object) && !PyList_Check(object)) {
    if (PyRange_Check(object)) return load<Dims>(Object(PySequence_Tuple(object)).get(), argument);
    // Tensors, arrays and NumPy's scalars.
    if (PyObject_HasAttrString(object, "tolist") == 0) argument.reject(kWanted, object);
    return load<Dims>(Object(PyObject_CallMethod(object, "tolist", nullptr)).get(), argument);
  }
  const Object tuple = as_tuple(object, argument, kWanted);
  Dims dims;
  for (PyObject* item : items_of(tuple.get())) {
    dims.push_back(PyFloat_CheckExact(item) ? whole_size(item, argument)
                                            : load<int64_t>(item, argument));
  }
  return dims;
}

template <>
DType load(PyObject* object, const Argument& argument) {
  const auto* found = std::ranges::find(package.dtypes, object);
  if (found == package.dtypes.end()) {
    found = std::ranges::find(package.dtypes, call(package.as_dtype, {object}).get());
  }
  if (found == package.dtypes.end()) argument.reject("a dtype of booleans or numbers", object);
  return static_cast<DType>(found - package.dtypes.begin());
}

template <>
std::optional<DType> load(PyObject* object, const Argument& argument) {
  return object == Py_None ? std::nullopt : std::optional(load<DType>(object, argument));
}

template <>
DeviceChoice load(PyObject* object, const Argument& argument) {
  if (object == Py_None) return {&default_device()};
  if (is_tensor(object)) return {&load<Tensor>(object, argument).device()};
  return {&find_device(load<std::string>(object, argument))};
}

template <>
Sliding load(PyObject* object, const Argument& argument) {
  constexpr std::string_view kWanted = "(stride, padding, dilation)";
  const Object tuple = as_tuple(object, argument, kWanted);
  const std::span<PyObject*> items = items_of(tuple.get());
  if (items.size() != 3) argument.reject(kWanted, object);
  Sliding sliding{.stride = load<Dims>(items[0], {argument.function, "stride"}),
                  .dilation = load<Dims>(items[2], {argument.function, "dilation"})};
  sliding.same =
      PyUnicode_Check(items[1]) && PyUnicode_CompareWithASCIIString(items[1], "same") == 0;
  if (!sliding.same) sliding.padding = load<Dims>(items[1], {argument.function, "padding"});
  return sliding;
}

template <>
RandomStream load(PyObject* object, const Argument& argument) {
  if (object == Py_None) return default_generator().next();
  const Object tuple = as_tuple(object, argument, "(seed, index)");
  const std::span<PyObject*> items = items_of(tuple.get());
  if (items.size() != 2) argument.reject("(seed, index)", object);
  return {load<Scalar>(items[0], argument).as<uint64_t>(),
          load<Scalar>(items[1], argument).as<uint64_t>()};
}

SmallVector<Subscript, 4> load_subscripts(PyObject* key) {
  if (PyList_Check(key)) [[unlikely]] {
    // Unlike in NumPy, a list that holds more than numbers has a subscript for each axis.
    const Object items(PyList_AsTuple(key));
    const auto is_subscript = [](PyObject* item) {
      return PyList_Check(item) || PyTuple_Check(item) || PySlice_Check(item) || is_tensor(item) ||
             item == Py_None || item == Py_Ellipsis;
    };
    if (std::ranges::any_of(items_of(items.get()), is_subscript))
      return load_subscripts(items.get());
  }
  const auto items = PyTuple_Check(key) ? items_of(key) : std::span(&key, 1);
  SmallVector<Subscript, 4> subscripts(items.size());
  for (size_t i = 0; i < items.size(); ++i) load_subscript(items[i], subscripts[i]);
  return subscripts;
}

Object to_python(Tensor tensor) {
  if (!tensor.defined()) return Object::borrow(Py_None);
  if (tensor.is_literal()) return to_python(tensor.literal_value());
  // Left untracked by the collector until it gets an attribute, as it can be in no cycle before.
  auto* object = PyObject_GC_New(TensorObject, package.tensor_class);
  if (object == nullptr) throw PendingError();
  std::construct_at(&object->tensor, std::move(tensor));
  object->attributes = nullptr;
  object->weak_references = nullptr;
  return Object(&object->base);
}

Object to_python(const Scalar& value) {
  switch (value.dtype()) {
    case DType::Bool:
      return Object::borrow(value.as<bool>() ? Py_True : Py_False);
    case DType::Int64:
      return Object(PyLong_FromLongLong(value.as<int64_t>()));
    case DType::UInt64:
      return Object(PyLong_FromUnsignedLongLong(value.as<uint64_t>()));
    case DType::Complex128:
      return Object(PyComplex_FromDoubles(value.real().as<double>(), value.imag()));
    default:
      return Object(PyFloat_FromDouble(value.as<double>()));
  }
}

Object to_python(DType dtype) { return Object::borrow(package.dtypes[index_of(dtype)]); }

Object to_python(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  return Object(PyUnicode_FromStringAndSize(text.data(), std::ssize(text)));
}

}  // namespace sporeling::python
