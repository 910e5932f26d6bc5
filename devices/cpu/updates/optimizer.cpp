#include "sporeling/ops/optimizer.h"

#include <vector>

#include "sporeling/devices/cpu/indexing/indexed_moves.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/strided.h"
#include "sporeling/devices/cpu/simd/updates/optimizer.h"

namespace sporeling::cpu {
namespace {

constexpr size_t kMaxArrays = 4;
constexpr int64_t kLeastShare = 1024;

/// A weight, its states and its gradient, all dense and in one order.
class Group {
 public:
  Group(const Tensors& arrays, const OptimizerLoops::Steps& steps, const StepSettings& settings)
      : count_(arrays.size()),
        dtype_(arrays[0].dtype()),
        step_(dtype_ == DType::Float64 ? steps.float64 : steps.float32),
        settings_(settings) {
    for (size_t i = 0; i < count_; ++i) {
      data_[i] = arrays[i].data();
      items_[i] = item_size(arrays[i].dtype());
    }
  }

  /// Updates `size` elements from `first` on. Their gradients start at `first_gradient`.
  void step(int64_t first, int64_t first_gradient, int64_t size) const {
    if (is_half(dtype_)) return step_halves(first, first_gradient, size);
    step_(starts(first, first_gradient).data(), settings_, size);
  }

  void prefetch(int64_t first, int64_t size) const {
    for (size_t i = 0; i + 1 < count_; ++i) {
      indexed::prefetch_run(data_[i] + (first * items_[i]), size * items_[i]);
    }
  }

 private:
  using Starts = std::array<void*, kMaxArrays>;

  Starts starts(int64_t first, int64_t first_gradient) const {
    Starts found{};
    for (size_t i = 0; i < count_; ++i) {
      found[i] = data_[i] + ((i + 1 < count_ ? first : first_gradient) * items_[i]);
    }
    return found;
  }

  void step_halves(int64_t first, int64_t first_gradient, int64_t size) const {
    constexpr int64_t kBlock = 512;
    alignas(64) std::array<std::array<float, kBlock>, kMaxArrays> blocks;
    for (int64_t done = 0; done < size; done += kBlock) {
      const int64_t count = std::min(kBlock, size - done);
      const Starts stored = starts(first + done, first_gradient + done);
      Starts wide = stored;
      for (size_t i = 0; i < count_; ++i) {
        if (items_[i] != items_[0]) continue;
        wide[i] = blocks[i].data();
        convert_elements(wide[i], DType::Float32, stored[i], dtype_, count);
      }
      step_(wide.data(), settings_, count);
      for (size_t i = 0; i + 1 < count_; ++i) {
        if (wide[i] != stored[i])
          convert_elements(stored[i], dtype_, wide[i], DType::Float32, count);
      }
    }
  }

  size_t count_;
  DType dtype_;
  OptimizerLoops::Step step_;
  const StepSettings& settings_;
  std::array<std::byte*, kMaxArrays> data_{};
  std::array<int64_t, kMaxArrays> items_{};
};

/// A thread takes the same part of each weight as it does in a layer's product, and so finds it in
/// its own cache. Small weights go to the threads in turn.
void step_whole(const std::vector<Tensors>& groups, const OptimizerLoops::Steps& steps,
                const StepSettings& settings) {
  int64_t total = 0;
  for (const Tensors& arrays : groups) total += arrays[0].numel();
  const int64_t shares = std::clamp<int64_t>(total / grain_for(2), 1, available_threads());
  parallel_for(shares, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < std::ssize(groups); ++i) {
      const int64_t size = groups[i][0].numel();
      if (size >= shares * kLeastShare) {
        const int64_t first = size * begin / shares;
        Group(groups[i], steps, settings).step(first, first, (size * end / shares) - first);
      } else if (size > 0 && i % shares >= begin && i % shares < end) {
        Group(groups[i], steps, settings).step(0, 0, size);
      }
    }
  });
}

void step_rows(const Tensors& arrays, const Tensor& indices, const OptimizerLoops::Steps& steps,
               const StepSettings& settings) {
  if (arrays.back().numel() == 0) return;
  const Tensor wide = arranged(indices, {0}, DType::Int64);
  const std::span rows(wide.data<const int64_t>(), wide.numel());
  indexed::check_indices(op::AdamRowStep::kName, wide, 0, {arrays[0].size(0), false});
  // Threads would meet at a row that came twice.
  if (const auto fall = std::ranges::adjacent_find(rows, std::greater_equal());
      fall != rows.end()) {
    fail<ValueError>(op::AdamRowStep::kName, "the rows must increase, but got ", fall[1], " after ",
                     fall[0]);
  }
  const int64_t width = arrays.back().numel() / wide.numel();
  const Group group(arrays, steps, settings);
  // A row costs a wait for memory, whatever its width.
  parallel_for(wide.numel(), grain_for(64 + (2 * width)), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (i + indexed::kRowsAhead < end)
        group.prefetch(rows[i + indexed::kRowsAhead] * width, width);
      group.step(rows[i] * width, i * width, width);
    }
  });
}

/// The first `written` lists of `count` inputs are the weights and their states.
void step_all(TensorSpan inputs, size_t count, size_t written, bool nesterov,
              const OptimizerLoops::Steps& steps, const Tensor& rows = {}) {
  StepSettings settings{.nesterov = nesterov};
  const TensorSpan hyperparameters = inputs.subspan((written + 1) * count);
  for (size_t i = 0; i < hyperparameters.size(); ++i) {
    const Tensor& value = hyperparameters[i];
    convert_elements(&settings.values[i], DType::Float64, value.data(), value.dtype(), 1);
  }

  std::vector<Tensors> groups(count);
  for (size_t i = 0; i < count; ++i) {
    const Tensor& weight = inputs[i];
    for (size_t list = 0; list <= written; ++list) {
      const Tensor& x = inputs[(list * count) + i];
      const bool row_major = weight.is_contiguous() && x.is_contiguous();
      const auto order = [&] {
        return rows.defined() ? all_axes(x.rank()) : memory_order(weight.strides());
      };
      groups[i].push_back(row_major ? x : arranged(x, order(), x.dtype()));
    }
  }

  if (rows.defined()) {
    for (const Tensors& arrays : groups) step_rows(arrays, rows, steps, settings);
  } else {
    step_whole(groups, steps, settings);
  }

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

void adam_rows(const op::AdamRowStep& op, KernelCall& call) {
  step_all(call.inputs.first(call.inputs.size() - 1), op.count, 3, op.nesterov,
           loops<OptimizerLoops>().adam, call.inputs.back());
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::MomentumStep, momentum>();
  add_kernel<op::AdamStep, adam>();
  add_kernel<op::AdamRowStep, adam_rows>();
});

}  // namespace sporeling::cpu
