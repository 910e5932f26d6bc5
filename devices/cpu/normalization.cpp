#include "sporeling/ops/normalization.h"

#include <cmath>
#include <numeric>

#include "sporeling/devices/cpu/lines.h"
#include "sporeling/devices/cpu/scratch.h"
#include "sporeling/devices/cpu/simd/isa.h"
#include "sporeling/devices/cpu/simd/normalization.h"
#include "sporeling/devices/cpu/widen.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/view.h"

namespace sporeling::cpu {
namespace {

// The lanes of the widest vector.
constexpr int64_t kVectorWidth = 16;
// A batch is summed in blocks of rows that depend on its shape alone.
constexpr int64_t kMaxBlocks = 64;
constexpr int64_t kMinBlockElements = 16384;
constexpr int64_t kMinBlockValuesPerChannel = 128;
constexpr int64_t kRowsPerLayerBlock = 64;

/// A batch as rows of columns, where each column belongs to one channel. To fill whole vectors,
/// a row may hold the channels several times over, and small planes give a column per element.
template <class T>
class Batch {
 public:
  explicit Batch(const Tensor& x)
      : lines(x, 1), slab_{lines.outer, lines.length * lines.inner, lines.length, lines.inner} {
    if (slab_.plane < kVectorWidth) {
      run_ = std::exchange(slab_.plane, 1);
      if (slab_.stride < 4 * kVectorWidth && x.numel() >= kMinBlockElements / 16) {
        repeats_ = std::gcd(slab_.rows, kVectorWidth);
      }
      slab_.rows /= repeats_;
      slab_.channels = slab_.stride *= repeats_;
    }
    block_rows_ = std::max({divide_up(slab_.rows, kMaxBlocks), kMinBlockElements / slab_.stride,
                            divide_up(kMinBlockValuesPerChannel, slab_.plane)});
    blocks_ = divide_up(slab_.rows, block_rows_);
  }

  int64_t channels() const { return lines.length; }
  /// How many values each channel has.
  double count() const { return static_cast<double>(lines.outer * lines.inner); }

  /// Writes each channel's two sums of `sum_channels`, side by side.
  void sum(const T* gradient, const T* center, double* sums) const {
    const int64_t columns = slab_.channels;
    const Scratch<T> centers(columns);
    spread(center, centers.data());
    const Scratch<double> partial(2 * blocks_ * columns);
    for_each_slab([&](const Slab& slab, int64_t block, int64_t column, int64_t at) {
      double* first = &partial[(2 * block * columns) + column];
      loops<NormalizationLoops<T>>().sum_channels(slab, lines.x.data<T>() + at,
                                                  gradient ? gradient + at : nullptr,
                                                  &centers[column], first, first + columns);
    });
    for (int64_t block = 1; block < blocks_; ++block) {
      for (int64_t i = 0; i < 2 * columns; ++i) partial[i] += partial[(2 * block * columns) + i];
    }
    std::fill_n(sums, 2 * channels(), 0.0);
    for_each_column([&](int64_t column, int64_t channel) {
      sums[2 * channel] += partial[column];
      sums[(2 * channel) + 1] += partial[columns + column];
    });
  }

  void map(const T* gradient, const ChannelMap<T>& map, T* out) const {
    const int64_t columns = slab_.channels;
    const Scratch<T> table(4 * columns);
    spread(map.center, &table[0]);
    spread(map.slope, &table[columns]);
    spread(map.offset, &table[2 * columns]);
    if (gradient) spread(map.gain, &table[3 * columns]);
    for_each_slab([&](const Slab& slab, int64_t /*block*/, int64_t column, int64_t at) {
      const T* own = &table[column];
      loops<NormalizationLoops<T>>().map_channels(
          slab, lines.x.data<T>() + at, gradient ? gradient + at : nullptr,
          {own, own + columns, own + (2 * columns), own + (3 * columns)}, out + at);
    });
  }

  const Lines lines;

 private:
  template <class Body>
  void for_each_column(const Body& body) const {
    for (int64_t column = 0; column < slab_.channels;) {
      for (int64_t channel = 0; channel < channels(); ++channel) {
        for (int64_t i = 0; i < run_; ++i) body(column++, channel);
      }
    }
  }

  void spread(const T* by_channel, T* by_column) const {
    if (slab_.channels == channels()) {
      std::copy_n(by_channel, channels(), by_column);
    } else {
      for_each_column([=](int64_t column, int64_t c) { by_column[column] = by_channel[c]; });
    }
  }

  /// Calls `body(slab, block, first column, offset)`. Threads may split a block by its columns,
  /// since no sum crosses them.
  template <class Body>
  void for_each_slab(const Body& body) const {
    const int64_t unit = slab_.plane == 1 ? 4 * kVectorWidth : 1;
    const int64_t units = divide_up(slab_.channels, unit);
    const int64_t work = std::min(block_rows_, slab_.rows) * slab_.stride / units;
    parallel_for(blocks_ * units, grain_for(work / 2), [&](int64_t begin, int64_t end) {
      for (int64_t block = begin / units; block * units < end; ++block) {
        const int64_t first = std::max<int64_t>(begin - (block * units), 0) * unit;
        const int64_t last = std::min((end - (block * units)) * unit, slab_.channels);
        const int64_t row = block * block_rows_;
        body({std::min(block_rows_, slab_.rows - row), slab_.stride, last - first, slab_.plane},
             block, first, (row * slab_.stride) + (first * slab_.plane));
      }
    });
  }

  Slab slab_;
  int64_t repeats_ = 1;
  int64_t run_ = 1;
  int64_t block_rows_ = 1;
  int64_t blocks_ = 1;
};

/// The mean of a few values of each channel, from all over the batch.
template <class T>
void estimate_means(const Lines& lines, T* means) {
  const int64_t values = lines.outer * lines.inner;
  const int64_t samples = std::min<int64_t>(values, 8);
  std::fill_n(means, lines.length, 0);
  for (int64_t i = 0; i < samples; ++i) {
    // The golden ratio keeps the samples from all falling on the same corner of an image.
    const int64_t value = (i * (values / samples)) + ((i + 1) * 2654435761 % (values / samples));
    const T* x = lines.x.data<T>() + (value / lines.inner * lines.length * lines.inner) +
                 (value % lines.inner);
    for (int64_t c = 0; c < lines.length; ++c)
      means[c] += x[c * lines.inner] / static_cast<T>(samples);
  }
}

/// One pass sums the deviations from an estimate of the mean. Should that be so far off that the
/// variance loses digits, a second pass starts from the mean that the first has found.
template <class T>
void measure(const Batch<T>& batch, T* means, T* variances) {
  constexpr double kMaxSquaredError = 8;
  estimate_means(batch.lines, means);
  const Scratch<double> sums(2 * batch.channels());
  bool accurate = false;
  for (int pass = 0; pass < 2 && !accurate; ++pass) {
    batch.sum(nullptr, means, sums.data());
    accurate = true;
    for (int64_t c = 0; c < batch.channels(); ++c) {
      const double error = sums[2 * c] / batch.count();
      const double variance = (sums[(2 * c) + 1] / batch.count()) - (error * error);
      if (error * error > kMaxSquaredError * variance) accurate = false;
      means[c] = static_cast<T>(means[c] + error);
      variances[c] = static_cast<T>(std::max(variance, 0.0));
    }
  }
}

template <class T>
T inverse_deviation(T variance, double epsilon) {
  return 1 / std::sqrt(variance + static_cast<T>(epsilon));
}

template <class T>
void normalize(const Batch<T>& batch, TensorSpan inputs, const Tensor& mean, const Tensor& variance,
               double epsilon, const Tensor& y) {
  const Tensor scale = contiguous(inputs[1]);
  const Tensor shift = contiguous(inputs[2]);
  const Scratch<T> slope(batch.channels());
  std::transform(scale.data<T>(), scale.data<T>() + batch.channels(), variance.data<T>(),
                 slope.data(),
                 [=](T by, T spread) { return by * inverse_deviation(spread, epsilon); });
  batch.map(nullptr, {mean.data<T>(), slope.data(), shift.data<T>()}, y.data<T>());
}

template <class T>
void batch_norm_train(const op::BatchNormTrain& op, KernelCall& call) {
  const Batch<T> batch(call.inputs[0]);
  const Tensor y = batch.lines.allocate(call);
  const Tensor mean = call.allocate();
  const Tensor variance = call.allocate();
  measure(batch, mean.data<T>(), variance.data<T>());
  normalize(batch, call.inputs, mean, variance, op.epsilon, y);
}

template <class T>
void batch_norm_infer(const op::BatchNormInfer& op, KernelCall& call) {
  const Batch<T> batch(call.inputs[0]);
  normalize(batch, call.inputs, contiguous(call.inputs[3]), contiguous(call.inputs[4]), op.epsilon,
            batch.lines.allocate(call));
}

template <class T>
void batch_norm_grad(const op::BatchNormGrad& op, KernelCall& call) {
  const Batch<T> batch(call.inputs[1]);
  const Tensor gradient = batch.lines.alike(call.inputs[0]);
  const Tensor scale = contiguous(call.inputs[2]);
  const Tensor mean = contiguous(call.inputs[3]);
  const Tensor variance = contiguous(call.inputs[4]);
  const Tensor x_gradient = batch.lines.allocate(call);
  T* scale_gradient = call.allocate().data<T>();
  T* shift_gradient = call.allocate().data<T>();

  const int64_t channels = batch.channels();
  const Scratch<double> sums(2 * channels);
  batch.sum(gradient.data<T>(), mean.data<T>(), sums.data());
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
  batch.map(gradient.data<T>(), {mean.data<T>(), slope.data(), offset.data(), gain.data()},
            x_gradient.data<T>());
}

/// Calls `body(position, sample)` in parallel, or in turn if the samples are too few to share out.
template <class T, class Body>
void for_each_sample(const Tensor& x, const Body& body) {
  const int64_t samples = x.size(0);
  const int64_t threads = available_threads();
  const bool even = samples % threads == 0 || samples > 4 * threads;
  parallel_for(samples, even ? grain_for(x.numel() / samples) : samples,
               [&](int64_t begin, int64_t end) {
                 for (int64_t n = begin; n < end; ++n) body(n, Batch<T>(narrow(x, 0, n, 1)));
               });
}

/// The order of the axes of `x` in memory, if that keeps each sample together, or else row-major.
Dims order_by_samples(const Tensor& x) {
  const Dims order = nesting(x);
  return order[0] == 0 ? order : all_axes(x.rank());
}

template <class T>
void group_norm(const op::GroupNorm& op, KernelCall& call) {
  const Dims order = order_by_samples(call.inputs[0]);
  const Tensor x = arranged(call.inputs[0], order, kDTypeOf<T>);
  const Tensor scale = contiguous(call.inputs[1]);
  const Tensor shift = contiguous(call.inputs[2]);
  T* y = call.allocate(order).data<T>();
  T* means = call.allocate().data<T>();
  T* variances = call.allocate().data<T>();
  const int64_t run = x.size(1) / op.groups;
  for_each_sample<T>(x, [&](int64_t n, const Batch<T>& sample) {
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

template <class T>
void group_norm_grad(const op::GroupNormGrad& op, KernelCall& call) {
  const Dims order = order_by_samples(call.inputs[1]);
  const Tensor gradient = arranged(call.inputs[0], order, kDTypeOf<T>);
  const Tensor x = arranged(call.inputs[1], order, kDTypeOf<T>);
  const Tensor scale = contiguous(call.inputs[2]);
  const Tensor mean = contiguous(call.inputs[3]);
  const Tensor variance = contiguous(call.inputs[4]);
  T* x_gradient = call.allocate(order).data<T>();
  const int64_t channels = x.size(1);
  const int64_t groups = mean.size(1);
  const int64_t run = channels / groups;
  const Tensor of_scale = Tensor::empty({x.size(0), channels}, kDTypeOf<T>, call.device);
  const Tensor of_shift = Tensor::empty({x.size(0), channels}, kDTypeOf<T>, call.device);
  for_each_sample<T>(x, [&](int64_t n, const Batch<T>& sample) {
    const int64_t start = n * sample.lines.x.numel();
    const Scratch<T> centers(channels);
    const Scratch<T> slopes(channels);
    const Scratch<T> offsets(channels);
    const Scratch<T> gains(channels);
    const Scratch<double> sums(2 * channels);
    for (int64_t c = 0; c < channels; ++c) centers[c] = mean.data<T>()[(n * groups) + (c / run)];
    sample.sum(gradient.data<T>() + start, centers.data(), sums.data());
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
    sample.map(gradient.data<T>() + start,
               {centers.data(), slopes.data(), offsets.data(), gains.data()}, x_gradient + start);
  });
  for (const Tensor& by_sample : {of_scale, of_shift}) call.outputs.push_back(sum(by_sample, {0}));
}

/// The row-major tensors of a layer norm.
struct LayerTensors {
  int64_t width() const { return scale.numel(); }
  int64_t rows() const { return mean.numel(); }

  template <class T>
  Layers<T> between(int64_t begin, int64_t end) const {
    return {end - begin,
            width(),
            epsilon,
            x.data<T>() + (begin * width()),
            scale.data<T>(),
            mean.data<T>() + begin,
            variance.data<T>() + begin};
  }

  Tensor x;
  Tensor scale;
  Tensor mean;
  Tensor variance;
  double epsilon;
};

template <class T>
void layer_norm(const op::LayerNorm& op, KernelCall& call) {
  T* y = call.allocate().data<T>();
  const LayerTensors layers = {contiguous(call.inputs[0]), contiguous(call.inputs[1]),
                               call.allocate(), call.allocate(), op.epsilon};
  const Tensor shift = contiguous(call.inputs[2]);
  parallel_for(layers.rows(), grain_for(layers.width()), [&](int64_t begin, int64_t end) {
    loops<NormalizationLoops<T>>().normalize_layers(layers.between<T>(begin, end), shift.data<T>(),
                                                    y + (begin * layers.width()));
  });
}

template <class T>
void layer_norm_grad(const op::LayerNormGrad& op, KernelCall& call) {
  const Tensor gradient = arranged(call.inputs[0], all_axes(call.inputs[0].rank()), kDTypeOf<T>);
  const LayerTensors layers = {contiguous(call.inputs[1]), contiguous(call.inputs[2]),
                               contiguous(call.inputs[3]), contiguous(call.inputs[4]), op.epsilon};
  T* x_gradient = call.allocate().data<T>();
  const int64_t width = layers.width();
  const int64_t blocks = divide_up(layers.rows(), kRowsPerLayerBlock);
  Shape stacked = call.specs[1].shape;
  if (blocks > 1) stacked.insert(0, blocks);
  const std::array<Tensor, 2> partial = {Tensor::empty(stacked, kDTypeOf<T>, call.device),
                                         Tensor::empty(stacked, kDTypeOf<T>, call.device)};
  parallel_for(blocks, grain_for(kRowsPerLayerBlock * width), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block * kRowsPerLayerBlock;
      loops<NormalizationLoops<T>>().differentiate_layers(
          layers.between<T>(row, std::min(row + kRowsPerLayerBlock, layers.rows())),
          gradient.data<T>() + (row * width), x_gradient + (row * width),
          partial[0].data<T>() + (block * width), partial[1].data<T>() + (block * width));
    }
  });
  for (const Tensor& sums : partial) call.outputs.push_back(blocks > 1 ? sum(sums, {0}) : sums);
}

}  // namespace

void register_normalization() {
  add_floating_kernel<op::BatchNormTrain, batch_norm_train<float>, batch_norm_train<double>>();
  add_floating_kernel<op::BatchNormInfer, batch_norm_infer<float>, batch_norm_infer<double>>();
  add_floating_kernel<op::BatchNormGrad, batch_norm_grad<float>, batch_norm_grad<double>>();
  add_floating_kernel<op::GroupNorm, group_norm<float>, group_norm<double>>();
  add_floating_kernel<op::GroupNormGrad, group_norm_grad<float>, group_norm_grad<double>>();
  add_floating_kernel<op::LayerNorm, layer_norm<float>, layer_norm<double>>();
  add_floating_kernel<op::LayerNormGrad, layer_norm_grad<float>, layer_norm_grad<double>>();
}

}  // namespace sporeling::cpu
