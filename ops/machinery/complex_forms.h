#pragma once

#include "sporeling/ops/elementwise.h"

namespace sporeling {
namespace op {

/// (pairs...) of one shape and dtype, as from `view_as_real` -> `function` of those numbers. The
/// kernel knows the analytic functions, and throws TypeError for any other.
struct ComplexMap {
  static constexpr std::string_view kName = "ComplexMap";
  static constexpr bool kConstantResult = true;
  const Elementwise* function;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  void visit(Visitor& v) const { v("function", function->name); }
};

}  // namespace op

namespace detail {

/// What `apply` does if an input is complex: it composes the op from ops on real tensors, so that
/// no kernel sees a complex dtype. Throws TypeError for an op that has no such form.
[[gnu::cold]] Tensors apply_complex(const OpDef& op, const void* attributes, TensorSpan inputs,
                                    const Tensor* destination);

[[noreturn]] void refuse_complex(std::string_view op, DType dtype);

}  // namespace detail
}  // namespace sporeling
