#include "sporeling/ops/sample.h"

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/vision/sample.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

/// Runs `loop` in parallel on pieces of so many channels and points. `values` is row-major.
template <class T>
void in_pieces(void (*loop)(const Points<T>&), const op::Interpolation& op, const Tensor& images,
               const Tensor& values, TensorSpan given, int64_t channels, int64_t points) {
  Tensors positions;
  for (const Tensor& x : given) positions.push_back(contiguous(x));
  const int64_t across = divide_up(values.size(1), channels);
  const int64_t along = divide_up(values.size(2), points);
  const int64_t grain = grain_for(4 * (channels + 2) * points);
  parallel_for(values.size(0) * across * along, grain, [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t image = piece / (across * along);
      const int64_t channel = piece / along % across * channels;
      const int64_t point = piece % along * points;
      Points<T> task = {.rank = std::ssize(positions),
                        .nearest = op.nearest,
                        .slopes = op.slopes,
                        .count = std::min(points, values.size(2) - point),
                        .channels = std::min(channels, values.size(1) - channel),
                        .image = images.data<T>() + (image * images.strides()[0]) +
                                 (channel * images.strides()[1]),
                        .image_step = images.strides()[1],
                        .values = values.data<T>() +
                                  (((image * values.size(1)) + channel) * values.size(2)) + point,
                        .values_step = values.size(2)};
      for (int64_t axis = 0; axis < task.rank; ++axis) {
        task.axes[axis] = {positions[axis].data<T>() + (image * values.size(2)) + point,
                           images.size(2 + axis), images.strides()[2 + axis]};
      }
      loop(task);
    }
  });
}

template <class T>
void read(const op::Sample& op, KernelCall& call) {
  const Tensor images = cast(call.inputs[0], kDTypeOf<T>);
  const Tensor values = call.allocate();
  if (images.numel() == 0) return copy_into(values, 0);
  in_pieces(loops<SampleLoops<T>>().read, op, images, values, call.inputs.subspan(1),
            std::min<int64_t>(values.size(1), 16), std::min<int64_t>(values.size(2), 1024));
}

void sample(const op::Sample& op, KernelCall& call) {
  const Tensor& images = call.inputs[0];
  // A few points are not worth widening whole images for.
  if (is_half(images.dtype()) && 8 * call.inputs[1].numel() * images.size(1) < images.numel()) {
    return copy_into(call.allocate(), op.compose(call.inputs)[0]);
  }
  (call.specs[0].dtype == DType::Float32 ? read<float> : read<double>)(op, call);
}

/// A thread has all the points of its channels, so that each sum has one order.
template <class T>
void spread(const op::SpreadSamples& op, KernelCall& call) {
  const Tensor values = contiguous(call.inputs[0]);
  const Tensor images = call.allocate();
  copy_into(images, 0);
  if (values.numel() == 0) return;
  in_pieces(loops<SampleLoops<T>>().spread, op, images, values, call.inputs.subspan(1),
            std::min<int64_t>(values.size(1), 4), values.size(2));
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Sample, sample>();
  add_floating_kernel<op::SpreadSamples, []<std::floating_point T> { return spread<T>; }>();
});

}  // namespace sporeling::cpu
