#include "sporeling/devices/cpu/machinery/strided.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/normalization/channel_batch.h"
#include "sporeling/devices/cpu/normalization/wide_statistics.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/batch_statistics.h"
#include "sporeling/ops/normalization.h"

namespace sporeling::cpu {
namespace {

template <class T>
void find_slopes(const Tensor& given_scale, const Tensor& variance, double epsilon, T* slope) {
  const Tensor scale = contiguous(given_scale);
  std::transform(scale.data<T>(), scale.data<T>() + scale.numel(), variance.data<T>(), slope,
                 [=](T by, T spread) { return by * inverse_deviation(spread, epsilon); });
}

template <class E, class T = Wide<E>>
void normalize(const Batch<E>& batch, TensorSpan inputs, const Tensor& mean, const Tensor& variance,
               double epsilon, const Tensor& y) {
  const Tensor shift = contiguous(inputs[2]);
  const Scratch<T> slope(batch.channels());
  find_slopes(inputs[1], variance, epsilon, slope.data());
  batch.map(nullptr, {mean.data<T>(), slope.data(), shift.data<T>()}, y.data<E>());
}

template <class E, class T = Wide<E>>
void batch_statistics(const op::BatchStatistics& op, KernelCall& call) {
  const Batch<E> batch(call.inputs[0]);
  const Tensor mean = call.allocate();
  const Tensor variance = call.allocate();
  measure(batch, mean.data<T>(), variance.data<T>());
  if (overflowed(variance)) {
    run_in_float64(op, call.inputs, call);
    // The distance from the mean could overflow too, so such a channel goes without a center.
    Tensors& y = call.outputs;
    const Tensor is_wide = detail::cheap_reshape(y[1] == INFINITY, y[2].shape());
    y[4] = where(is_wide, y[4] - (y[2] * y[3]), y[4]);
    y[2] = where(is_wide, 0, y[2]);
    return;
  }
  std::copy_n(mean.data<T>(), batch.channels(), call.allocate().data<T>());
  find_slopes(call.inputs[1], variance, op.epsilon, call.allocate().data<T>());
  std::copy_n(contiguous(call.inputs[2]).data<T>(), batch.channels(), call.allocate().data<T>());
}

template <class E, class T = Wide<E>>
void batch_norm_train(const op::BatchNormTrain& op, KernelCall& call) {
  const Batch<E> batch(call.inputs[0]);
  const Tensor y = batch.lines.allocate(call);
  const Tensor mean = call.allocate();
  const Tensor variance = call.allocate();
  measure(batch, mean.data<T>(), variance.data<T>());
  normalize(batch, call.inputs, mean, variance, op.epsilon, y);
}

template <class E, class T = Wide<E>>
void batch_norm_infer(const op::BatchNormInfer& op, KernelCall& call) {
  const Batch<E> batch(call.inputs[0]);
  normalize(batch, call.inputs, contiguous(call.inputs[3]), contiguous(call.inputs[4]), op.epsilon,
            batch.lines.allocate(call));
}

template <class E, class T = Wide<E>>
void batch_norm_grad(const op::BatchNormGrad& op, KernelCall& call) {
  const Batch<E> batch(call.inputs[1]);
  const bool is_spare = is_expiring(call.inputs[0]);
  const Tensor gradient = batch.lines.alike(call.inputs[0]);
  const Tensor scale = contiguous(call.inputs[2]);
  const Tensor mean = contiguous(call.inputs[3]);
  const Tensor variance = contiguous(call.inputs[4]);
  const Tensor x_gradient = is_spare && gradient.is_same(call.inputs[0])
                                ? output_over(gradient, call)
                                : batch.lines.allocate(call);
  T* scale_gradient = call.allocate().data<T>();
  T* shift_gradient = call.allocate().data<T>();

  const int64_t channels = batch.channels();
  const Scratch<double> sums(2 * channels);
  batch.sum(gradient.data<E>(), mean.data<T>(), sums.data());
  const Scratch<T> slope(channels);
  const Scratch<T> offset(channels);
  const Scratch<T> gain(channels);
  const auto share = static_cast<T>(1 / batch.count());
  for (int64_t c = 0; c < channels; ++c) {
    const T inverse = inverse_deviation(variance.data<T>()[c], op.epsilon);
    shift_gradient[c] = static_cast<T>(sums[2 * c]);
    scale_gradient[c] = static_cast<T>(sums[(2 * c) + 1] * inverse);
    gain[c] = scale.data<T>()[c] * inverse;
    slope[c] = -gain[c] * inverse * scale_gradient[c] * share;
    offset[c] = -gain[c] * shift_gradient[c] * share;
  }
  batch.map(gradient.data<E>(), {mean.data<T>(), slope.data(), offset.data(), gain.data()},
            x_gradient.data<E>());
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::BatchNormTrain, []<class T> {
    return forward_in_range<op::BatchNormTrain, batch_norm_train<T>>;
  }>();
  add_floating_kernel<op::BatchStatistics, []<class T> { return batch_statistics<T>; }>();
  add_floating_kernel<op::BatchNormInfer, []<class T> { return batch_norm_infer<T>; }>();
  add_floating_kernel<op::BatchNormGrad, []<class T> {
    return backward_in_range<op::BatchNormGrad, batch_norm_grad<T>>;
  }>();
});

}  // namespace sporeling::cpu
