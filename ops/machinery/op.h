#pragma once

#include <limits>

#include "sporeling/autograd/backward.h"
#include "sporeling/core/dispatcher.h"

namespace sporeling {

using autograd::Backward;

namespace op {
using autograd::always;
using autograd::inputs_from;
using autograd::kEveryValue;
using autograd::kIn0;
using autograd::kIn1;
using autograd::kIn2;
using autograd::kOut;
using autograd::output_value;
using autograd::Reads;
}  // namespace op

/// An argument that is a tensor or a plain number.
class Operand : public Tensor {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Tensor tensor) : Tensor(std::move(tensor)) {}
  Operand(Scalar value) : Tensor(literal(value)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T value) : Tensor(literal(value)) {}
  // NOLINTEND(google-explicit-constructor)
};

/// One gradient per formula, in the order of the inputs. Only those that are needed are computed.
template <class... Formulas>
Tensors if_needed(Backward& b, const Formulas&... formulas) {
  Tensors gradients;
  (gradients.push_back(b.needs(gradients.size()) ? Tensor(formulas()) : Tensor()), ...);
  return gradients;
}

namespace detail {

struct OpDef : OpKey {
  TensorSpecs (*infer)(std::string_view name, const void* attributes, TensorSpan inputs) = nullptr;
  /// Null for an op whose results are constants to the tape.
  autograd::Rule (*bind_rule)(const OpDef& op, const void* attributes) = nullptr;
  std::shared_ptr<const void> (*copy_attributes)(const void* attributes) = nullptr;
  autograd::Reads reads{};
  /// How many leading inputs the kernel overwrites. Null for an op that only makes outputs.
  size_t (*overwritten)(const void* attributes) = nullptr;
  /// How many leading inputs follow `Autocast`.
  size_t autocast_inputs = 0;
};

/// The one path of every op with a kernel: cast, check, record, find the kernel, run.
/// `destination` is for an elementwise op that is not being recorded.
Tensors apply(const OpDef& op, const void* attributes, TensorSpan inputs,
              const Tensor* destination = nullptr);

template <class Attributes>
std::shared_ptr<const void> copy_of(const void* attributes) {
  return std::make_shared<Attributes>(*static_cast<const Attributes*>(attributes));
}

/// Reads an op's struct. The struct's fields are the op's attributes, and it has:
///
///   kName                            the name in errors and profiles
///   TensorSpecs infer(inputs) const  checks the inputs and describes the outputs
///   Tensors backward(Backward&) const, or `kConstantResult = true` to say that there is none
///
/// Only the first output is differentiated. It may also have:
///
///   kReads                           the values that `backward` reads; none by default
///   size_t overwritten() const       how many leading inputs it writes, in place of outputs
///   kAutocastInputs                  all by default, and none for an op that overwrites
template <class Op>
constexpr OpDef describe() {
  OpDef op;
  op.name = Op::kName;
  op.copy_attributes = copy_of<Op>;
  op.infer = [](std::string_view, const void* attributes, TensorSpan inputs) {
    return static_cast<const Op*>(attributes)->infer(inputs);
  };
  if constexpr (!requires { Op::kConstantResult; }) {
    op.bind_rule = [](const OpDef&, const void* attributes) -> autograd::Rule {
      return [self = *static_cast<const Op*>(attributes)](Backward& b) { return self.backward(b); };
    };
  }
  if constexpr (requires { Op::kReads; }) op.reads = Op::kReads;
  if constexpr (requires(const Op& self) { self.overwritten(); }) {
    op.overwritten = [](const void* self) { return static_cast<const Op*>(self)->overwritten(); };
  } else if constexpr (requires { Op::kAutocastInputs; }) {
    op.autocast_inputs = Op::kAutocastInputs;
  } else {
    op.autocast_inputs = std::numeric_limits<size_t>::max();
  }
  return op;
}

template <class Op>
inline constinit OpDef definition = describe<Op>();

template <class Op>
Tensors apply(const Op& op, TensorSpan inputs) {
  return apply(definition<Op>, &op, inputs);
}
template <class Op>
Tensors apply(const Op& op, std::initializer_list<Tensor> inputs) {
  return apply(definition<Op>, &op, {inputs.begin(), inputs.size()});
}
/// The first output.
template <class Op>
Tensor compute(const Op& op, std::initializer_list<Tensor> inputs) {
  return std::move(apply(op, inputs)[0]);
}

/// Whether a fused op is worth choosing over its composition on `device`.
template <class Op>
bool has_kernel(const Device& device) {
  return definition<Op>.kernel(device.kind()).run != nullptr;
}

/// Puts a result that needed no kernel on the tape. `rule` becomes an `autograd::Rule`.
template <class Rule>
Tensor record(std::string_view name, const Tensor& input, Tensor result, Rule&& rule) {
  autograd::Tape* tape = mode().tape;
  if (autograd::Node* node = tape != nullptr ? tape->begin(name, {&input, 1}) : nullptr) {
    node->rule = std::forward<Rule>(rule);
    tape->finish(*node, {&result, 1});
  }
  return result;
}

/// Registers `run(attributes, call)` as the kernel of `Op` on one kind of device.
template <class Op, void (*run)(const Op&, KernelCall&)>
void register_kernel(DeviceKind kind, bool (*accepts)(const KernelCall&) = nullptr) {
  const auto typed = [](KernelCall& call) { run(*static_cast<const Op*>(call.attributes), call); };
  sporeling::register_kernel(definition<Op>, kind, {.run = typed, .accepts = accepts});
}

/// Gives live tapes their own copy of what they saved from the memory of `target`, and counts a
/// write. Ops do this themselves; it is for memory that is about to be handed out.
void prepare_write(const Tensor& target);
/// A copy that no tape, observer or witness learns of.
Tensor unseen_clone(const Tensor& x);

/// A copy of `name` that lives for ever. Nodes do not own their names.
std::string_view interned(std::string_view name);

// Checks that the ops' rules share. Each throws an error that names `op` and the argument.
void require_floating(std::string_view op, std::string_view name, const Tensor& x);
void require_same_dtype(std::string_view op, const Tensor& a, const Tensor& b);
void require_shape(std::string_view op, std::string_view name, const Tensor& x, const Shape& shape);

}  // namespace detail
}  // namespace sporeling
