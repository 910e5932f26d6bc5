#include "sporeling/ops/resample.h"

#include <functional>

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/vision/resample.h"

namespace sporeling::cpu {
namespace {

/// Calls `line(source, target)` for each line if their elements are adjacent. Else it calls
/// `row(output, width, sources, target)` for each output of `width` neighbouring lines.
template <class T, class Line, class Row>
void for_each_output(const op::Resample& op, KernelCall& call, const Line& line, const Row& row) {
  const int64_t outputs = op.matrix->outputs;
  const Lines lines(call.inputs[0], op.axis);
  const T* x = lines.x.data<T>();
  T* y = call.allocate(lines.order).data<T>();
  const int64_t width = lines.inner;
  if (width == 1) {
    return parallel_for(lines.outer, grain_for(outputs * op.matrix->taps),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t i = begin; i < end; ++i)
                            line(x + (i * lines.length), y + (i * outputs));
                        });
  }
  parallel_for(lines.outer * outputs, grain_for(width), [&](int64_t begin, int64_t end) {
    const T* block = x + (begin / outputs * lines.length * width);
    int64_t output = begin % outputs;
    for (int64_t i = begin; i < end; ++i) {
      row(output, width, block, y + (i * width));
      if (++output == outputs) {
        output = 0;
        block += lines.length * width;
      }
    }
  });
}

template <class T>
void pick(const op::Resample& op, KernelCall& call) {
  const auto& sources = op.matrix->sources;
  for_each_output<T>(
      op, call,
      [&](const T* x, T* y) {
        std::ranges::transform(sources, y, [x](int32_t at) { return x[at]; });
      },
      [&](int64_t output, int64_t width, const T* x, T* y) {
        std::copy_n(x + (sources[output] * width), width, y);
      });
}

template <class T>
void blend(const op::Resample& op, KernelCall& call) {
  const op::Taps& matrix = *op.matrix;
  const std::vector<T> weights(matrix.weights.begin(), matrix.weights.end());
  const TapTable<T> table = {matrix.outputs, matrix.taps, matrix.sources.data(), weights.data()};
  const ResampleLoops<T>& loop = loops<ResampleLoops<T>>();
  for_each_output<T>(op, call, std::bind_front(loop.line, table), std::bind_front(loop.row, table));
}

template <class T>
void resample(const op::Resample& op, KernelCall& call) {
  const op::Taps& matrix = *op.matrix;
  if (matrix.taps == 1 && std::ranges::count(matrix.weights, 1) == matrix.outputs) {
    pick<T>(op, call);
  } else if constexpr (std::floating_point<T>) {
    blend<T>(op, call);
  } else {
    run_widened(call, [](KernelCall& wide) {
      blend<float>(*static_cast<const op::Resample*>(wide.attributes), wide);
    });
  }
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::Resample, []<class T> { return resample<T>; }>();
});

}  // namespace sporeling::cpu
