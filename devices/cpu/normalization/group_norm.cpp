#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/normalization/channel_batch.h"
#include "sporeling/devices/cpu/normalization/wide_statistics.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/normalization.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/view.h"

namespace sporeling::cpu {
namespace {

/// Calls `body(position, sample)` in parallel, or in turn if the samples are too few to share out.
template <class E, class Body>
void for_each_sample(const Tensor& x, const Body& body) {
  const int64_t samples = x.size(0);
  const int64_t threads = available_threads();
  const bool even = samples % threads == 0 || samples > 4 * threads;
  parallel_for(samples, even ? grain_for(x.numel() / samples) : samples,
               [&](int64_t begin, int64_t end) {
                 for (int64_t n = begin; n < end; ++n) body(n, Batch<E>(narrow(x, 0, n, 1)));
               });
}

/// The order of the axes of `x` in memory, if that keeps each sample together, or else row-major.
Dims order_by_samples(const Tensor& x) {
  const Dims order = nesting(x);
  return order[0] == 0 ? order : all_axes(x.rank());
}

template <class E, class T = Wide<E>>
void group_norm(const op::GroupNorm& op, KernelCall& call) {
  const Dims order = order_by_samples(call.inputs[0]);
  const Tensor x = arranged(call.inputs[0], order, kDTypeOf<E>);
  const Tensor scale = contiguous(call.inputs[1]);
  const Tensor shift = contiguous(call.inputs[2]);
  E* y = call.allocate(order).data<E>();
  T* means = call.allocate().data<T>();
  T* variances = call.allocate().data<T>();
  const int64_t run = x.size(1) / op.groups;
  for_each_sample<E>(x, [&](int64_t n, const Batch<E>& sample) {
    const Scratch<T> centers(x.size(1));
    const Scratch<T> spreads(x.size(1));
    const Scratch<T> slopes(x.size(1));
    measure(sample, centers.data(), spreads.data());
    for (int64_t first = 0, group = n * op.groups; first < x.size(1); first += run, ++group) {
      const auto count = static_cast<double>(run);
      const double mean = std::accumulate(&centers[first], &centers[first] + run, 0.0) / count;
      double squares = 0;
      for (int64_t c = first; c < first + run; ++c) {
        squares += spreads[c] + ((centers[c] - mean) * (centers[c] - mean));
      }
      means[group] = static_cast<T>(mean);
      variances[group] = static_cast<T>(squares / count);
      const T inverse = inverse_deviation(variances[group], op.epsilon);
      for (int64_t c = first; c < first + run; ++c) {
        centers[c] = means[group];
        slopes[c] = scale.data<T>()[c] * inverse;
      }
    }
    sample.map(nullptr, {centers.data(), slopes.data(), shift.data<T>()},
               y + (n * sample.lines.x.numel()));
  });
}

template <class E, class T = Wide<E>>
void group_norm_grad(const op::GroupNormGrad& op, KernelCall& call) {
  const Dims order = order_by_samples(call.inputs[1]);
  const Tensor gradient = arranged(call.inputs[0], order, kDTypeOf<E>);
  const Tensor x = arranged(call.inputs[1], order, kDTypeOf<E>);
  const Tensor scale = contiguous(call.inputs[2]);
  const Tensor mean = contiguous(call.inputs[3]);
  const Tensor variance = contiguous(call.inputs[4]);
  E* x_gradient = call.allocate(order).data<E>();
  const int64_t channels = x.size(1);
  const int64_t groups = mean.size(1);
  const int64_t run = channels / groups;
  const Tensor of_scale = Tensor::empty({x.size(0), channels}, kDTypeOf<T>, call.device);
  const Tensor of_shift = Tensor::empty({x.size(0), channels}, kDTypeOf<T>, call.device);
  for_each_sample<E>(x, [&](int64_t n, const Batch<E>& sample) {
    const int64_t start = n * sample.lines.x.numel();
    const Scratch<T> centers(channels);
    const Scratch<T> slopes(channels);
    const Scratch<T> offsets(channels);
    const Scratch<T> gains(channels);
    const Scratch<double> sums(2 * channels);
    for (int64_t c = 0; c < channels; ++c) centers[c] = mean.data<T>()[(n * groups) + (c / run)];
    sample.sum(gradient.data<E>() + start, centers.data(), sums.data());
    const double share = 1 / (sample.count() * static_cast<double>(run));
    for (int64_t first = 0, group = n * groups; first < channels; first += run, ++group) {
      const T inverse = inverse_deviation(variance.data<T>()[group], op.epsilon);
      double offset = 0;
      double slope = 0;
      for (int64_t c = first; c < first + run; ++c) {
        gains[c] = scale.data<T>()[c] * inverse;
        of_shift.data<T>()[(n * channels) + c] = static_cast<T>(sums[2 * c]);
        of_scale.data<T>()[(n * channels) + c] = static_cast<T>(sums[(2 * c) + 1] * inverse);
        offset -= gains[c] * sums[2 * c] * share;
        slope -= gains[c] * sums[(2 * c) + 1] * inverse * inverse * share;
      }
      std::fill_n(&offsets[first], run, static_cast<T>(offset));
      std::fill_n(&slopes[first], run, static_cast<T>(slope));
    }
    sample.map(gradient.data<E>() + start,
               {centers.data(), slopes.data(), offsets.data(), gains.data()}, x_gradient + start);
  });
  for (const Tensor& by_sample : {of_scale, of_shift}) call.outputs.push_back(sum(by_sample, {0}));
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::GroupNorm,
                      []<class T> { return forward_in_range<op::GroupNorm, group_norm<T>>; }>();
  add_floating_kernel<op::GroupNormGrad, []<class T> {
    return backward_in_range<op::GroupNormGrad, group_norm_grad<T>>;
  }>();
});

}  // namespace sporeling::cpu
