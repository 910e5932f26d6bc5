#pragma once

#include "sporeling/ops/grad.h"

// `vjp`, `jvp` and `vmap`. Their functions take tensors, and return a Tensor or Tensors.
namespace sporeling {

/// One axis for all tensors, or one for each. `std::nullopt` stands for a tensor that all slices
/// share.
struct MappedAxes {
  // NOLINTBEGIN(google-explicit-constructor)
  MappedAxes(int64_t axis) : axes{axis} {}
  MappedAxes(std::initializer_list<std::optional<int64_t>> each) : axes(each) {}
  // NOLINTEND(google-explicit-constructor)

  std::vector<std::optional<int64_t>> axes;
};

/// Maps gradients of a function's outputs to those of its inputs, as often as it is called.
class PullBack {
 public:
  using Function = std::function<Tensors(TensorSpan)>;

  /// Runs `fn` once, and keeps its tape.
  PullBack(const Function& fn, TensorSpan inputs, TensorSpan weights = {});

  const Tensors& outputs() const { return outputs_; }
  /// Takes one gradient per output, and gives one per input and then one per weight.
  template <detail::TensorArgument... Each>
  Tensors operator()(const Each&... gradients) const {
    return (*this)(Tensors{Tensor(gradients)...});
  }
  Tensors operator()(TensorSpan gradients) const;

 private:
  std::shared_ptr<autograd::Query> query_ = std::make_shared<autograd::Query>();
  Tensors outputs_;
};

namespace detail {

template <class>
using AsTensor = const Tensor&;

/// `fn` as a function of a list of `kCount` tensors.
template <size_t kCount, class Fn>
PullBack::Function of_list(const Fn& fn) {
  return [&fn](TensorSpan inputs) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return Tensors{fn(inputs[I]...)};
    }(std::make_index_sequence<kCount>());
  };
}

/// `outputs` in the form in which `Fn` returns them for `kCount` tensors.
template <class Fn, size_t kCount>
auto as_result_of(Tensors outputs) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    if constexpr (TensorLike<std::invoke_result_t<const Fn&, AsTensor<decltype(I)>...>>) {
      return outputs[0];
    } else {
      return outputs;
    }
  }(std::make_index_sequence<kCount>());
}

Tensors push_forward(const PullBack& pull_back, TensorSpan inputs, TensorSpan tangents);
Tensors map_slices(const PullBack::Function& fn, TensorSpan inputs, const MappedAxes& in_axes,
                   const MappedAxes& out_axes);

}  // namespace detail

/// `fn(inputs...)`, and its PullBack. That also serves the `weights`, if those come first.
template <class Fn, detail::TensorArgument... Inputs>
auto vjp(const Fn& fn, const Weights& weights, const Inputs&... inputs) {
  const PullBack pull_back(detail::of_list<sizeof...(Inputs)>(fn), Tensors{Tensor(inputs)...},
                           weights);
  return std::pair(detail::as_result_of<Fn, sizeof...(Inputs)>(pull_back.outputs()), pull_back);
}
template <class Fn, detail::TensorArgument... Inputs>
auto vjp(const Fn& fn, const Inputs&... inputs) {
  return vjp<Fn, Inputs...>(fn, Weights(), inputs...);
}

/// `fn(inputs...)`, and its derivative along `tangents`: `jvp(fn, {x, y}, {dx, dy})`.
template <class Fn, size_t kCount>
auto jvp(const Fn& fn, const Tensor (&inputs)[kCount], const Tensor (&tangents)[kCount]) {
  const PullBack pull_back(detail::of_list<kCount>(fn), inputs);
  return std::pair(
      detail::as_result_of<Fn, kCount>(pull_back.outputs()),
      detail::as_result_of<Fn, kCount>(detail::push_forward(pull_back, inputs, tangents)));
}
template <class Fn, detail::TensorArgument Input, detail::TensorArgument Tangent>
auto jvp(const Fn& fn, const Input& input, const Tangent& tangent) {
  return jvp<Fn, 1>(fn, {Tensor(input)}, {Tensor(tangent)});
}

/// The function that applies `fn` to each slice along an axis of its inputs. `fn` runs once, and
/// each op then takes all slices together. If it writes to its inputs or to weights, or if slices
/// take different branches, it is called for each slice.
template <class Fn>
auto vmap(Fn&& fn, const MappedAxes& in_axes = 0, const MappedAxes& out_axes = 0) {
  using Held = decltype(detail::held(std::forward<Fn>(fn)));
  return [held = detail::held(std::forward<Fn>(fn)), in_axes,
          out_axes]<detail::TensorArgument... Inputs>(const Inputs&... inputs)
    requires std::invocable<const Held&, detail::AsTensor<Inputs>...>
  {
    return detail::as_result_of<Held, sizeof...(Inputs)>(detail::map_slices(
        detail::of_list<sizeof...(Inputs)>(held), Tensors{Tensor(inputs)...}, in_axes, out_axes));
  };
}

}  // namespace sporeling
