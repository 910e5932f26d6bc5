#pragma once

#include "sporeling/ops/grad.h"
#include "sporeling/testing/closeness.h"

namespace sporeling::testing {

struct GradientCheck {
  /// 2 checks the gradients of the gradients too.
  int order = 1;
  /// Checked along with the floating inputs.
  Weights weights{};
  /// A larger tensor is checked at this many elements, chosen at random but alike in every run.
  int64_t samples = 32;
  /// By default `rtol` follows the coarsest dtype, and `atol` is a share of the largest gradient.
  Tolerance tolerance{};
};

/// Empty if the gradients of `fn` at `inputs` agree with central differences, and otherwise what
/// differs. The gradients are taken in the tensors' own dtypes, and the differences in float64.
/// Every call of `fn` sees the same random numbers.
std::string describe_wrong_gradients(const std::function<Tensors(TensorSpan)>& fn,
                                     TensorSpan inputs, const GradientCheck& check = {});

}  // namespace sporeling::testing
