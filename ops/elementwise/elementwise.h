#pragma once

#include "sporeling/ops/op.h"

namespace sporeling::op {

/// How an elementwise op gets its dtypes from the promotion of its operands.
enum class TypeRule : uint8_t {
  Same,       ///< Computes in the promoted dtype.
  Float,      ///< The same, but integers and booleans become float32.
  FloatOnly,  ///< The same, but integers and booleans are refused.
  Product,    ///< As `Same`, but a float without axes does not widen a float that has some.
  Quotient,   ///< As `Float`, with that same exception.
  Integer,    ///< The same, but floats are refused.
  Predicate,  ///< Compares in the promoted dtype and gives booleans.
  Logical,    ///< Reads each operand as a boolean.
  Select,     ///< The first operand is a boolean mask, and the others are promoted.
};

/// The attributes of an elementwise call. The kernel broadcasts the operands, whatever their dtypes
/// and with literals among them, and combines them as `compute`, or as a wider type of its class.
struct ElementwiseTypes {
  DType compute;
  DType result;
};

inline constexpr size_t kMaxOperands = 4;

/// An op that maps broadcast operands to one result, element by element.
struct Elementwise : detail::OpDef {
  constexpr Elementwise(std::string_view op_name, size_t operand_count, TypeRule type_rule,
                        Reads values = {}, Tensors (*gradient)(Backward&) = nullptr)
      : arity(operand_count), types(type_rule), backward(gradient) {
    name = op_name;
    kind = OpKind::Elementwise;
    infer = infer_result;
    visit = visit_types;
    copy_attributes = detail::copy_of<ElementwiseTypes>;
    reads = values;
    if (gradient != nullptr) bind_rule = bind_backward;
  }

  template <class... Operands>
  Tensor operator()(Operands&&... operands) const {
    const std::array<Tensor, sizeof...(Operands)> inputs = {
        Operand(std::forward<Operands>(operands))...};
    return run(inputs, true);
  }
  /// If `expiring`, an input that nothing else refers to may lend its memory to the result.
  Tensor run(TensorSpan inputs, bool expiring = false) const;
  /// Writes the result over `destination`, unrecorded. It has the result's shape, and is either
  /// one of the inputs or apart from them all.
  void run_into(const Tensor& destination, TensorSpan inputs) const;
  /// `target = op(target, other)` in one pass, if nothing could tell that from a copy of the
  /// result.
  bool try_update(const Tensor& target, const Tensor& other) const;

  size_t arity;
  TypeRule types;
  Tensors (*backward)(Backward&);

 private:
  static TensorSpecs infer_result(std::string_view name, const void* attributes, TensorSpan inputs);
  static void visit_types(const void* attributes, Visitor& v);
  static autograd::Rule bind_backward(const OpDef& op, const void* attributes);
};

/// The elementwise ops among `registered_ops()`.
std::vector<const Elementwise*> elementwise_ops();

}  // namespace sporeling::op

namespace sporeling {

/// The dtype that tensors and literals promote to.
DType result_type(std::string_view op, TensorSpan operands);

}  // namespace sporeling
