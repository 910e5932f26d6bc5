#pragma once

#include <variant>

#include "sporeling/ops/chain.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::op {

/// A reduction of the only output of a chain, which is floating and is never stored whole. The
/// inputs are the chain's.
struct Reduced {
  static constexpr std::string_view kName = "Reduced";
  static constexpr bool kConstantResult = true;
  static constexpr size_t kAutocastInputs = 0;

  using End = std::variant<Sum, Mean, Max, Min>;

  Chain chain;
  End end;
  TensorSpec result;

  TensorSpecs infer(TensorSpan /*inputs*/) const { return {result}; }
};

}  // namespace sporeling::op
