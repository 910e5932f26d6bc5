#include "sporeling/ops/optimizer.h"

#include <vector>

#include "sporeling/devices/cpu/kernels.h"
#include "sporeling/devices/cpu/simd/optimizer.h"
#include "sporeling/devices/cpu/strided.h"

namespace sporeling::cpu {
namespace {

constexpr size_t kMaxArrays = 4;

/// A weight, its states and its gradient, all dense and in one order.
struct Group {
  Tensors arrays;
  /// How many elements all the groups before this one have.
  int64_t start;
};

void step_halves(const Tensors& arrays, OptimizerLoops::Step step, const StepSettings& settings,
                 int64_t begin, int64_t end) {
  constexpr int64_t kBlock = 512;
  alignas(64) std::array<std::array<float, kBlock>, kMaxArrays> blocks;
  std::array<void*, kMaxArrays> wide{};
  const DType dtype = arrays[0].dtype();
  for (int64_t first = begin; first < end; first += kBlock) {
    const int64_t count = std::min(kBlock, end - first);
    for (size_t i = 0; i < arrays.size(); ++i) {
      wide[i] = blocks[i].data();
      convert_elements(wide[i], DType::Float32, arrays[i].data<uint16_t>() + first, dtype, count);
    }
    step(wide.data(), settings, count);
    for (size_t i = 0; i + 1 < arrays.size(); ++i) {
      convert_elements(arrays[i].data<uint16_t>() + first, dtype, wide[i], DType::Float32, count);
    }
  }
}

void step_group(const Tensors& arrays, const OptimizerLoops::Steps& steps,
                const StepSettings& settings, int64_t begin, int64_t end) {
  const DType dtype = arrays[0].dtype();
  if (is_half(dtype)) return step_halves(arrays, steps.float32, settings, begin, end);
  std::array<void*, kMaxArrays> starts{};
  for (size_t i = 0; i < arrays.size(); ++i) {
    starts[i] = arrays[i].data() + (begin * item_size(dtype));
  }
  (dtype == DType::Float64 ? steps.float64 : steps.float32)(starts.data(), settings, end - begin);
}

/// The first `written` lists of `count` inputs are the weights and their states.
void step_all(TensorSpan inputs, size_t count, size_t written, bool nesterov,
              const OptimizerLoops::Steps& steps) {
  StepSettings settings{.nesterov = nesterov};
  const TensorSpan hyperparameters = inputs.subspan((written + 1) * count);
  for (size_t i = 0; i < hyperparameters.size(); ++i) {
    const Tensor& value = hyperparameters[i];
    convert_elements(&settings.values[i], DType::Float64, value.data(), value.dtype(), 1);
  }

  std::vector<Group> groups(count);
  int64_t total = 0;
  for (size_t i = 0; i < count; ++i) {
    const Tensor& weight = inputs[i];
    for (size_t list = 0; list <= written; ++list) {
      const Tensor& x = inputs[(list * count) + i];
      const bool row_major = weight.is_contiguous() && x.is_contiguous();
      groups[i].arrays.push_back(
          row_major ? x : arranged(x, memory_order(weight.strides()), weight.dtype()));
    }
    groups[i].start = std::exchange(total, total + weight.numel());
  }

  parallel_for(total, grain_for(2), [&](int64_t begin, int64_t end) {
    for (const auto& [arrays, start] : groups) {
      const int64_t first = std::max<int64_t>(begin - start, 0);
      const int64_t last = std::min(end - start, arrays[0].numel());
      if (first < last) step_group(arrays, steps, settings, first, last);
    }
  });

  for (size_t i = 0; i < written * count; ++i) {
    const Tensor& x = inputs[i];
    const Tensor& updated = groups[i % count].arrays[i / count];
    if (!updated.is_same(x) && x.numel() > 0) {
      copy_strided(x.shape(), {x, x.shape()}, {updated, x.shape()});
    }
  }
}

void momentum(const op::MomentumStep& op, KernelCall& call) {
  step_all(call.inputs, op.count, 2, op.nesterov, loops<OptimizerLoops>().momentum);
}

void adam(const op::AdamStep& op, KernelCall& call) {
  step_all(call.inputs, op.count, 3, op.nesterov, loops<OptimizerLoops>().adam);
}

}  // namespace

void register_optimizer() {
  add_kernel<op::MomentumStep, momentum>();
  add_kernel<op::AdamStep, adam>();
}

}  // namespace sporeling::cpu
