#pragma once

#include <tuple>

#include "sporeling/autograd/query.h"

// Gradients of C++ callables. One takes tensors and any other arguments, and returns a Tensor or
// Tensors, whose sum is differentiated. Gradient functions nest.
namespace sporeling {

/// Tensors that are differentiated wherever the function finds them.
class Weights : public Tensors {
 public:
  Weights() = default;
  Weights(std::initializer_list<Tensor> weights) : Tensors(weights) {}
  template <std::ranges::range Range>
  Weights(const Range& weights) {  // NOLINT(google-explicit-constructor)
    for (const auto& weight : weights) {
      if constexpr (requires { weight.requires_grad(); }) {
        // No op uses the alias, so a frozen weight gets zeros.
        push_back(weight.requires_grad() ? static_cast<const Tensor&>(weight) : weight.alias());
      } else {
        push_back(weight);
      }
    }
  }
};

struct Gradients {
  Tensors inputs;
  Tensors weights;
};

namespace detail {

template <class T>
concept TensorLike = std::derived_from<std::remove_cvref_t<T>, Tensor>;

template <class T>
concept TensorArgument = TensorLike<T> || ForeignArray<T>;

/// Another library's array as a Tensor, and anything else as it is.
template <class T>
decltype(auto) adopted(const T& argument) {
  if constexpr (ForeignArray<T>) {
    return Tensor(argument);
  } else {
    return argument;
  }
}
template <class T>
using Adopted = std::conditional_t<ForeignArray<T>, Tensor, T>;

inline TensorSpan as_span(const Tensor& x) { return {&x, 1}; }
inline TensorSpan as_span(TensorSpan several) { return several; }

/// A copy of a callable, or a reference to one that cannot be copied, such as a Cell.
template <class Fn>
auto held(Fn&& fn) {
  if constexpr (std::is_lvalue_reference_v<Fn> && !std::copy_constructible<std::decay_t<Fn>>) {
    return std::ref(fn);
  } else {
    return std::decay_t<Fn>(std::forward<Fn>(fn));
  }
}

/// A query for `weights` and the arguments at `positions`. Those that are not tensors are null.
class Differentiation {
 public:
  Differentiation(std::initializer_list<const Tensor*> arguments, const Dims& positions,
                  TensorSpan weights);

  /// What to pass to the function at `position`.
  template <class T>
  const auto& argument(size_t position, const T& given) const {
    if constexpr (TensorLike<T>) {
      return arguments_[position];
    } else {
      return given;
    }
  }
  Gradients finish(TensorSpan outputs, std::optional<TensorSpan> sens);

 private:
  autograd::Query query_;
  Tensors arguments_;
  size_t weight_count_;
};

inline const Tensor* if_tensor(const Tensor* argument) { return argument; }
inline const Tensor* if_tensor(...) { return nullptr; }

/// The value of `fn(args...)`, and its Gradients.
template <class Fn, class... Args>
auto differentiate(const Fn& fn, const Dims& positions, TensorSpan weights,
                   std::optional<TensorSpan> sens, const Args&... args) {
  Differentiation run({if_tensor(&args)...}, positions, weights);
  auto value = [&]<size_t... I>(std::index_sequence<I...>) {
    return fn(run.argument(I, args)...);
  }(std::index_sequence_for<Args...>());
  Gradients gradients = run.finish(as_span(value), sens);
  return std::pair(std::move(value), std::move(gradients));
}

/// The function that returns `arrange(value, gradients)`.
template <class Fn, class Arrange>
auto gradient_function(Fn fn, Dims positions, Weights weights, Arrange arrange) {
  return [fn = std::move(fn), positions = std::move(positions), weights = std::move(weights),
          arrange]<class... Args>(const Args&... args)
    requires std::invocable<const Fn&, const Adopted<Args>&...>
  {
    auto [value, gradients] = differentiate(fn, positions, weights, std::nullopt, adopted(args)...);
    return arrange(std::move(value), std::move(gradients));
  };
}

inline constexpr auto kOfInput = [](auto, Gradients g) { return std::move(g.inputs[0]); };
inline constexpr auto kOfInputs = [](auto, Gradients g) { return std::move(g.inputs); };
inline constexpr auto kOfWeights = [](auto, Gradients g) { return std::move(g.weights); };
inline constexpr auto kOfBoth = [](auto, Gradients g) { return g; };

template <class Arrange>
auto with_value(Arrange arrange) {
  return [arrange](auto value, Gradients g) { return std::pair(value, arrange(0, std::move(g))); };
}

/// `attach_rule` for a rule that reads all the inputs and outputs, and their gradients.
Tensors attach_bprop(std::string_view name, TensorSpan inputs, TensorSpan outputs,
                     std::function<Tensors(TensorSpan inputs, Tensors out, Tensors dout)> bprop);

}  // namespace detail

/// The function that gives the gradient of one argument, as a Tensor.
template <class Fn>
auto grad(Fn&& fn, int64_t grad_position = 0) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), {grad_position}, {},
                                   detail::kOfInput);
}
/// Of several arguments, as Tensors.
template <class Fn>
auto grad(Fn&& fn, const Dims& grad_position) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), grad_position, {},
                                   detail::kOfInputs);
}
/// Of the weights, as Tensors.
template <class Fn>
auto grad(Fn&& fn, std::nullopt_t, const Weights& weights) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), {}, weights,
                                   detail::kOfWeights);
}
/// Of both, as Gradients.
template <class Fn>
auto grad(Fn&& fn, const Dims& grad_position, const Weights& weights) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), grad_position, weights,
                                   detail::kOfBoth);
}

// Their functions give a pair: what `fn` returns, and what `grad`'s function would.
template <class Fn>
auto value_and_grad(Fn&& fn, int64_t grad_position = 0) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), {grad_position}, {},
                                   detail::with_value(detail::kOfInput));
}
template <class Fn>
auto value_and_grad(Fn&& fn, const Dims& grad_position) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), grad_position, {},
                                   detail::with_value(detail::kOfInputs));
}
template <class Fn>
auto value_and_grad(Fn&& fn, std::nullopt_t, const Weights& weights) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), {}, weights,
                                   detail::with_value(detail::kOfWeights));
}
template <class Fn>
auto value_and_grad(Fn&& fn, const Dims& grad_position, const Weights& weights) {
  return detail::gradient_function(detail::held(std::forward<Fn>(fn)), grad_position, weights,
                                   detail::with_value(detail::kOfBoth));
}

/// Turns a function into one that returns Gradients. By default they hold that of its first tensor
/// argument alone.
struct GradOperation {
  /// Those of every tensor argument.
  bool get_all = false;
  /// Those of the weights, and of no argument unless `get_all`.
  bool get_by_list = false;
  /// A last, extra argument gives the gradient of the output, or of each, in place of ones.
  bool sens_param = false;

  template <class Fn>
  auto operator()(Fn&& fn, const Weights& weights = {}) const {
    return [self = *this, fn = detail::held(std::forward<Fn>(fn)),
            weights = get_by_list ? weights : Weights()](const auto&... args) -> Gradients {
      if constexpr (sizeof...(args) > 0) {
        if (self.sens_param) {
          return self.run_with_sens(fn, weights, std::forward_as_tuple(detail::adopted(args)...),
                                    std::make_index_sequence<sizeof...(args) - 1>());
        }
      }
      return self.run(fn, weights, std::nullopt, detail::adopted(args)...);
    };
  }

 private:
  Dims positions(std::initializer_list<bool> is_tensor) const;
  [[noreturn]] void refuse_call() const;

  template <class Fn, class... Args>
  Gradients run(const Fn& fn, TensorSpan weights, std::optional<TensorSpan> sens,
                const Args&... args) const {
    if constexpr (std::invocable<const Fn&, const Args&...>) {
      if (sens.has_value() == sens_param) {
        const Dims wanted = positions({detail::TensorLike<Args>...});
        return detail::differentiate(fn, wanted, weights, sens, args...).second;
      }
    }
    refuse_call();
  }
  template <class Fn, class Tuple, size_t... I>
  Gradients run_with_sens(const Fn& fn, TensorSpan weights, const Tuple& args,
                          std::index_sequence<I...> /*all but the last*/) const {
    const auto& sens = std::get<sizeof...(I)>(args);
    if constexpr (requires { detail::as_span(sens); }) {
      return run(fn, weights, detail::as_span(sens), std::get<I>(args)...);
    }
    refuse_call();
  }
};

/// A function of tensors that runs `forward(inputs...)` unrecorded, and whose gradients are
/// `bprop(inputs..., out, dout)`: one per input, where an undefined one is zero. `out` and `dout`
/// are a Tensor or Tensors, as `forward` returns. Whatever else `forward` reads is a constant.
template <class Forward, class Bprop>
auto custom_function(std::string name, Forward forward, Bprop bprop) {
  return [=]<detail::TensorArgument... Inputs>(const Inputs&... inputs)
    requires std::invocable<const Forward&, const detail::Adopted<Inputs>&...>
  {
    const auto result = [&] {
      const NoGrad unrecorded;
      return forward(detail::adopted(inputs)...);
    }();
    const auto as_result = [](Tensors several) {
      if constexpr (detail::TensorLike<decltype(result)>) {
        return std::move(several[0]);
      } else {
        return several;
      }
    };
    const auto rule = [bprop, as_result](TensorSpan saved, Tensors out, Tensors dout) {
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return Tensors{bprop(saved[I]..., as_result(std::move(out)), as_result(std::move(dout)))};
      }(std::index_sequence_for<Inputs...>());
    };
    return as_result(
        detail::attach_bprop(name, Tensors{Tensor(inputs)...}, detail::as_span(result), rule));
  };
}

}  // namespace sporeling
