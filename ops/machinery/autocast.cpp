#include "sporeling/ops/autocast.h"

#include <algorithm>
#include <array>

#include "sporeling/ops/copy.h"

namespace sporeling::detail {
namespace {

// What `Mode::selective` narrows, and what it widens.
constexpr auto kProducts = std::to_array<std::string_view>({"MatMul", "Conv", "ConvInputGrad"});
constexpr auto kSensitive = std::to_array<std::string_view>(
    {"Pow",       "Acos",       "Asin",       "Cosh",         "Sinh",
     "Tan",       "Erfinv",     "Exp",        "Expm1",        "Log",
     "Log1p",     "Rsqrt",      "Reciprocal", "Softplus",     "BatchNorm",
     "GroupNorm", "LayerNorm",  "Softmax",    "CumSum",       "CumProd",
     "ReduceSum", "ReduceProd", "SmoothL1",   "LogisticLoss", "DenseCrossEntropy",
     "Norm"});

bool stays_wide(const Tensor& x) { return x.storage().stays_wide; }

class Caster final : public Interpreter {
 public:
  Tensors interpret(const Call& call) override {
    const OpDef& op = call.op;
    // Its parts each have a rule of their own.
    if (op.kind == OpKind::Composite) return op.perform(call.attributes, call.inputs);
    const std::optional<DType> dtype = autocast_type(op.name, call.inputs);
    Tensors converted;
    for (const Tensor& x : call.inputs) {
      const bool follows =
          converted.size() < op.autocast_inputs && is_floating(x.dtype()) && !x.is_literal();
      converted.push_back(follows ? cast_for_kernel(x, dtype.value_or(x.dtype())) : x);
    }
    const Autocast done(std::nullopt);
    return apply(op, call.attributes, converted);
  }
};

}  // namespace

Interpreter& autocast_interpreter() {
  static auto* const caster = new Caster;
  return *caster;
}

std::optional<DType> autocast_type(std::string_view op, TensorSpan inputs) {
  if (!mode().autocast) return std::nullopt;
  if (mode().selective) {
    const auto is_double = [](const Tensor& x) {
      return !x.is_literal() && x.dtype() == DType::Float64;
    };
    if (std::ranges::any_of(inputs, is_double)) return std::nullopt;
    if (std::ranges::count(kProducts, op) > 0) return mode().autocast;
    return std::ranges::count(kSensitive, op) > 0 ? std::optional(DType::Float32) : std::nullopt;
  }
  return mode().in_graph && std::ranges::any_of(inputs, stays_wide) ? DType::Float32
                                                                    : mode().autocast;
}

Tensor cast_for_kernel(const Tensor& x, DType dtype) {
  constexpr int64_t kLeastKept = 4096;
  // A witness or an interpreter takes each output for new memory.
  const bool keeps = is_half(dtype) && x.dtype() != dtype && x.numel() >= kLeastKept &&
                     mode().witness == nullptr && !is_interpreted() &&
                     has_kernel<op::KeptCast>(x.device());
  return keeps ? compute(op::KeptCast{dtype}, {x}) : cast(x, dtype);
}

void inherit_width(TensorSpan inputs, TensorSpan outputs) {
  if (std::ranges::none_of(inputs, stays_wide)) return;
  for (const Tensor& output : outputs) {
    output.storage().stays_wide = output.dtype() == DType::Float32;
  }
}

}  // namespace sporeling::detail
