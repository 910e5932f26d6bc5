#include "sporeling/ops/optimizer.h"

#include <vector>

#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/strided.h"
#include "sporeling/devices/cpu/simd/updates/optimizer.h"

namespace sporeling::cpu {
namespace {

constexpr size_t kMaxArrays = 4;
constexpr int64_t kLeastShare = 1024;

void step_halves(const Tensors& arrays, OptimizerLoops::Step step, const StepSettings& settings,
                 int64_t begin, int64_t end) {
  constexpr int64_t kBlock = 512;
  alignas(64) std::array<std::array<float, kBlock>, kMaxArrays> blocks;
  std::array<void*, kMaxArrays> wide{};
  const DType dtype = arrays[0].dtype();
  for (int64_t first = begin; first < end; first += kBlock) {
    const int64_t count = std::min(kBlock, end - first);
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i].dtype() != dtype) {
        wide[i] = arrays[i].data<float>() + first;
        continue;
      }
      wide[i] = blocks[i].data();
      convert_elements(wide[i], DType::Float32, arrays[i].data<uint16_t>() + first, dtype, count);
    }
    step(wide.data(), settings, count);
    for (size_t i = 0; i + 1 < arrays.size(); ++i) {
      if (arrays[i].dtype() != dtype) continue;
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

  // For each weight: itself, its states and its gradient, all dense and in one order.
  std::vector<Tensors> groups(count);
  int64_t total = 0;
  for (size_t i = 0; i < count; ++i) {
    const Tensor& weight = inputs[i];
    for (size_t list = 0; list <= written; ++list) {
      const Tensor& x = inputs[(list * count) + i];
      const bool row_major = weight.is_contiguous() && x.is_contiguous();
      groups[i].push_back(row_major ? x : arranged(x, memory_order(weight.strides()), x.dtype()));
    }
    total += weight.numel();
  }

  // A thread takes the same part of each weight as it does in a layer's product, and so finds it in
  // its own cache. Small weights go to the threads in turn.
  const int64_t shares = std::clamp<int64_t>(total / grain_for(2), 1, available_threads());
  parallel_for(shares, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < std::ssize(groups); ++i) {
      const int64_t size = groups[i][0].numel();
      if (size >= shares * kLeastShare) {
        step_group(groups[i], steps, settings, size * begin / shares, size * end / shares);
      } else if (size > 0 && i % shares >= begin && i % shares < end) {
        step_group(groups[i], steps, settings, 0, size);
      }
    }
  });

  for (size_t i = 0; i < written * count; ++i) {
    const Tensor& x = inputs[i];
    const Tensor& updated = groups[i % count][i / count];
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

const Kernels kKernels([] {
  add_kernel<op::MomentumStep, momentum>();
  add_kernel<op::AdamStep, adam>();
});

}  // namespace sporeling::cpu
