#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"

#include <map>

#include "sporeling/devices/cpu/elementwise/mappings.h"
#include "sporeling/devices/cpu/machinery/kernels.h"

namespace sporeling::cpu {
namespace {

using op::TypeRule;

static_assert(op::kMaxOperands < Tiling::kMaxViews);

/// An op's loops, by the dtype of the computation.
struct Mappings {
  std::array<Mapping, kDTypeCount> general;
  std::array<Mapping, kDTypeCount> of_halves;
};

std::map<op::Elementwise*, Mappings>& kernels() {
  // Never destroyed, since another thread may still compute while the process exits.
  static auto* const kMappings = new std::map<op::Elementwise*, Mappings>;
  return *kMappings;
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

const Mapping& choose_mapping(const KernelCall& call, DType dtype) {
  const auto& mappings = *static_cast<const Mappings*>(call.kernel_data);
  const Mapping& shortcut = mappings.of_halves[index_of(dtype)];
  const auto is_narrow = [&](const Tensor& x) { return x.dtype() == dtype; };
  return is_half(dtype) && shortcut.loop != nullptr && call.specs[0].dtype == dtype &&
                 std::ranges::all_of(call.inputs, is_narrow)
             ? shortcut
             : mappings.general[index_of(dtype)];
}

void run(KernelCall& call) {
  const DType dtype = static_cast<const op::ElementwiseTypes*>(call.attributes)->compute;
  const Mapping& mapping = choose_mapping(call, dtype);
  if (mapping.loop == nullptr) {
    fail<TypeError>(call.op, "the operands must have a dtype that it supports, but got ", dtype);
  }
  if (call.outputs.empty()) allocate_like_inputs(call);
  const Tensor& result = call.outputs[0];
  if (map_flat(mapping, result, call.inputs)) return;
  SmallVector<Strided, Tiling::kMaxViews> views;
  views.push_back({result, result.shape()});
  for (const Tensor& x : call.inputs) views.push_back({x, result.shape()});
  map_strided(mapping, result.shape(), views);
}

}  // namespace

const Mapping& mapping_of(const op::Elementwise& op, DType dtype) {
  return static_cast<const Mappings*>(op.kernel(DeviceKind::Cpu).data)->general[index_of(dtype)];
}

void add_loop(op::Elementwise& op, DType dtype, TypedLoop loop) {
  Mapping mapping{.loop = loop.run, .grain = kCheapGrain / static_cast<int64_t>(loop.cost)};
  mapping.dtypes.fill(loop.dtype);
  if (op.types == TypeRule::Predicate) mapping.dtypes[0] = DType::Bool;
  if (op.types == TypeRule::Select) mapping.dtypes[1] = DType::Bool;

  auto& mappings = kernels()[&op].general;
  mappings[index_of(dtype)] = mapping;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (mappings[i].loop == nullptr && stand_in(static_cast<DType>(i)) == dtype) {
      mappings[i] = mapping;
    }
  }
}

void add_half_loop(op::Elementwise& op, DType dtype, Loop loop) {
  Mapping& mapping = kernels()[&op].of_halves[index_of(dtype)];
  mapping = {.loop = loop, .grain = kCheapGrain};
  mapping.dtypes.fill(dtype);
}

const Kernels kKernels([] {
  loops<ArithmeticLoops>().add();
  loops<FunctionLoops>().add();
  loops<GammaLoops>().add();
  loops<BesselLoops>().add();
  add_scalar_loops();
  for (auto& [op, mappings] : kernels()) {
    register_kernel(*op, DeviceKind::Cpu, {.run = run, .data = &mappings});
  }
});

}  // namespace sporeling::cpu
