#pragma once

#include <complex>
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/views/xstrided_view.hpp>

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/loan.h"

// Exchange with xtensor. With this header, an expression converts to a Tensor wherever one is
// wanted, and a Tensor to a container. Where memory is shared, each side sees the other's writes.
namespace sporeling {
namespace detail {

template <class T>
concept XExpression = xt::is_xexpression<std::remove_cvref_t<T>>::value;

template <class T>
constexpr DType dtype_of_element() {
  if constexpr (xtl::is_complex<T>::value) {
    return complex_type(kDTypeOf<typename T::value_type>);
  } else if constexpr (std::integral<T> && sizeof(T) == 8) {
    return std::is_signed_v<T> ? DType::Int64 : DType::UInt64;  // Also for `long long`.
  } else {
    return kDTypeOf<T>;
  }
}

/// A tensor over the memory of an array that has data and strides. It takes over an rvalue.
template <class Array>
Tensor borrowed(Array&& array) {
  using Stored = std::remove_reference_t<Array>;
  using Element = typename Stored::value_type;
  std::shared_ptr<std::remove_const_t<Stored>> owner;
  const Stored* source = std::addressof(array);
  if constexpr (!std::is_lvalue_reference_v<Array>) {
    owner = std::make_shared<std::remove_const_t<Stored>>(std::forward<Array>(array));
    source = owner.get();
  }
  return Tensor::borrow(const_cast<Element*>(source->data()) + source->data_offset(),
                        Shape(source->shape().begin(), source->shape().end()),
                        Dims(source->strides().begin(), source->strides().end()),
                        dtype_of_element<Element>(), owner);
}

}  // namespace detail

/// An xtensor view of a CPU tensor with elements of type `T`. It keeps the memory alive.
template <class T>
auto as_xtensor(const Tensor& x) {
  if (constexpr DType kWanted = detail::dtype_of_element<T>(); x.dtype() != kWanted) {
    fail<TypeError>("as_xtensor", "the tensor must have dtype ", kWanted, ", but got ", x.dtype());
  }
  if (!x.device().is_cpu()) {
    fail<ValueError>("as_xtensor", "the tensor must be on the CPU, but got ", x.device().name());
  }
  const auto loan = std::make_shared<detail::Loan>(x);
  const Tensor& lent = loan->tensor();
  const std::shared_ptr<T> exported(loan, lent.data<T>());

  std::vector<size_t> shape(x.shape().begin(), x.shape().end());
  std::vector<ptrdiff_t> strides;
  // xtensor broadcasts an axis of size 1 by its stride, which must be 0.
  for (int64_t i = 0; i < x.rank(); ++i) strides.push_back(x.size(i) == 1 ? 0 : lent.strides()[i]);
  // A view, since assigning to a bare adaptor would give it the layout of the value.
  const std::vector extent = {static_cast<size_t>(lent.extent())};
  return xt::strided_view(xt::adapt_smart_ptr(exported.get(), extent, exported), std::move(shape),
                          std::move(strides), 0, xt::layout_type::dynamic);
}

/// A CPU tensor over the memory of a container or a strided view. It takes over an rvalue. An
/// lvalue, like the container behind a view, must outlive the tensor and not be resized, and a
/// constant one must not be written through it. A lazy expression or a reversed view is evaluated.
template <detail::XExpression Array>
Tensor from_xtensor(Array&& array) {
  using Plain = std::remove_cvref_t<Array>;
  if constexpr (xt::has_data_interface<Plain>::value && xt::has_strides<Plain>::value) {
    if (std::ranges::none_of(array.strides(), [](ptrdiff_t stride) { return stride < 0; })) {
      return detail::borrowed(std::forward<Array>(array));
    }
  }
  return detail::borrowed(xt::xarray<typename Plain::value_type>(array));
}

template <detail::XExpression Array>
struct detail::Foreign<Array> {
  static constexpr bool kIsArray = true;
  static constexpr bool kOwnsMemory = std::derived_from<Array, xt::xcontainer_semantic<Array>>;

  template <class Given>
  static Tensor to_tensor(Given&& array) {
    return to_device(from_xtensor(std::forward<Given>(array)), default_device());
  }
  static Array from_tensor(const Tensor& x) {
    using Element = typename Array::value_type;
    if constexpr (requires { Array::rank; }) {
      if (Array::rank != SIZE_MAX && std::cmp_not_equal(Array::rank, x.rank())) {
        fail<ValueError>("xtensor", "the tensor must have ", Array::rank, " axes, but got shape ",
                         x.shape());
      }
    }
    const NoGrad unrecorded;
    const auto view =
        as_xtensor<Element>(cast(to_device(x, cpu_device()), dtype_of_element<Element>()));
    if constexpr (xt::detail::is_fixed<typename Array::shape_type>::value) {
      const typename Array::shape_type fixed;
      require_shape("xtensor", "tensor", x, Shape(fixed.begin(), fixed.end()));
    }
    return view;
  }
};

namespace detail {
template <class A, class B>
concept Mixed = (std::derived_from<std::remove_cvref_t<A>, Tensor> && XExpression<B>) ||
                (XExpression<A> && std::derived_from<std::remove_cvref_t<B>, Tensor>);
}  // namespace detail

// xtensor's own operators would take the Tensor for one element.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SPORELING_MIXED(op)                                            \
  template <class A, class B>                                          \
    requires detail::Mixed<A, B>                                       \
  Tensor operator op(A&& a, B&& b) {                                   \
    return Operand(std::forward<A>(a)) op Operand(std::forward<B>(b)); \
  }
// NOLINTEND(bugprone-macro-parentheses)
SPORELING_MIXED(+)
SPORELING_MIXED(-)
SPORELING_MIXED(*)
SPORELING_MIXED(/)
SPORELING_MIXED(<)
SPORELING_MIXED(<=)
SPORELING_MIXED(>)
SPORELING_MIXED(>=)
#undef SPORELING_MIXED

}  // namespace sporeling
