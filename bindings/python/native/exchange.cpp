// Memory to and from NumPy, through the buffer protocol.

#include "bind.h"
#include "sporeling/ops/booleans.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/loan.h"
#include "sporeling/ops/view.h"
#include "sporeling/ops/visible.h"

namespace sporeling::python {
namespace {

/// What an exported buffer keeps alive.
struct Buffer {
  explicit Buffer(const Tensor& x) : memory(x), shape(x.shape().begin(), x.shape().end()) {
    for (const int64_t stride : contiguous_strides(x.shape())) {
      strides.push_back(stride * item_size(x.dtype()));
    }
  }

  detail::Loan memory;
  std::vector<Py_ssize_t> shape;
  std::vector<Py_ssize_t> strides;
};

Shape shape_of(const Py_buffer& buffer, DType dtype) {
  if (buffer.itemsize != item_size(dtype)) {
    fail<TypeError>("Tensor", "elements of ", buffer.itemsize, " bytes cannot be read as ", dtype);
  }
  return {buffer.shape, buffer.shape + buffer.ndim};
}

Tensor copy_array(PyObject* array, DType dtype, DeviceChoice device) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS) < 0) throw PendingError();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&buffer, PyBuffer_Release);
  Shape shape = shape_of(buffer, dtype);
  if (dtype != DType::Bool) return Tensor::from_host(buffer.buf, std::move(shape), dtype, device);
  const Tensor flags = Tensor::from_host(buffer.buf, std::move(shape), dtype, cpu_device());
  detail::make_booleans_plain(flags);
  return to_device(flags, device);
}

Tensor share_array(PyObject* array, DType dtype) {
  PyObject* view = Object(PyMemoryView_FromObject(array)).release();
  std::shared_ptr<PyObject> owner(view, release_anywhere);
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view);
  Shape shape = shape_of(buffer, dtype);
  Dims strides;
  for (int i = 0; i < buffer.ndim; ++i) strides.push_back(buffer.strides[i] / buffer.itemsize);
  return Tensor::borrow(buffer.buf, std::move(shape), std::move(strides), dtype, std::move(owner));
}

}  // namespace

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  // In the order of DType. Bfloat16 has no format of its own.
  static constexpr std::array<const char*, kDTypeCount> kFormats = {
      "?", "b", "h", "i", "l", "B", "H", "I", "L", "e", nullptr, "f", "d", "Zf", "Zd"};
  view->obj = nullptr;
  if (guarded<-1>([&] { return static_cast<int>(value_of(self).defined()); }) < 0) return -1;
  const Tensor& x = handle_of(self);
  if (!x.defined() || !x.device().is_cpu() || !detail::visible_layout(x).is_contiguous() ||
      kFormats[index_of(x.dtype())] == nullptr ||
      ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && x.rank() > 1)) {
    PyErr_SetString(
        PyExc_BufferError,
        "Only a contiguous CPU tensor that is not BFloat16 is a buffer. Use asnumpy().");
    return -1;
  }
  return guarded<-1>([&] {
    auto held = std::make_unique<Buffer>(x);
    const bool shaped = (flags & PyBUF_ND) != 0;
    *view = {.buf = held->memory.tensor().data(),
             .obj = Py_NewRef(self),
             .len = x.nbytes(),
             .itemsize = item_size(x.dtype()),
             .readonly = 0,
             .ndim = shaped ? static_cast<int>(x.rank()) : 1,
             .format = (flags & PyBUF_FORMAT) != 0
                           ? const_cast<char*>(kFormats[index_of(x.dtype())])
                           : nullptr,
             .shape = shaped ? held->shape.data() : nullptr,
             .strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? held->strides.data() : nullptr};
    view->internal = held.release();
    return 0;
  });
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) {
  delete static_cast<Buffer*>(view->internal);
}

void bind_exchange(PyObject* module) {
  def<copy_array>(module, "copy_array", "array, dtype, device");
  def<share_array>(module, "share_array", "array, dtype");
  // NumPy reads bfloat16 as uint16 and relabels it.
  def<[](const Tensor& x) {
    return detail::reinterpreted(x, x.dtype() == DType::BFloat16 ? DType::UInt16 : x.dtype());
  }>(module, "buffer_alias", "x");
  // A vector of all the memory behind `x`: of its elements, or of bytes.
  def<[](const Tensor& x, bool as_bytes) {
    detail::host_read(x, true);
    const detail::Uninterpreted announced;
    detail::settle(detail::in_visible_layout(x));
    return Tensor::over(x.impl()->storage, as_bytes ? DType::UInt8 : x.dtype());
  }>(module, "storage_alias", "x, as_bytes");
}

}  // namespace sporeling::python
