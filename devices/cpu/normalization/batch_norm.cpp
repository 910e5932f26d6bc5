#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/normalization/channel_batch.h"
#include "sporeling/devices/cpu/normalization/wide_statistics.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/normalization.h"

namespace sporeling::cpu {
namespace {

template <class E, class T = Wide<E>>
void normalize(const Batch<E>& batch, TensorSpan inputs, const Tensor& mean, const Tensor& variance,
               double epsilon, const Tensor& y) {
  const Tensor scale = contiguous(inputs[1]);
  const Tensor shift = contiguous(inputs[2]);
  const Scratch<T> slope(batch.channels());
  std::transform(scale.data<T>(), scale.data<T>() + batch.channels(), variance.data<T>(),
                 slope.data(),
                 [=](T by, T spread) { return by * inverse_deviation(spread, epsilon); });
  batch.map(nullptr, {mean.data<T>(), slope.data(), shift.data<T>()}, y.data<E>());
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
  const Tensor gradient = batch.lines.alike(call.inputs[0]);
  const Tensor scale = contiguous(call.inputs[2]);
  const Tensor mean = contiguous(call.inputs[3]);
  const Tensor variance = contiguous(call.inputs[4]);
  const Tensor x_gradient = batch.lines.allocate(call);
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
  add_floating_kernel<op::BatchNormInfer, []<class T> { return batch_norm_infer<T>; }>();
  add_floating_kernel<op::BatchNormGrad, []<class T> {
    return backward_in_range<op::BatchNormGrad, batch_norm_grad<T>>;
  }>();
});

}  // namespace sporeling::cpu
