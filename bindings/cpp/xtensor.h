#pragma once

#include <xtensor/containers/xadapt.hpp>
#include <xtensor/views/xstrided_view.hpp>

#include "sporeling/ops/loan.h"

// Exchange with xtensor, without copies. A write on either side is seen on the other.
namespace sporeling {

/// An xtensor view of a CPU tensor with elements of type `T`. It keeps the memory alive.
template <class T>
auto as_xtensor(const Tensor& x) {
  if (x.dtype() != kDTypeOf<T>) {
    fail<TypeError>("as_xtensor", "the tensor must have dtype ", kDTypeOf<T>, ", but got ",
                    x.dtype());
  }
  if (!x.device().is_cpu()) {
    fail<ValueError>("as_xtensor", "the tensor must be on the CPU, but got ", x.device().name());
  }
  const std::shared_ptr<T> exported(std::make_shared<detail::Loan>(x), x.data<T>());

  std::vector<size_t> shape(x.shape().begin(), x.shape().end());
  std::vector<ptrdiff_t> strides;
  // xtensor broadcasts an axis of size 1 by its stride, which must be 0.
  for (int64_t i = 0; i < x.rank(); ++i) strides.push_back(x.size(i) == 1 ? 0 : x.strides()[i]);
  // A view, since assigning to a bare adaptor would give it the layout of the value.
  const std::vector extent = {static_cast<size_t>(x.extent())};
  return xt::strided_view(xt::adapt_smart_ptr(x.data<T>(), extent, exported), std::move(shape),
                          std::move(strides), 0, xt::layout_type::dynamic);
}

/// A tensor over the memory of an xtensor container or strided view. It takes over an rvalue. An
/// lvalue, like the container behind a view, must outlive the tensor and not be resized.
template <class Array>
Tensor from_xtensor(Array&& array) {
  using Stored = std::remove_reference_t<Array>;
  static_assert(!std::is_const_v<Stored>, "A tensor can write to its memory. Pass a copy.");
  std::shared_ptr<Stored> owner;
  if constexpr (std::is_lvalue_reference_v<Array>) {
    owner.reset(&array, [](Stored* /*borrowed*/) {});
  } else {
    owner = std::make_shared<Stored>(std::forward<Array>(array));
  }
  return Tensor::borrow(owner->data() + owner->data_offset(),
                        Shape(owner->shape().begin(), owner->shape().end()),
                        Dims(owner->strides().begin(), owner->strides().end()),
                        kDTypeOf<typename Stored::value_type>, owner);
}

}  // namespace sporeling
