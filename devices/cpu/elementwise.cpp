#include "sporeling/devices/cpu/simd/elementwise.h"

#include <map>
#include <utility>

#include "sporeling/devices/cpu/kernels.h"
#include "sporeling/devices/cpu/strided.h"

namespace sporeling::cpu {
namespace {

using op::TypeRule;

static_assert(op::kMaxOperands < Tiling::kMaxViews);

struct ElementwiseKernel {
  TypeRule rule{};
  /// By the dtype of the computation.
  std::array<Mapping, kDTypeCount> mappings;
};

std::map<op::Elementwise*, ElementwiseKernel>& kernels() {
  // Never destroyed, since another thread may still compute while the process exits.
  static auto* const kKernels = new std::map<op::Elementwise*, ElementwiseKernel>;
  return *kKernels;
}

/// The dtype whose loops serve one that has none.
DType stand_in(DType dtype) {
  if (is_floating(dtype)) return widened(dtype);
  if (dtype == DType::UInt32) return DType::Int64;
  return item_size(dtype) < 4 ? DType::Int32 : dtype;
}

/// Runs a call whose operands are each row-major or a single element, if that needs little room.
/// Most small calls end here, and so skip the cost of tiling.
bool map_flat(const Mapping& mapping, const Tensor& result, TensorSpan inputs) {
  constexpr int64_t kRoom = 256;
  alignas(64) std::array<std::array<double, kRoom>, op::kMaxOperands> buffers;
  std::array<const void*, op::kMaxOperands> operands{};
  const int64_t count = result.numel();
  if (result.dtype() != mapping.dtypes[0] || !result.is_contiguous()) return false;
  if (count >= 2 * mapping.grain) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i];
    const DType dtype = mapping.dtypes[i + 1];
    if (!x.is_contiguous()) return false;
    operands[i] = x.data();
    if (x.numel() == count && x.dtype() == dtype) continue;
    if (count > kRoom || (x.numel() != count && x.numel() != 1)) return false;
    convert_elements(buffers[i].data(), dtype, x.data(), x.dtype(), x.numel());
    if (x.numel() != count) fill_elements(buffers[i].data(), buffers[i].data(), dtype, count);
    operands[i] = buffers[i].data();
  }
  mapping.loop(result.data(), operands.data(), count);
  return true;
}

void map(const Mapping& mapping, const Tensor& result, TensorSpan inputs) {
  if (map_flat(mapping, result, inputs)) return;
  SmallVector<Strided, Tiling::kMaxViews> views;
  views.push_back({result, result.shape()});
  for (const Tensor& x : inputs) views.push_back({x, result.shape()});
  map_strided(mapping, result.shape(), views);
}

/// A wider loop must not see more of a literal than the tensor could hold: float16's nearest value
/// to 0.1 equals 0.1. Nor less, where int32 cannot hold an integer.
void compare(const ElementwiseKernel& kernel, DType dtype, KernelCall& call) {
  Tensors operands;
  for (const Tensor& x : call.inputs) {
    operands.push_back(x);
    if (!x.is_literal()) continue;
    if (is_half(dtype)) {
      operands.back() = Tensor::empty({}, dtype, call.device);
      x.literal_value().store(operands.back().data(), dtype);
    } else if (stand_in(dtype) == DType::Int32 &&
               !std::in_range<int32_t>(x.literal_value().as<int64_t>())) {
      dtype = DType::Int64;
    }
  }
  map(kernel.mappings[index_of(dtype)], call.outputs[0], operands);
}

void run(KernelCall& call) {
  const auto& kernel = *static_cast<const ElementwiseKernel*>(call.kernel_data);
  const DType dtype = kernel.rule == TypeRule::Logical
                          ? DType::Bool
                          : static_cast<const op::ElementwiseTypes*>(call.attributes)->compute;
  const Mapping& mapping = kernel.mappings[index_of(dtype)];
  if (mapping.loop == nullptr) {
    fail<TypeError>(call.op, "the operands must have a dtype that it supports, but got ", dtype);
  }
  if (call.outputs.empty()) allocate_like_inputs(call);
  if (kernel.rule == TypeRule::Predicate) return compare(kernel, dtype, call);
  map(mapping, call.outputs[0], call.inputs);
}

}  // namespace

void add_loop(op::Elementwise& op, DType dtype, TypedLoop loop) {
  Mapping mapping{.loop = loop.run, .grain = kStreamingGrain / static_cast<int64_t>(loop.cost)};
  mapping.dtypes.fill(loop.dtype);
  if (op.types == TypeRule::Predicate) mapping.dtypes[0] = DType::Bool;
  if (op.types == TypeRule::Select) mapping.dtypes[1] = DType::Bool;

  ElementwiseKernel& kernel = kernels()[&op];
  kernel.rule = op.types;
  kernel.mappings[index_of(dtype)] = mapping;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (kernel.mappings[i].loop == nullptr && stand_in(static_cast<DType>(i)) == dtype) {
      kernel.mappings[i] = mapping;
    }
  }
}

void register_elementwise() {
  loops<ArithmeticLoops>().add();
  loops<FunctionLoops>().add();
  add_scalar_loops();
  for (auto& [op, kernel] : kernels()) {
    register_kernel(*op, DeviceKind::Cpu, {.run = run, .data = &kernel});
  }
}

}  // namespace sporeling::cpu
