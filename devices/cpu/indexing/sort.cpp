#include "sporeling/ops/sort.h"

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/indexing/sort.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {
namespace {

// What each element of the result costs, in the cheap operations of `grain_for`.
constexpr int64_t kWorkPerResult = 32;

/// `Bits` is an integer as wide as an element. The lines of all three tensors are dense.
template <class Bits>
void sort_lines(const op::Sort& op, const Tensor& x, const Tensor& values, const Tensor& indices) {
  using Key = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;
  const auto& loops = cpu::loops<SortLoops<Key>>();
  const int64_t length = x.size(op.axis);
  const int64_t grain = grain_for(length + (op.count * kWorkPerResult));
  parallel_for(x.numel() / length, grain, [&](int64_t begin, int64_t end) {
    const Scratch<Key> keys(2 * length);
    const Scratch<int64_t> positions(2 * length);
    for (int64_t line = begin; line < end; ++line) {
      const Bits* elements = x.data<Bits>() + (line * length);
      loops.encode[index_of(x.dtype())](elements, length, op.descending, keys.data());
      loops.order(keys.data(), length, op.count, keys.data() + length, positions.data());
      std::copy_n(positions.data(), op.count, indices.data<int64_t>() + (line * op.count));
      std::transform(positions.data(), positions.data() + op.count,
                     values.data<Bits>() + (line * op.count),
                     [elements](int64_t position) { return elements[position]; });
    }
  });
}

void sort_kernel(const op::Sort& op, KernelCall& call) {
  const Tensor& input = call.inputs[0];
  const Dims order = order_with_last(input.rank(), op.axis);
  const Tensor x = arranged(input, order, input.dtype());
  const Tensor values = call.allocate(order);
  const Tensor indices = call.allocate(order);
  switch (item_size(x.dtype())) {
    case 1:
      return sort_lines<uint8_t>(op, x, values, indices);
    case 2:
      return sort_lines<uint16_t>(op, x, values, indices);
    case 4:
      return sort_lines<uint32_t>(op, x, values, indices);
    default:
      return sort_lines<uint64_t>(op, x, values, indices);
  }
}

}  // namespace

const Kernels kKernels([] { add_widening_kernel<op::Sort, sort_kernel>(); });

}  // namespace sporeling::cpu
