#include "sporeling/devices/ascend/launch.h"

#include "sporeling/devices/ascend/card.h"

namespace sporeling::ascend {
namespace {

acl::Format format_of(size_t rank) {
  using enum acl::Format;
  return rank == 3 ? Ncl : rank == 4 ? Nchw : rank == 5 ? Ncdhw : Nd;
}

}  // namespace

Launch::~Launch() {
  for (const Descriptor& descriptor : descriptors_) descriptor.destroy(descriptor.handle);
}

template <auto& destroy, class T>
T* Launch::own(T* handle) {
  if (handle == nullptr) {
    fail<Error>(acl::current_op, "ACL could not describe an argument: ", acl::take_message());
  }
  descriptors_.push_back({handle, [](void* owned) { destroy(static_cast<T*>(owned)); }});
  return handle;
}

void Launch::enter(const Tensor& x) {
  if (!x.defined() || &x.device() == card_) return;
  if (card_ != nullptr || x.device().kind() != DeviceKind::Ascend) {
    fail<Error>(acl::current_op, "every operand must be on the card, but got one on ",
                x.device().name());
  }
  card_ = &Card::of(x);
  lock_ = card_->enter();
}

acl::DataType Launch::describe(DType dtype) {
  // In the order of DType.
  constexpr std::array<int, kRealDTypeCount> kCodes = {12, 2, 6, 3, 9, 4, 7, 8, 10, 1, 27, 0, 11};
  return static_cast<acl::DataType>(kCodes[index_of(dtype)]);
}

acl::Tensor* Launch::describe(const Tensor& x) {
  if (!x.defined()) return nullptr;
  const Shape shape = x.rank() > 0 ? x.shape() : Shape{1};
  // The stride of an axis of size 1 is arbitrary here, but may make ACL see a view.
  const Dims strides = x.is_contiguous() ? contiguous_strides(shape) : x.strides();
  const int64_t capacity = static_cast<int64_t>(x.storage().bytes) / item_size(x.dtype());
  return own<acl::destroy_tensor>(
      acl::create_tensor(shape.data(), shape.size(), describe(x.dtype()), strides.data(),
                         x.offset(), format_of(shape.size()), &capacity, 1, x.storage().data));
}

acl::TensorList* Launch::describe(Ins tensors) {
  SmallVector<const acl::Tensor*, 8> members;
  for (const Tensor& x : tensors) members.push_back(describe(x));
  acl::TensorList* list = acl::create_list(members.data(), members.size());
  // The list destroys its members.
  if (list != nullptr) descriptors_.resize(descriptors_.size() - members.size());
  return own<acl::destroy_list>(list);
}

acl::Scalar* Launch::describe(const Number& number) {
  uint64_t bits = 0;
  number.value.store(&bits, number.dtype);
  return own<acl::destroy_scalar>(acl::create_scalar(&bits, describe(number.dtype)));
}

acl::IntArray* Launch::describe(const Ints& values) {
  return own<acl::destroy_ints>(acl::create_ints(values.data(), values.size()));
}

acl::BoolArray* Launch::describe(const Flags& values) {
  return own<acl::destroy_flags>(acl::create_flags(values.data(), values.size()));
}

void Launch::queue(const Run& run, uint64_t workspace_bytes, acl::Executor* executor) {
  void* workspace = nullptr;
  try {
    if (workspace_bytes > 0) workspace = card_->allocate(workspace_bytes);
  } catch (const Error&) {
    // A launch that is bound to fail is the only documented way to free the executor.
    run(nullptr, workspace_bytes, executor, card_->stream());
    acl::take_message();
    throw;
  }
  const acl::Status status = run(workspace, workspace_bytes, executor, card_->stream());
  if (workspace != nullptr) card_->deallocate(workspace, workspace_bytes);
  acl::check(run, status);
}

}  // namespace sporeling::ascend
