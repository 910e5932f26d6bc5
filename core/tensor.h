#pragma once

#include <span>

#include "sporeling/core/dtype.h"
#include "sporeling/core/error.h"
#include "sporeling/core/scalar.h"
#include "sporeling/core/shape.h"
#include "sporeling/core/storage.h"

namespace sporeling {
namespace detail {

/// Which variable of which tape a tensor stands for. Only autograd reads or writes it.
struct TapeMark {
  uint64_t tape = 0;
  int32_t variable = -1;
  /// For a view: the variable that its base stood for when the view was marked.
  int32_t base_variable = -1;
};

struct TensorImpl {
  static void destroy(TensorImpl* impl) noexcept;

  std::atomic<int32_t> references = 1;
  /// How many tapes, on any thread, differentiate with respect to this very tensor.
  std::atomic<int32_t> watchers = 0;
  DType dtype = DType::Float32;
  bool contiguous = true;
  bool literal = false;
  /// Whether it gets memory of its own before a write by subscript.
  bool spares_source = false;
  /// How often a Python object has dropped it for another, which a trace that holds it must learn.
  uint16_t replacements = 0;
  int64_t numel = 0;
  int64_t offset = 0;
  Ref<Storage> storage;
  /// The tensor whose history changes when this view is written to.
  Ref<TensorImpl> base;
  TapeMark mark;
  /// Its place in the list of its storage's `Arrangement`, if it is on that.
  TensorImpl** link_to_arranged = nullptr;
  TensorImpl* next_arranged = nullptr;
  Shape shape;
  Dims strides;
};

/// For another library's arrays, a specialization has `to_tensor` and perhaps `from_tensor`.
template <class Array>
struct Foreign {};

template <class T>
concept ForeignArray = requires { Foreign<std::remove_cvref_t<T>>::kIsArray; };
template <class T>
concept ForeignContainer = Foreign<T>::kOwnsMemory;

}  // namespace detail

class Selection;
struct Subscripts;

/// A strided view of a Storage. Copies of a Tensor are handles to the same tensor.
///
/// Strides and the offset count elements and are never negative. A default-constructed Tensor is
/// undefined, and stands for an absent argument or gradient. Any other use throws ValueError.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(detail::Ref<detail::TensorImpl> impl) : impl_(std::move(impl)) {}
  // NOLINTBEGIN(google-explicit-constructor, bugprone-forwarding-reference-overload)
  template <detail::ForeignArray Array>
  Tensor(Array&& array)
      : Tensor(detail::Foreign<std::remove_cvref_t<Array>>::to_tensor(std::forward<Array>(array))) {
  }
  template <detail::ForeignContainer Array>
  operator Array() const {
    return detail::Foreign<Array>::from_tensor(*this);
  }
  // NOLINTEND(google-explicit-constructor, bugprone-forwarding-reference-overload)

  /// Uninitialised and row-major.
  static Tensor empty(Shape shape, DType dtype, Device& device = default_device());
  /// Uninitialised, with the axes nested in memory as in `order`, outermost first.
  static Tensor empty_in_order(Shape shape, const Dims& order, DType dtype, Device& device);
  /// Copies row-major elements from host memory.
  static Tensor from_host(const void* data, Shape shape, DType dtype,
                          Device& device = default_device());
  /// Shares host memory that stays valid while `owner` lives.
  static Tensor borrow(void* data, Shape shape, Dims strides, DType dtype,
                       std::shared_ptr<void> owner);
  /// All of a storage, as a vector.
  static Tensor over(detail::Ref<detail::Storage> storage, DType dtype);
  /// A number written in an expression. It has no say in an op's device, and none in its dtype
  /// unless it is of a higher class (bool, integer, float, complex).
  static Tensor literal(Scalar value);

  bool defined() const { return static_cast<bool>(impl_); }
  const Shape& shape() const { return impl()->shape; }
  /// The size along `axis`, which may count from the end and is not checked.
  int64_t size(int64_t axis) const { return impl()->shape[axis < 0 ? axis + rank() : axis]; }
  int64_t rank() const { return std::ssize(impl()->shape); }
  int64_t numel() const { return impl()->numel; }
  int64_t nbytes() const { return numel() * item_size(dtype()); }
  DType dtype() const { return impl()->dtype; }
  Device& device() const { return *impl()->storage->device; }
  const Dims& strides() const { return impl()->strides; }
  int64_t offset() const { return impl()->offset; }
  /// How many elements of storage lie between the first and the last one, inclusive.
  int64_t extent() const;

  bool is_contiguous() const { return impl()->contiguous; }
  /// Whether the elements fill their extent exactly once, in some order of the axes.
  bool is_dense() const;
  /// Whether several elements may share an address, as after a broadcast.
  bool repeats_elements() const;
  bool is_literal() const { return impl()->literal; }
  Scalar literal_value() const { return Scalar::load(data(), dtype()); }
  /// Whether nothing else can see this memory, so that overwriting it is safe.
  bool is_sole_owner() const;
  bool is_same(const Tensor& other) const { return impl_.get() == other.impl_.get(); }
  /// Whether the extents of the two tensors share memory.
  bool overlaps(const Tensor& other) const;

  /// The address of the first element, which the host may read only on the CPU.
  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(storage().data) +
                                offset() * item_size(dtype()));
  }

  /// Another layout over the same storage, unknown to any tape. `offset` counts from its start.
  Tensor alias(Shape shape, Dims strides, int64_t offset) const;
  /// The same, with the bytes read as `dtype` and the layout counted in its elements.
  Tensor alias(Shape shape, Dims strides, int64_t offset, DType dtype) const;
  /// The same layout. Unlike those above, this one is a call that interpreters see.
  Tensor alias() const;

  /// The `base` of views of this tensor. One that may part from its source is their base itself.
  const detail::Ref<detail::TensorImpl>& root() const {
    return impl()->base && !impl_->spares_source ? impl_->base : impl_;
  }

  /// Indexing is an op, so bindings/cpp/tensor.h has these types and the definition.
  Selection operator[](const Subscripts& subscripts) const;

  detail::Storage& storage() const { return *impl()->storage; }
  const detail::Ref<detail::TensorImpl>& impl() const {
    if (!impl_) [[unlikely]] {
      fail_undefined();
    }
    return impl_;
  }

 private:
  [[noreturn, gnu::cold]] static void fail_undefined();

  detail::Ref<detail::TensorImpl> impl_;
};

using Tensors = SmallVector<Tensor, 4>;
using TensorSpan = std::span<const Tensor>;

}  // namespace sporeling
