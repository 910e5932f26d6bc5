#include "sporeling/ops/distance.h"

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/reduction/distance.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kSide = 64;

/// The matrices of `Pairs`, in batches of one shape. Only `down` may have any strides.
template <class T>
Tensor fold_pairs(Gap gap, const Tensor& given_down, const Tensor& across, const Tensor& own) {
  Shape shape = given_down.shape();
  const int64_t rows = given_down.size(-2);
  const int64_t depth = given_down.size(-1);
  const int64_t columns = shape.back() = across.size(-1);
  const int64_t count = product(shape, 0, std::ssize(shape) - 2);
  const Tensor down = detail::cheap_reshape(given_down, {count, rows, depth});
  Tensor out = Tensor::empty(shape, down.dtype(), down.device());
  const auto loop = loops<DistanceLoops<T>>().by_gap[static_cast<size_t>(gap)];
  const int64_t bands = divide_up(rows, kSide);
  const int64_t strips = divide_up(columns, kSide);
  const int64_t grain =
      grain_for(std::min(rows, kSide) * std::min(columns, kSide) * (depth + 8) / 8);
  parallel_for(count * bands * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t item = i / (bands * strips);
      const int64_t row = i / strips % bands * kSide;
      const int64_t column = i % strips * kSide;
      const int64_t corner = (((item * rows) + row) * columns) + column;
      const Dims& steps = down.strides();
      loop({down.data<T>() + (item * steps[0]) + (row * steps[1]), steps[1], steps[2],
            across.data<T>() + (item * depth * columns) + column,
            own.defined() ? own.data<T>() + corner : nullptr, out.data<T>() + corner, columns,
            std::min(kSide, rows - row), std::min(kSide, columns - column), depth});
    }
  });
  return out;
}

template <class T>
void distances(const op::Distances& op, KernelCall& call) {
  const Gap gap = op.order == 1 ? Gap::Size : op.order == 2 ? Gap::Square : Gap::Largest;
  // Few columns would leave lanes empty.
  const bool turned = call.inputs[1].size(-2) < std::min<int64_t>(call.inputs[0].size(-2), 16);
  const Tensor across = contiguous(transpose(call.inputs[turned ? 0 : 1]));
  const Tensor out = fold_pairs<T>(gap, call.inputs[turned ? 1 : 0], across, {});
  call.outputs.push_back(turned ? detail::row_major_copy(transpose(out)) : out);
}

template <class T>
void pulls(const op::Pulls& op, KernelCall& call) {
  const Tensor out =
      fold_pairs<T>(op.signs ? Gap::SignPull : Gap::Pull, transpose(call.inputs[0]),
                    contiguous(call.inputs[2]), contiguous(transpose(call.inputs[1])));
  copy_into(call.allocate(), transpose(out));
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::Distances, []<std::floating_point T> { return distances<T>; }>();
  add_floating_kernel<op::Pulls, []<std::floating_point T> { return pulls<T>; }>();
});

}  // namespace sporeling::cpu
