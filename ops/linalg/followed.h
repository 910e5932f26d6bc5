#pragma once

#include <variant>

#include "sporeling/ops/chain.h"
#include "sporeling/ops/convolution.h"
#include "sporeling/ops/matmul.h"

namespace sporeling::op {

/// A product, and a chain that takes each block of its result while that is still in the cache.
/// The inputs are the head's, and then the chain's but the first, which is that result. It has the
/// chain's shape and order, and more than one element.
struct Followed {
  static constexpr std::string_view kName = "Followed";
  static constexpr bool kConstantResult = true;
  static constexpr size_t kAutocastInputs = 0;

  using Head = std::variant<MatMul, Conv, ConvInputGrad>;

  Head head;
  size_t head_inputs;
  /// Whether the head's result is an output too. It comes before the chain's.
  bool keeps_head;
  Chain chain;

  TensorSpecs infer(TensorSpan inputs) const {
    TensorSpecs specs = chain.infer(inputs);
    if (keeps_head) specs.insert(0, {chain.shape, inputs[0].dtype()});
    return specs;
  }
};

}  // namespace sporeling::op
