#include "sporeling/ops/compare.h"

namespace sporeling::op {

using enum TypeRule;

constinit Elementwise kEqual("Equal", 2, Predicate);
constinit Elementwise kNotEqual("NotEqual", 2, Predicate);
constinit Elementwise kLess("Less", 2, Predicate);
constinit Elementwise kLessEqual("LessEqual", 2, Predicate);
constinit Elementwise kGreater("Greater", 2, Predicate);
constinit Elementwise kGreaterEqual("GreaterEqual", 2, Predicate);
constinit Elementwise kLogicalAnd("LogicalAnd", 2, Logical);
constinit Elementwise kLogicalOr("LogicalOr", 2, Logical);
constinit Elementwise kLogicalXor("LogicalXor", 2, Logical);
constinit Elementwise kLogicalNot("LogicalNot", 1, Logical);

constinit Elementwise kWhere("Where", 3, Select, always(kIn0), [](Backward& b) {
  return if_needed(
      b, [] { return Tensor(); }, [&] { return where(b.input(0), b.grad(), 0); },
      [&] { return where(b.input(0), 0, b.grad()); });
});

constinit Elementwise kMaskedScale(
    "MaskedScale", 3, Select, {0, kIn0 | kIn2, kIn0 | kIn1}, [](Backward& b) {
      return if_needed(
          b, [] { return Tensor(); },
          [&] { return masked_scale(b.input(0), b.grad(), b.input(2)); },
          [&] { return masked_scale(b.input(0), b.grad(), b.input(1)); });
    });

}  // namespace sporeling::op
