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

}  // namespace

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
  // A witness takes each output for new memory.
  const bool keeps = is_half(dtype) && x.dtype() != dtype && x.numel() >= kLeastKept &&
                     mode().witness == nullptr && has_kernel<op::KeptCast>(x.device());
  return keeps ? compute(op::KeptCast{dtype}, {x}) : cast(x, dtype);
}

void inherit_width(TensorSpan inputs, TensorSpan outputs) {
  if (std::ranges::none_of(inputs, stays_wide)) return;
  for (const Tensor& output : outputs) {
    output.storage().stays_wide = output.dtype() == DType::Float32;
  }
}

}  // namespace sporeling::detail
