#pragma once

#include <cmath>
#include <numeric>

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/normalization/normalization.h"

// The per-channel sums and maps that batch norm and group norm share.
namespace sporeling::cpu {

// The lanes of the widest vector.
inline constexpr int64_t kVectorWidth = 16;
// A batch is summed in blocks of rows that depend on its shape alone.
inline constexpr int64_t kMaxBlocks = 64;
inline constexpr int64_t kMinBlockElements = 16384;
inline constexpr int64_t kMinBlockValuesPerChannel = 128;

/// A batch as rows of columns, where each column belongs to one channel. To fill whole vectors,
/// a row may hold the channels several times over, and small planes give a column per element.
template <class E, class T = Wide<E>>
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
  void sum(const E* gradient, const T* center, double* sums) const {
    const int64_t columns = slab_.channels;
    const Scratch<T> centers(columns);
    spread(center, centers.data());
    const Scratch<double> partial(2 * blocks_ * columns);
    // What the pass before wrote last is still in the cache, as is what this reads last for the
    // next.
    for_each_slab(true, [&](const Slab& slab, int64_t block, int64_t column, int64_t at) {
      double* first = &partial[(2 * block * columns) + column];
      loops<NormalizationLoops<E>>().sum_channels(slab, lines.x.data<E>() + at,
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

  void map(const E* gradient, const ChannelMap<T>& map, E* out) const {
    const int64_t columns = slab_.channels;
    const Scratch<T> table(4 * columns);
    spread(map.center, &table[0]);
    spread(map.slope, &table[columns]);
    spread(map.offset, &table[2 * columns]);
    if (gradient) spread(map.gain, &table[3 * columns]);
    for_each_slab(false, [&](const Slab& slab, int64_t /*block*/, int64_t column, int64_t at) {
      const T* own = &table[column];
      loops<NormalizationLoops<E>>().map_channels(
          slab, lines.x.data<E>() + at, gradient ? gradient + at : nullptr,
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
  void for_each_slab(bool backwards, const Body& body) const {
    const int64_t unit = slab_.plane == 1 ? 4 * kVectorWidth : 1;
    const int64_t units = divide_up(slab_.channels, unit);
    const int64_t work = std::min(block_rows_, slab_.rows) * slab_.stride / units;
    parallel_for(blocks_ * units, grain_for(work), [&](int64_t begin, int64_t end) {
      const int64_t lowest = begin / units;
      const int64_t highest = (end - 1) / units;
      for (int64_t i = lowest; i <= highest; ++i) {
        const int64_t block = backwards ? lowest + highest - i : i;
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
template <class E, class T = Wide<E>>
void estimate_means(const Lines& lines, T* means) {
  const int64_t values = lines.outer * lines.inner;
  const int64_t samples = std::min<int64_t>(values, 8);
  const T share = 1 / static_cast<T>(samples);
  std::fill_n(means, lines.length, 0);
  for (int64_t i = 0; i < samples; ++i) {
    // The golden ratio keeps the samples from all falling on the same corner of an image.
    const int64_t value = (i * (values / samples)) + ((i + 1) * 2654435761 % (values / samples));
    const E* x = lines.x.data<E>() + (value / lines.inner * lines.length * lines.inner) +
                 (value % lines.inner);
    for (int64_t c = 0; c < lines.length; ++c)
      means[c] += static_cast<T>(x[c * lines.inner]) * share;
  }
}

/// One pass sums the deviations from an estimate of the mean. Should that be so far off that the
/// variance loses digits, a second pass starts from the mean that the first has found.
template <class E, class T = Wide<E>>
void measure(const Batch<E>& batch, T* means, T* variances) {
  constexpr double kMaxSquaredError = 8;
  estimate_means<E>(batch.lines, means);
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

}  // namespace sporeling::cpu
