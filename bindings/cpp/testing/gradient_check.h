#pragma once

#include "sporeling/ops/grad.h"
#include "sporeling/testing/closeness.h"

namespace sporeling::testing {

namespace detail {

/// Weights with what to call each in a report: a Parameter's name, or else its position.
struct NamedWeights {
  NamedWeights() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  NamedWeights(std::initializer_list<Tensor> given) : NamedWeights(Tensors(given)) {}
  template <std::ranges::range Range>
  NamedWeights(const Range& given) : tensors(given) {
    for (const auto& weight : given) {
      std::string name;
      if constexpr (requires { weight.name(); }) name = weight.name();
      names.push_back(name.empty() ? join_text("weight ", names.size()) : name);
    }
  }
  // NOLINTEND(google-explicit-constructor)

  Weights tensors;
  std::vector<std::string> names;
};

}  // namespace detail

struct GradientCheck {
  /// 2 checks the gradients of the gradients too.
  int order = 1;
  /// Checked along with the floating inputs.
  detail::NamedWeights weights{};
  /// A larger tensor is checked at this many elements, chosen at random but alike in every run.
  int64_t samples = 32;
  /// By default `rtol` follows the coarsest dtype, and `atol` is a share of the largest gradient.
  Tolerance tolerance{};
};

namespace detail {

/// Empty if the gradients of `fn` at `inputs` agree with central differences, and otherwise what
/// differs. The gradients are taken in the tensors' own dtypes, and the differences in float64.
/// Every call of `fn` sees the same random numbers.
std::string describe_wrong_gradients(const std::function<Tensors(TensorSpan)>& fn,
                                     TensorSpan inputs, const GradientCheck& check = {});

}  // namespace detail
}  // namespace sporeling::testing
