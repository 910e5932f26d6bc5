#pragma once

#include "sporeling/nn/cell.h"
#include "sporeling/testing/closeness.h"

// Comparing a model with a golden run, which Python's `sporeling.golden.record` saved.
namespace sporeling::testing {

struct GoldenOptions {
  /// By default `rtol` follows the coarsest dtype, and is 1e-4 for float32. `atol` is `rtol` times
  /// each tensor's largest element.
  Tolerance tolerance{};
  /// False passes over the gradients that the file has.
  bool gradients = true;
  /// The paths of Cells that are not compared, nor are their children.
  std::vector<std::string> skip{};
  /// Runs a model that takes more than the recorded tensors.
  std::function<Tensors(TensorSpan inputs)> call{};
};

/// Where a model first leaves a golden run.
struct Difference {
  /// The path of the Cell at fault, which is empty for the model itself.
  std::string layer;
  /// Which value shows it.
  std::string tensor;
  /// How that differs, with the worst element.
  std::string details;
};

std::string to_text(const Difference& difference);

namespace detail {

inline constexpr size_t kMostInputs = 8;

std::optional<Difference> compare(const nn::Cell& net, const std::string& path,
                                  const GoldenOptions& options);

/// The tensors that `net(inputs...)` returns.
template <class Net, class... Given>
Tensors call_with(Net& net, TensorSpan inputs, const Given&... given) {
  if constexpr (std::invocable<Net&, const Given&...>) {
    if (inputs.size() == sizeof...(given)) return sporeling::detail::tensors_in(net(given...));
  }
  if constexpr (sizeof...(given) < kMostInputs) {
    if (inputs.size() > sizeof...(given))
      return call_with(net, inputs, given..., inputs[sizeof...(given)]);
  }
  fail<TypeError>("golden run", "the model must take the ", inputs.size(),
                  " recorded tensors, but ", "got one that does not. Give the option 'call'");
}

}  // namespace detail

/// Runs `net` as the golden run at `path` was run, and returns where it first differs, if it does.
/// It runs with the file's parameters if that has any, and then gets its own back.
template <std::derived_from<nn::Cell> Net>
std::optional<Difference> compare_golden_run(Net& net, const std::string& path,
                                             GoldenOptions options = {}) {
  if (!options.call)
    options.call = [&net](TensorSpan inputs) { return detail::call_with(net, inputs); };
  return detail::compare(net, path, options);
}

}  // namespace sporeling::testing
