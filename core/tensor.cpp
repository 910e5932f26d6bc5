#include "sporeling/core/tensor.h"

#include "sporeling/core/arrangement.h"
#include "sporeling/core/mode.h"

namespace sporeling {
namespace {

using detail::Ref;
using detail::Storage;
using detail::TensorImpl;

Ref<TensorImpl> new_impl(Shape&& shape, DType dtype) {
  Ref<TensorImpl> impl(new TensorImpl);
  impl->numel = element_count("Tensor", shape);
  impl->shape = std::move(shape);
  impl->dtype = dtype;
  return impl;
}

void set_strides(TensorImpl& impl, Dims&& strides) {
  int64_t expected = 1;
  for (size_t i = strides.size(); impl.numel > 0 && i-- > 0;) {
    if (impl.shape[i] > 1 && strides[i] != expected) impl.contiguous = false;
    expected *= impl.shape[i];
  }
  impl.strides = std::move(strides);
}

}  // namespace

void TensorImpl::destroy(TensorImpl* impl) noexcept {
  if (impl->storage && impl->storage->arrangement) leave_arrangement(*impl);
  delete impl;
}

void Tensor::fail_undefined() {
  fail<ValueError>("Tensor", "a value is needed here, but got an undefined tensor");
}

Tensor Tensor::empty(Shape shape, DType dtype, Device& device) {
  Ref<TensorImpl> impl = new_impl(std::move(shape), dtype);
  impl->strides = contiguous_strides(impl->shape);
  impl->storage = Storage::allocate(device, impl->numel * item_size(dtype));
  return Tensor(std::move(impl));
}

Tensor Tensor::empty_in_order(Shape shape, const Dims& order, DType dtype, Device& device) {
  Tensor result = empty(std::move(shape), dtype, device);
  set_strides(*result.impl_, strides_in_order(result.shape(), order));
  detail::hide_layout(result);
  return result;
}

Tensor Tensor::from_host(const void* data, Shape shape, DType dtype, Device& device) {
  Tensor result = empty(std::move(shape), dtype, device);
  if (result.numel() > 0) device.upload(result.storage().data, 0, data, result.nbytes());
  return result;
}

Tensor Tensor::borrow(void* data, Shape shape, Dims strides, DType dtype,
                      std::shared_ptr<void> owner) {
  if (strides.size() != shape.size() ||
      std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; })) {
    fail<ValueError>("Tensor", "shared memory needs one stride per axis and none negative, but ",
                     "got shape ", shape, " and strides ", strides);
  }
  Tensor result(new_impl(std::move(shape), dtype));
  set_strides(*result.impl_, std::move(strides));
  if (!owner) owner = std::make_shared<char>();
  result.impl_->storage =
      Storage::borrow(data, result.extent() * item_size(dtype), std::move(owner));
  return result;
}

Tensor Tensor::over(Ref<Storage> storage, DType dtype) {
  Ref<TensorImpl> impl = new_impl({static_cast<int64_t>(storage->bytes) / item_size(dtype)}, dtype);
  impl->strides = {1};
  impl->storage = std::move(storage);
  return Tensor(std::move(impl));
}

Tensor Tensor::literal(Scalar value) {
  Ref<TensorImpl> impl(new TensorImpl);
  impl->dtype = value.dtype();
  impl->numel = 1;
  impl->literal = true;
  impl->storage = Storage::allocate(cpu_device(), item_size(value.dtype()));
  value.store(impl->storage->data, value.dtype());
  return Tensor(std::move(impl));
}

Tensor Tensor::alias(Shape shape, Dims strides, int64_t offset) const {
  Ref<TensorImpl> impl = new_impl(std::move(shape), dtype());
  set_strides(*impl, std::move(strides));
  impl->offset = impl->numel > 0 ? offset : 0;
  impl->storage = impl_->storage;
  return Tensor(std::move(impl));
}

Tensor Tensor::alias(Shape shape, Dims strides, int64_t offset, DType dtype) const {
  Tensor result = alias(std::move(shape), std::move(strides), offset);
  result.impl_->dtype = dtype;
  return result;
}

Tensor Tensor::alias() const {
  if (detail::is_interpreted()) return detail::interpreted_alias(*this);
  Tensor result = alias(shape(), strides(), offset());
  detail::share_arrangement(*this, result);
  return result;
}

int64_t Tensor::extent() const {
  if (is_contiguous()) return numel();
  int64_t last = 0;
  for (int64_t i = 0; i < rank(); ++i) last += (shape()[i] - 1) * strides()[i];
  return last + 1;
}

bool Tensor::is_dense() const {
  return is_contiguous() ||
         same_strides(shape(), strides(), strides_in_order(shape(), memory_order(strides())));
}

bool Tensor::repeats_elements() const {
  if (is_contiguous()) return false;
  const Dims order = memory_order(strides());
  int64_t reach = 0;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t axis = order[i];
    if (shape()[axis] > 1 && strides()[axis] <= reach) return true;
    reach += (shape()[axis] - 1) * strides()[axis];
  }
  return false;
}

bool Tensor::is_sole_owner() const {
  if (!impl().unique() || is_literal() || detail::is_twinned(storage())) return false;
  const bool with_base =
      impl_->base && impl_->base.unique() && &storage() == &*impl_->base->storage;
  const int32_t owners = with_base ? 2 : 1;
  return storage().references == owners && !storage().is_exposed() && is_dense();
}

bool Tensor::overlaps(const Tensor& other) const {
  if (device().kind() == DeviceKind::Split && &storage() != &other.storage()) return false;
  // Addresses, not storages: two storages may borrow the same array.
  return &device() == &other.device() && numel() > 0 && other.numel() > 0 &&
         data() < other.data() + other.extent() * item_size(other.dtype()) &&
         other.data() < data() + extent() * item_size(dtype());
}

}  // namespace sporeling
