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
  template <detail::ForeignArray Array>
  Operand(Array&& array) : Tensor(std::forward<Array>(array)) {}  // NOLINT(*-reference-overload)
  // NOLINTEND(google-explicit-constructor)
};

/// One gradient per formula, in the order of the inputs. Only those that are needed are computed.
template <class... Formulas>
Tensors if_needed(Backward& b, const Formulas&... formulas) {
  Tensors gradients;
  (gradients.push_back(b.needs(gradients.size()) ? Tensor(formulas()) : Tensor()), ...);
  return gradients;
}

/// Is shown an op's attributes by name: `v("axis", axis)("log", log)`.
class Visitor {
 public:
  virtual ~Visitor() = default;
  virtual Visitor& operator()(std::string_view name, Scalar value) = 0;
  virtual Visitor& operator()(std::string_view name, const Dims& values) = 0;
  virtual Visitor& operator()(std::string_view name, DType dtype) = 0;
  virtual Visitor& operator()(std::string_view name, std::string_view text) = 0;
  template <class Enum>
    requires std::is_enum_v<Enum>
  Visitor& operator()(std::string_view name, Enum choice) {
    return (*this)(name, static_cast<int64_t>(choice));
  }
};

/// The classes of op, for interpreters.
enum class OpKind : uint8_t {
  Kernel,
  Elementwise,
  Fused,      ///< Has kernels, and a composition that gives the same.
  Composite,  ///< Has only a composition. It is a call so that a format may keep it whole.
  View,       ///< Its output may share the memory of its input.
  Memory,     ///< Makes or moves memory, without a kernel.
  Read,       ///< Gives the host the values of its input.
};

namespace detail {

struct OpDef : OpKey {
  bool has_kernels() const { return kind <= OpKind::Fused; }
  bool has_composition() const { return kind <= OpKind::Composite && perform != nullptr; }
  size_t overwritten_count(const void* attributes) const {
    return overwritten != nullptr ? overwritten(attributes) : 0;
  }

  OpKind kind = OpKind::Kernel;
  /// The composition, or all the work of an op without kernels.
  Tensors (*perform)(const void* attributes, TensorSpan inputs) = nullptr;
  /// Null for an op that has attributes and does not show them.
  void (*visit)(const void* attributes, Visitor& visitor) = nullptr;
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

/// The one path of every call: through the thread's interpreters, and then to `run_kernel`.
/// `destination` is for an elementwise op that is not being recorded.
Tensors apply(const OpDef& op, const void* attributes, TensorSpan inputs,
              const Tensor* destination = nullptr);
inline Tensors apply(const Call& call) {
  return apply(call.op, call.attributes, call.inputs, call.destination);
}
/// The last step: check, record, find the kernel, run.
Tensors run_kernel(const Call& call);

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
///   void visit(Visitor&) const       names the attributes; without it they cannot be exported
///   Tensors compose(inputs) const    the same outputs from other ops. It serves a device without
///                                    the kernel, a format without the op, and `composed_gradients`
///
/// An op without kernels has no `infer` or `backward`. It has `compose`, or else a `kKind` and a
/// `Tensors run(inputs) const`, which records its own gradient.
template <class Op>
constexpr OpDef describe() {
  constexpr bool kHasKernels = requires(const Op& self, TensorSpan inputs) { self.infer(inputs); };
  OpDef op;
  op.name = Op::kName;
  op.copy_attributes = copy_of<Op>;
  if constexpr (requires { &Op::visit; }) {
    op.visit = [](const void* self, Visitor& v) { static_cast<const Op*>(self)->visit(v); };
  } else if constexpr (std::is_empty_v<Op>) {
    op.visit = [](const void* /*self*/, Visitor& /*v*/) {};
  }
  if constexpr (requires { &Op::compose; }) {
    op.kind = kHasKernels ? OpKind::Fused : OpKind::Composite;
    op.perform = [](const void* self, TensorSpan x) {
      return static_cast<const Op*>(self)->compose(x);
    };
  } else if constexpr (!kHasKernels) {
    op.kind = Op::kKind;
    op.perform = [](const void* self, TensorSpan x) {
      return static_cast<const Op*>(self)->run(x);
    };
  }
  if constexpr (kHasKernels) {
    op.infer = [](std::string_view, const void* attributes, TensorSpan inputs) {
      return static_cast<const Op*>(attributes)->infer(inputs);
    };
  }
  if constexpr (kHasKernels && !requires { Op::kConstantResult; }) {
    op.bind_rule = [](const OpDef&, const void* attributes) -> autograd::Rule {
      return [self = *static_cast<const Op*>(attributes)](Backward& b) { return self.backward(b); };
    };
  }
  if constexpr (requires { Op::kReads; }) op.reads = Op::kReads;
  if constexpr (requires(const Op& self) { self.overwritten(); }) {
    op.overwritten = [](const void* self) { return static_cast<const Op*>(self)->overwritten(); };
  } else if constexpr (requires { Op::kAutocastInputs; }) {
    op.autocast_inputs = Op::kAutocastInputs;
  } else if constexpr (kHasKernels) {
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

/// The gradients of a fused op by its composition, which can be differentiated again. The op's
/// `kReads` must name all its inputs.
Tensors composed_gradients(const OpDef& op, const void* attributes, Backward& b);
template <class Op>
Tensors composed_gradients(const Op& op, Backward& b) {
  return composed_gradients(definition<Op>, &op, b);
}

/// Whether all the thread's interpreters take the op whole.
bool is_taken_whole(std::string_view op);
/// Whether a fused op is worth choosing over its composition on `device`. An op that asks this
/// first is exported as that composition, with nothing more to write.
template <class Op>
bool has_kernel(const Device& device) {
  return definition<Op>.kernel(device.worker().kind()).run != nullptr && is_taken_whole(Op::kName);
}

/// Whether a gradient rule may work on raw aliases, which no outer query or interpreter could
/// follow.
inline bool may_take_shortcuts() { return !Backward::is_recorded() && !is_interpreted(); }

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
/// A copy that no tape, interpreter or witness learns of.
Tensor unseen_clone(const Tensor& x);

/// A copy of `name` that lives for ever. Nodes do not own their names.
std::string_view interned(std::string_view name);

// Checks that the ops' rules share. Each throws an error that names `op` and the argument.
void require_floating(std::string_view op, std::string_view name, const Tensor& x);
void require_same_dtype(std::string_view op, const Tensor& a, const Tensor& b);
void require_shape(std::string_view op, std::string_view name, const Tensor& x, const Shape& shape);

}  // namespace detail
}  // namespace sporeling
