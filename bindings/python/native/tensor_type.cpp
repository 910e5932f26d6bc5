// The native base of `sporeling.Tensor`: storage for the handle, operators and subscripts.

#include "bind.h"
// After Python.h, which it needs.
#include <structmember.h>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/visible.h"
#include "sporeling/programs/watch.h"

namespace sporeling::python {
namespace {

PyTypeObject* shape_type = nullptr;
/// Owned, or null. It gives what `shape` is to return, so that an export learns how sizes are used.
PyObject* shape_watcher = nullptr;

TensorObject& fields_of(PyObject* self) { return *reinterpret_cast<TensorObject*>(self); }

const Tensor& tensor_of(PyObject* self) {
  if (!value_of(self).defined()) Argument{"Tensor", "self"}.reject("initialised", self);
  return handle_of(self);
}

int clear(PyObject* self) {
  Py_CLEAR(fields_of(self).attributes);
  return 0;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(fields_of(self).attributes);
  Py_VISIT(Py_TYPE(self));
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  if (fields_of(self).weak_references != nullptr) PyObject_ClearWeakRefs(self);
  clear(self);
  std::destroy_at(&handle_of(self));
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

int set_attribute(PyObject* self, PyObject* name, PyObject* value) {
  if (PyObject_GC_IsTracked(self) == 0) PyObject_GC_Track(self);
  return PyObject_GenericSetAttr(self, name, value);
}

template <auto function>
PyObject* unary(PyObject* self) {
  return guarded([&] { return to_python(function(Tensor(tensor_of(self)))).release(); });
}

template <auto read>
PyObject* getter(PyObject* self, void* /*closure*/) {
  return guarded([&] { return to_python(read(tensor_of(self))).release(); });
}

template <class Function>
PyObject* combine(PyObject* left, PyObject* right, const Function& function) {
  return guarded([&] {
    const std::array<Tensor, 2> operands = {try_operand(left), try_operand(right)};
    if (!operands[0].defined() || !operands[1].defined()) return Py_NewRef(Py_NotImplemented);
    return to_python(function(operands)).release();
  });
}

PyObject* apply_binary(const op::Elementwise& op, PyObject* left, PyObject* right) {
  return combine(left, right, [&](TensorSpan operands) { return op.run(operands); });
}

template <const op::Elementwise& op>
PyObject* binary(PyObject* left, PyObject* right) {
  return apply_binary(op, left, right);
}

PyObject* power(PyObject* left, PyObject* right, PyObject* modulus) {
  if (modulus != Py_None) return Py_NewRef(Py_NotImplemented);
  return combine(left, right, [](TensorSpan x) { return pow(x[0], x[1]); });
}

PyObject* multiply_matrices(PyObject* left, PyObject* right) {
  return combine(left, right, [](TensorSpan x) { return matmul(x[0], x[1]); });
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  // In the order of Py_LT to Py_GE.
  static constexpr std::array kRelations = {&op::kLess,     &op::kLessEqual, &op::kEqual,
                                            &op::kNotEqual, &op::kGreater,   &op::kGreaterEqual};
  const bool is_sequence = PyList_Check(other) || PyTuple_Check(other);
  if (is_sequence && (relation == Py_EQ || relation == Py_NE)) return Py_NewRef(Py_NotImplemented);
  return apply_binary(*kRelations[relation], self, other);
}

Tensor invert(const Tensor& x) {
  return x.dtype() == DType::Bool ? logical_not(x) : bitwise_xor(x, -1);
}

int truth(PyObject* self) {
  return guarded<-1>([&] {
    const Tensor& x = tensor_of(self);
    if (x.numel() != 1) {
      fail<ValueError>("bool", "only a tensor of one element has a truth value, but got shape ",
                       x.shape(), ". Use any() or all()");
    }
    const Scalar value = item(detail::is_interpreted() ? cast(x, DType::Bool) : x);
    return static_cast<int>(value.real().as<bool>() || value.imag() != 0);
  });
}

Object as_int(const Tensor& x) { return Object(PyNumber_Long(to_python(item(x)).get())); }

double as_float(const Tensor& x) { return item(x).as<double>(); }

Object as_index(const Tensor& x) {
  if (is_floating(x.dtype()) || x.numel() != 1) {
    fail<TypeError>("index", "only one integer can stand for an int, but got ", x.dtype(),
                    " of shape ", x.shape());
  }
  return as_int(x);
}

Py_ssize_t length(PyObject* self) {
  return guarded<-1>([&]() -> Py_ssize_t {
    if (tensor_of(self).rank() == 0) fail<TypeError>("len", "a 0-d tensor has no length");
    return tensor_of(self).size(0);
  });
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    const auto subscripts = load_subscripts(key);
    const Tensor x = tensor_of(self);
    const auto* row = subscripts.size() == 1 ? std::get_if<int64_t>(subscripts.data()) : nullptr;
    return to_python(row != nullptr && x.rank() > 0 ? select(x, 0, *row) : index(x, subscripts))
        .release();
  });
}

PyObject* get_row(PyObject* self, Py_ssize_t row) {
  return guarded([&] { return to_python(select(tensor_of(self), 0, row)).release(); });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return guarded<-1>([&] {
    if (value == nullptr) fail<TypeError>("Index", "elements of a tensor cannot be deleted");
    const auto subscripts = load_subscripts(key);
    const Operand source = load<Operand>(value, {"Index", "value"});
    // A broadcast was an independent value in MindSpore 1.x, so it becomes one when written to.
    if (tensor_of(self).repeats_elements()) handle_of(self) = contiguous(tensor_of(self));
    const Tensor target = tensor_of(self);
    detail::spare_source(target);
    index_put(target, subscripts, to_device(source, target.device()));
    return 0;
  });
}

Object shape_of(const Tensor& x) {
  Object shape(shape_type->tp_alloc(shape_type, x.rank()));
#if PY_VERSION_HEX >= 0x030E0000
  // A tuple caches its hash, and the zero that `tp_alloc` leaves would be taken for it.
  reinterpret_cast<PyTupleObject*>(shape.get())->ob_hash = -1;
#endif
  for (int64_t i = 0; i < x.rank(); ++i) {
    PyTuple_SET_ITEM(shape.get(), i, Object(PyLong_FromLongLong(x.size(i))).release());
  }
  if (shape_watcher != nullptr && detail::is_interpreted())
    return call(shape_watcher, {shape.get()});
  return shape;
}

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

void install(PyObject* tensor_class, PyObject* shape_class, PyObject* dtypes, PyObject* as_dtype,
             PyObject* as_operand, PyObject* as_subscript) {
  package.tensor_class = reinterpret_cast<PyTypeObject*>(Py_NewRef(tensor_class));
  // The class adds no field, so it need not pay for the general destructor of Python classes.
  package.tensor_class->tp_dealloc = destroy;
  shape_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(shape_class));
  for (size_t i = 0; i < kDTypeCount; ++i) {
    package.dtypes[i] = Object(PySequence_GetItem(dtypes, static_cast<Py_ssize_t>(i))).release();
  }
  package.as_dtype = Py_NewRef(as_dtype);
  package.as_operand = Py_NewRef(as_operand);
  package.as_subscript = Py_NewRef(as_subscript);
}

}  // namespace

void bind_tensor_type(PyObject* module) {
  using In = const Tensor&;
  static auto members = std::to_array<PyMemberDef>({
      {"__dictoffset__", T_PYSSIZET, offsetof(TensorObject, attributes), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY},
      {},
  });
  static auto properties = std::to_array<PyGetSetDef>({
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
      {"shape", getter<shape_of>, nullptr, "The size of each axis."},
      {"dtype", getter<[](In x) { return x.dtype(); }>, nullptr, "The type of the elements."},
      {"ndim", getter<[](In x) { return x.rank(); }>, nullptr, "The number of axes."},
      {"size", getter<[](In x) { return x.numel(); }>, nullptr, "The number of elements."},
      {"device", getter<[](In x) { return x.device().name(); }>, nullptr,
       "Where the elements are: 'CPU', or a name such as 'Ascend:0'."},
      {"_strides", getter<[](In x) { return x.strides(); }>},
      {"_offset", getter<[](In x) { return x.offset(); }>},
      {"_contiguous", getter<[](In x) { return x.is_contiguous(); }>},
      {"_version", getter<[](In x) { return x.storage().version.load(); }>},
      {"_exposed", getter<[](In x) { return x.storage().is_exposed(); }>},
      {"_birth", getter<[](In x) { return x.storage().birth; }>},
      {"_address", getter<[](In x) { return reinterpret_cast<uintptr_t>(x.data()); }>},
      {},
  });
  static auto slots = std::to_array<PyType_Slot>({
      slot(Py_tp_new, PyType_GenericNew),
      slot(Py_tp_dealloc, destroy),
      slot(Py_tp_traverse, traverse),
      slot(Py_tp_clear, clear),
      slot(Py_tp_setattro, set_attribute),
      slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
      slot(Py_tp_richcompare, compare),
      slot(Py_tp_members, members.data()),
      slot(Py_tp_getset, properties.data()),
      slot(Py_nb_add, binary<op::kAdd>),
      slot(Py_nb_subtract, binary<op::kSub>),
      slot(Py_nb_multiply, binary<op::kMul>),
      slot(Py_nb_true_divide, binary<op::kDiv>),
      slot(Py_nb_floor_divide, binary<op::kFloorDiv>),
      slot(Py_nb_remainder, binary<op::kFloorMod>),
      slot(Py_nb_and, binary<op::kBitwiseAnd>),
      slot(Py_nb_or, binary<op::kBitwiseOr>),
      slot(Py_nb_xor, binary<op::kBitwiseXor>),
      slot(Py_nb_lshift, binary<op::kShiftLeft>),
      slot(Py_nb_rshift, binary<op::kShiftRight>),
      slot(Py_nb_power, power),
      slot(Py_nb_matrix_multiply, multiply_matrices),
      slot(Py_nb_negative, unary<neg>),
      slot(Py_nb_positive, unary<clone>),
      slot(Py_nb_absolute, unary<[](In x) { return abs(x); }>),
      slot(Py_nb_invert, unary<invert>),
      slot(Py_nb_bool, truth),
      slot(Py_nb_int, unary<as_int>),
      slot(Py_nb_float, unary<as_float>),
      slot(Py_nb_index, unary<as_index>),
      slot(Py_sq_length, length),
      slot(Py_sq_item, get_row),
      slot(Py_mp_length, length),
      slot(Py_mp_subscript, get_item),
      slot(Py_mp_ass_subscript, set_item),
      slot(Py_bf_getbuffer, get_buffer),
      slot(Py_bf_releasebuffer, release_buffer),
      {},
  });
  static PyType_Spec spec = {"sporeling._core.TensorBase", sizeof(TensorObject), 0,
                             Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  Object type(PyType_FromSpec(&spec));
  PyModule_AddObjectRef(module, "TensorBase", type.get());
  package.tensor_base = reinterpret_cast<PyTypeObject*>(type.release());

  def<[](PyObject* watcher) { Py_XSETREF(shape_watcher, Py_NewRef(watcher)); }>(
      module, "watch_shapes", "watcher");
  def<install>(module, "install", "tensor, shape, dtypes, as_dtype, as_operand, as_subscript");
  def<[](PyObject* target, Tensor value) {
    if (!is_tensor(target)) Argument{"rebind", "target"}.reject("a Tensor", target);
    const Tensor old = std::exchange(handle_of(target), std::move(value));
    if (old.defined()) note_replacement(old);
  }>(module, "rebind", "target, ?value");
}

}  // namespace sporeling::python
