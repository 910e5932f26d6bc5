#include "sporeling/ops/resample.h"

#include "sporeling/devices/cpu/lines.h"
#include "sporeling/devices/cpu/simd/isa.h"
#include "sporeling/devices/cpu/simd/resample.h"
#include "sporeling/devices/cpu/widen.h"

namespace sporeling::cpu {
namespace {

template <class T>
void pick_line(const TapTable<T>& table, const T* x, T* y) {
  std::transform(table.sources, table.sources + table.outputs, y,
                 [=](int32_t at) { return x[at]; });
}

template <class T>
void resample_lines(const op::Resample& op, KernelCall& call) {
  const op::Taps& matrix = *op.matrix;
  const std::vector<T> weights(matrix.weights.begin(), matrix.weights.end());
  const TapTable<T> table = {matrix.outputs, matrix.taps, matrix.sources.data(), weights.data()};
  const ResampleLoops<T>& loop = loops<ResampleLoops<T>>();

  const bool copies = matrix.taps == 1 && std::ranges::count(weights, T{1}) == matrix.outputs;

  const Lines lines(call.inputs[0], op.axis);
  const T* x = lines.x.data<T>();
  T* y = call.allocate(lines.order).data<T>();
  const int64_t width = lines.inner;
  if (width == 1) {
    return parallel_for(lines.outer, grain_for(table.outputs * table.taps),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t i = begin; i < end; ++i) {
                            (copies ? pick_line<T> : loop.line)(table, x + (i * lines.length),
                                                                y + (i * table.outputs));
                          }
                        });
  }
  parallel_for(lines.outer * table.outputs, grain_for(width), [&](int64_t begin, int64_t end) {
    const T* block = x + (begin / table.outputs * lines.length * width);
    int64_t output = begin % table.outputs;
    for (int64_t i = begin; i < end; ++i) {
      if (copies) {
        std::copy_n(block + (table.sources[output] * width), width, y + (i * width));
      } else {
        loop.row(table, output, width, block, y + (i * width));
      }
      if (++output == table.outputs) {
        output = 0;
        block += lines.length * width;
      }
    }
  });
}

}  // namespace

void register_resample() {
  add_floating_kernel<op::Resample, []<std::floating_point T> { return resample_lines<T>; }>();
}

}  // namespace sporeling::cpu
