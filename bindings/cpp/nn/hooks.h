#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "sporeling/core/tensor.h"

namespace sporeling {
namespace nn {

class Cell;

// A hook sees the defined tensors among a call's arguments or results, in order. It finds them in
// pairs, tuples, optionals, lists, and structs whose `tensors()` returns a `std::tie` of members.
// It may replace them, but their number stays.
using ForwardPreHook = std::function<void(const Cell& cell, std::span<Tensor> inputs)>;
using ForwardHook =
    std::function<void(const Cell& cell, TensorSpan inputs, std::span<Tensor> outputs)>;

}  // namespace nn

namespace detail {

struct Hooks {
  int64_t added = 0;
  std::map<int64_t, nn::ForwardPreHook> before;
  std::map<int64_t, nn::ForwardHook> after;
};

template <class T>
constexpr bool holds_tensors() {
  if constexpr (std::derived_from<T, Tensor> || requires(T value) { value.tensors(); }) {
    return true;
  } else if constexpr (
      requires(T value) {
        { *value.begin() } -> std::same_as<typename T::value_type&>;
      } || requires(T value) { value.has_value(), value.value(); }) {
    // A span has no elements of its own to replace.
    return !std::ranges::borrowed_range<T> && holds_tensors<typename T::value_type>();
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return []<size_t... I>(std::index_sequence<I...>) {
      return (holds_tensors<std::decay_t<std::tuple_element_t<I, T>>>() || ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    return false;
  }
}

/// Appends the places of the tensors in `value`.
template <class T>
void find_tensors(T& value, std::vector<Tensor*>& places) {
  if constexpr (std::is_const_v<T> || !holds_tensors<std::remove_const_t<T>>()) {
    return;
  } else if constexpr (std::derived_from<T, Tensor>) {
    if (value.defined()) places.push_back(&value);
  } else if constexpr (requires { value.tensors(); }) {
    auto members = value.tensors();
    find_tensors(members, places);
  } else if constexpr (requires { value.begin(); }) {
    for (auto& item : value) find_tensors(item, places);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) find_tensors(*value, places);
  } else {
    std::apply([&](auto&... items) { (find_tensors(items, places), ...); }, value);
  }
}

template <class T>
Tensors tensors_in(T value) {
  std::vector<Tensor*> places;
  find_tensors(value, places);
  Tensors found;
  for (const Tensor* x : places) found.push_back(*x);
  return found;
}

/// How a hooked call holds an argument: one with tensors as a copy, so that hooks can replace them.
template <class Argument, class Plain = std::remove_cvref_t<Argument>>
using Hooked = std::conditional_t<
    ForeignArray<Plain>, Tensor,
    std::conditional_t<holds_tensors<std::decay_t<Argument>>(), Plain, Argument&&>>;

}  // namespace detail

namespace nn {

/// What registering a hook returns. The hook stays until `remove`, or until its Cell ends.
class HookHandle {
 public:
  HookHandle(std::weak_ptr<detail::Hooks> hooks, int64_t key)
      : hooks_(std::move(hooks)), key_(key) {}

  void remove() const {
    if (const auto hooks = hooks_.lock()) {
      hooks->before.erase(key_);
      hooks->after.erase(key_);
    }
  }

 private:
  std::weak_ptr<detail::Hooks> hooks_;
  int64_t key_;
};

}  // namespace nn
}  // namespace sporeling
