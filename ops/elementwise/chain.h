#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling::op {

/// Elementwise calls of one result shape, made a tile at a time so that the values between them
/// stay in the cache. Each is computed and rounded as it would be alone. An input that nothing else
/// refers to may be overwritten.
struct Chain {
  static constexpr std::string_view kName = "Chain";
  static constexpr bool kConstantResult = true;
  static constexpr size_t kAutocastInputs = 0;

  struct Link {
    const Elementwise* op;
    ElementwiseTypes types;
    /// They count the inputs, and then the links.
    SmallVector<size_t, kMaxOperands> operands;
    /// Which tile of scratch memory takes the result. None for the next of the outputs.
    std::optional<size_t> buffer;
  };

  Shape shape;
  /// How the axes of the outputs are nested in memory.
  Dims order;
  std::vector<Link> links;
  size_t buffer_count = 0;

  TensorSpecs infer(TensorSpan /*inputs*/) const {
    TensorSpecs specs;
    for (const Link& link : links) {
      if (!link.buffer) specs.push_back({shape, link.types.result});
    }
    return specs;
  }
};

}  // namespace sporeling::op
