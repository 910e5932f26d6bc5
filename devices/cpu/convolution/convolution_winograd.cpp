#include <atomic>
#include <bit>

#include "sporeling/devices/cpu/convolution/convolution.h"
#include "sporeling/devices/cpu/elementwise/chain.h"
#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/packed_weights.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/simd/convolution/winograd.h"

// Winograd's method, after Lavin and Gray (2016). For each pair of channels, a 2x2 tile of a 3x3
// convolution takes 16 products, not 36, and rounds about as well as the direct sum. A 4x4 tile
// takes 36, not 144, with about twice the error.
namespace sporeling::cpu {
namespace {

constexpr int64_t kTaps = 9;
// Below these, the transforms cost more than they save.
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kFewestTiles = 48;
// A cache line apart, the matrices of a `Stack` do not all compete for the same sets.
constexpr int64_t kGap = 16;
// A large tile magnifies the rounding of its sums over the channels, which grows with their length.
constexpr int64_t kLongestRun = 64;

using Scheme = WinogradScheme;
using Transform = Scheme::Transform;

int64_t cells_of(const Scheme& scheme) { return (scheme.tile + 2) * (scheme.tile + 2); }

Tensor floats(int64_t count) { return Tensor::empty({count}, DType::Float32, cpu_device()); }

Cells evenly(float* first, int64_t stride, int64_t count) {
  Cells cells;
  for (int64_t i = 0; i < count; ++i) cells[i] = first + (i * stride);
  return cells;
}

/// One row-major matrix per cell.
class Stack {
 public:
  Stack(const Scheme& scheme, int64_t rows, int64_t columns)
      : cells_(cells_of(scheme)),
        columns_(columns),
        stride_((rows * columns) + kGap),
        values_(floats(cells_ * stride_)) {}

  Cells row(int64_t i) const {
    return evenly(values_.data<float>() + (i * columns_), stride_, cells_);
  }
  MatrixBatch rows(int64_t first, int64_t count) const {
    auto* const data = reinterpret_cast<std::byte*>(values_.data<float>() + (first * columns_));
    return {data, {cells_, stride_}, {count, columns_}, {columns_, 1}};
  }

 private:
  int64_t cells_;
  int64_t columns_;
  int64_t stride_;
  Tensor values_;
};

/// Squares of a channels-last image, one per tile of `output`, and `margin` wider than that.
class Tiles {
 public:
  Tiles(const Scheme& scheme, const Tensor& image, const Tensor& output, int64_t margin = 0,
        const Dims& before = {0, 0})
      : image_(image),
        step_(scheme.tile),
        side_(step_ + margin),
        before_(before),
        down_(divide_up(output.size(2), step_)),
        across_(divide_up(output.size(3), step_)) {}

  int64_t count() const { return image_.size(0) * down_ * across_; }
  int64_t channels() const { return image_.size(1); }

  /// Calls `visit(i, cells)` for `count` tiles from `first` on. Cells outside the image are spare
  /// memory, which starts as zeros.
  template <class Visit>
  void for_each(int64_t first, int64_t count, const Visit& visit) const {
    const int64_t height = image_.size(2);
    const int64_t width = image_.size(3);
    const int64_t depth = channels();
    auto* const pixels = image_.data<float>();
    parallel_for(count, grain_for(2 * side_ * side_ * depth), [&](int64_t begin, int64_t end) {
      std::vector<float> outside(depth);
      Cells cells{};
      int64_t column = (first + begin) % across_;
      int64_t row = (first + begin) / across_ % down_;
      int64_t member = (first + begin) / across_ / down_;
      for (int64_t tile = begin; tile < end; ++tile) {
        float** cell = cells.data();
        for (int64_t i = (step_ * row) - before_[0], bottom = i + side_; i < bottom; ++i) {
          const int64_t line = ((member * height) + i) * width;
          for (int64_t j = (step_ * column) - before_[1], right = j + side_; j < right; ++j) {
            const bool inside = i >= 0 && i < height && j >= 0 && j < width;
            *cell++ = inside ? pixels + ((line + j) * depth) : outside.data();
          }
        }
        visit(tile, cells);
        if (++column < across_) continue;
        column = 0;
        if (++row < down_) continue;
        row = 0;
        ++member;
      }
    });
  }

  /// Runs `tail` on the pixels of a tile that has no margin.
  void follow(int64_t tile, const Cells& cells, const ChainJob& tail) const {
    const int64_t width = std::min(step_, image_.size(3) - (tile % across_ * step_));
    const int64_t height = std::min(step_, image_.size(2) - (tile / across_ % down_ * step_));
    tail.run_on(cells[0], width * channels(), height, image_.size(3) * channels());
  }

  MatrixBatch gather(int64_t first, int64_t count, Transform transform, const Stack& stack) const {
    for_each(first, count, [&](int64_t i, const Cells& cells) {
      transform(cells, stack.row(i), channels(), nullptr);
    });
    return stack.rows(0, count);
  }

 private:
  const Tensor& image_;
  int64_t step_;
  int64_t side_;
  Dims before_;
  int64_t down_;
  int64_t across_;
};

/// The transformed filters, laid out as by `pack_matrices`. The input's gradient is a convolution
/// too, by the filters turned half-way round, with their two channel axes exchanged.
Tensor pack_filters(const Scheme& scheme, const Tensor& original, bool turned) {
  const int64_t cells = cells_of(scheme);
  constexpr int64_t kChunk = 16;
  const Tensor weight = arranged(original, all_axes(4), DType::Float32);
  const ProductLoops& product = product_loops(DType::Float32);
  const int64_t rows = weight.size(turned ? 0 : 1);
  const MatrixAxis columns(weight, turned ? 1 : 0, turned ? 2 : 1);
  const int64_t row_stride = turned ? weight.size(1) * kTaps : kTaps;
  const int64_t width = packed_width(product, columns.size());
  const int64_t panels = divide_up(columns.size(), width);
  const int64_t chunks = divide_up(rows, kChunk);
  // As large as the `Stack` of this weight's gradient, so that either can reuse the other's memory.
  Tensor packed = floats(cells * ((panels * rows * width) + kGap));
  parallel_for(panels * chunks, 2, [&](int64_t begin, int64_t end) {
    const Tensor filters = floats(kChunk * kTaps * width);
    std::vector<int64_t> tap_table;
    std::vector<int64_t> column_table;
    const Offsets taps = MatrixAxis(kChunk * kTaps, 1).offsets(0, kChunk * kTaps, tap_table);
    for (int64_t task = begin; task < end; ++task) {
      // Either way, the weight is read in its own order.
      const int64_t panel = turned ? task % panels : task / chunks;
      const int64_t first = (turned ? task / panels : task % chunks) * kChunk;
      const int64_t count = std::min(kChunk, rows - first);
      const Offsets some = columns.offsets(
          panel * width, std::min(width, columns.size() - (panel * width)), column_table);
      const int64_t together = turned ? 1 : count;
      for (int64_t i = 0; i < count; i += together) {
        product.pack(filters.data<float>() + (i * kTaps * width), width, 0,
                     weight.data<float>() + ((first + i) * row_stride),
                     {taps.at, together * kTaps, true}, some);
      }
      for (int64_t i = 0; i < count; ++i) {
        Cells filter{};
        for (int64_t tap = 0; tap < kTaps; ++tap) {
          filter[turned ? kTaps - 1 - tap : tap] =
              filters.data<float>() + (((i * kTaps) + tap) * width);
        }
        float* target = packed.data<float>() + (((panel * rows) + first + i) * width);
        scheme.from_filter(filter, evenly(target, panels * rows * width, cells),
                           round_up(some.count, product.lanes), nullptr);
      }
    }
  });
  return packed;
}

bool correlate(const Scheme& scheme, const ConvolutionJob& job, const Tensor& source,
               const Tensor& result, const Dims& before) {
  const bool turned = job.direction == Direction::InputGrad;
  const auto pack = [&] { return pack_filters(scheme, job.weight, turned); };
  Tensor filters =
      packed_if_reused(job.weight, {kWinogradPacker, turned ? 1 : 0, scheme.tile}, pack);
  if (!filters.defined()) filters = pack();

  const Tiles inputs(scheme, source, result, 2, before);
  const Tiles outputs(scheme, result, result);
  const int64_t in = inputs.channels();
  const int64_t out = outputs.channels();
  const int64_t tiles = inputs.count();
  // These go through the transforms and the products together, and so stay in a core's cache.
  const int64_t most = scheme.tile == 2 ? 132 : 30;
  // Too few tiles to go round leave the threads to the steps within a block.
  const int64_t share = std::min(kFewestTiles, most - 6);
  const int64_t grain = tiles >= share * available_threads() ? share : tiles;
  const float* bias = job.bias.defined() ? job.bias.data<float>() : nullptr;
  std::atomic<bool> finite = true;
  parallel_for(tiles, grain, [&](int64_t begin, int64_t end) {
    const int64_t block = even_block(end - begin, most * available_threads(), 6);
    const Stack factors(scheme, block, in);
    const Stack sums(scheme, block, out);
    for (int64_t first = begin; first < end; first += block) {
      const int64_t count = std::min(block, end - first);
      gemm({.dtype = DType::Float32,
            .a = inputs.gather(first, count, scheme.from_input, factors),
            .b = {nullptr, {cells_of(scheme), 0}, {in, 0}, {out, 0}},
            .c = sums.rows(0, count),
            .packed_b = filters.data(),
            .longest_run = scheme.tile == 2 ? in : kLongestRun});
      outputs.for_each(first, count, [&](int64_t i, const Cells& cells) {
        if (!scheme.to_output(sums.row(i), cells, out, bias)) finite = false;
        if (job.tail != nullptr) outputs.follow(first + i, cells, *job.tail);
      });
    }
  });
  return finite;
}

/// Writes the weight's gradient from the sum of `parts`, which have a row per output channel.
bool unpack_filters(const Scheme& scheme, const std::vector<Stack>& parts, const Tensor& weight) {
  const int64_t in = weight.size(1);
  std::atomic<bool> finite = true;
  parallel_for(
      weight.size(0), grain_for(kTaps * in * std::ssize(parts)), [&](int64_t begin, int64_t end) {
        const Tensor scratch = floats(2 * kTaps * in);
        auto* const total = scratch.data<float>();
        float* const term = total + (kTaps * in);
        const int64_t start = 0;
        for (int64_t channel = begin; channel < end; ++channel) {
          for (const Stack& part : parts) {
            const bool is_first = &part == parts.data();
            if (!scheme.to_filter(part.row(channel), evenly(is_first ? total : term, in, kTaps), in,
                                  nullptr)) {
              finite = false;
            }
            if (!is_first)
              product_loops(DType::Float32)
                  .add_runs(total, {&start, 1}, {&start, 1}, kTaps * in, term);
          }
          float* filter = weight.data<float>() + (channel * in * kTaps);
          for (int64_t i = 0; i < in; ++i, filter += kTaps) {
#pragma GCC unroll 9
            for (int64_t tap = 0; tap < kTaps; ++tap) filter[tap] = total[(tap * in) + i];
          }
        }
      });
  return finite;
}

bool weight_grad(const Scheme& scheme, const ConvolutionJob& job) {
  const Tiles inputs(scheme, job.x, job.y, 2, job.window.before);
  const Tiles outputs(scheme, job.y, job.y);
  const int64_t in = inputs.channels();
  const int64_t out = outputs.channels();
  const int64_t block = even_block(inputs.count(), scheme.tile == 2 ? 132 : 66, 2);
  const int64_t blocks = divide_up(inputs.count(), block);
  // The shape alone fixes the parts, so that the sums do not depend on the thread count.
  const auto part_count = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(std::min(blocks / 2, 32768 / (in * out)), 1, 16)));
  std::vector<Stack> parts;
  parts.reserve(part_count);
  while (std::ssize(parts) < part_count) parts.emplace_back(scheme, out, in);
  const int64_t grain = part_count >= available_threads() ? 1 : part_count;
  parallel_for(part_count, grain, [&](int64_t begin, int64_t end) {
    // Each thread that is free here transforms a block, and then they share each block's products.
    const int64_t step = std::min(block * available_threads(), inputs.count());
    const Stack factors(scheme, step, in);
    const Stack gradients(scheme, step, out);
    for (int64_t part = begin; part < end; ++part) {
      const int64_t start = blocks * part / part_count * block;
      const int64_t stop = std::min(blocks * (part + 1) / part_count * block, inputs.count());
      for (int64_t first = start; first < stop; first += step) {
        const int64_t count = std::min(step, stop - first);
        outputs.gather(first, count, scheme.from_output, gradients);
        inputs.gather(first, count, scheme.from_input, factors);
        for (int64_t i = 0; i < count; i += block) {
          gemm({.dtype = DType::Float32,
                .a = transposed(gradients.rows(i, std::min(block, count - i))),
                .b = factors.rows(i, std::min(block, count - i)),
                .c = parts[part].rows(0, out),
                .accumulate = first + i > start});
        }
      }
    }
  });
  return unpack_filters(scheme, parts, job.weight);
}

bool suits(const ConvolutionJob& job) {
  const op::Window& window = job.window;
  if (widened(job.x.dtype()) != DType::Float32 || job.groups != 1 || window.size != Dims{3, 3} ||
      window.stride != Dims{1, 1} || window.dilation != Dims{1, 1}) {
    return false;
  }
  return std::min(job.x.size(1), job.y.size(1)) >= kFewestChannels &&
         std::min(window.output[0], window.output[1]) >= 2 &&
         Tiles(loops<WinogradLoops>().small, job.y, job.y).count() >= kFewestTiles;
}

/// A large tile spreads its rounding errors over all its pixels, and divides by numbers that are
/// not powers of 2. So it is no good for an image with empty or outlying pixels, such as a mask,
/// nor for whole numbers, whose sums are expected to be exact.
bool is_ordinary(const Tensor& image, bool will_be_rounded) {
  constexpr float kMostContrast = 1024;
  constexpr int64_t kPiece = 256;
  const int64_t channels = image.size(1);
  const int64_t pixels = image.size(2) * image.size(3);
  const int64_t pieces = divide_up(pixels, kPiece);
  std::vector<PixelRange> ranges(image.size(0) * pieces);
  const int64_t grain = grain_for(std::min(kPiece, pixels) * channels / 2);
  parallel_for(std::ssize(ranges), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % pieces * kPiece;
      ranges[i] = loops<WinogradLoops>().measure(
          image.data<float>() + (((i / pieces * pixels) + first) * channels),
          std::min(kPiece, pixels - first), channels);
    }
  });
  for (size_t i = 0; i < ranges.size(); i += pieces) {
    const std::span sample(&ranges[i], pieces);
    const float least = std::ranges::min(sample, {}, &PixelRange::least).least;
    if (!(std::ranges::max(sample, {}, &PixelRange::most).most <= least * kMostContrast))
      return false;
  }
  // Small whole numbers leave these digits empty: the last half of float32's, or bfloat16's last.
  const uint32_t late_digits = will_be_rounded ? 0x1ffff : 0xfff;
  return std::ranges::any_of(ranges,
                             [=](PixelRange range) { return (range.bits & late_digits) != 0; });
}

}  // namespace

bool suits_large_tiles(const ConvolutionJob& job) {
  // Transforming the filters and fetching them costs as much as this many tiles.
  constexpr int64_t kFilterTiles = 24;
  const auto cost = [&](const Scheme& scheme) {
    return cells_of(scheme) * (Tiles(scheme, job.y, job.y).count() + kFilterTiles);
  };
  return suits(job) &&
         20 * cost(loops<WinogradLoops>().large) < 17 * cost(loops<WinogradLoops>().small);
}

bool convolve_with_winograd(const ConvolutionJob& job, bool will_be_rounded) {
  if (!suits(job)) return false;
  const Tensor& source = job.direction == Direction::InputGrad ? job.y : job.x;
  const bool is_large = suits_large_tiles(job) && is_ordinary(source, will_be_rounded);
  const Scheme& scheme = is_large ? loops<WinogradLoops>().large : loops<WinogradLoops>().small;
  const Dims& before = job.window.before;
  if (job.direction == Direction::WeightGrad) return weight_grad(scheme, job);
  return job.direction == Direction::Forward
             ? correlate(scheme, job, job.x, job.y, before)
             : correlate(scheme, job, job.y, job.x, {2 - before[0], 2 - before[1]});
}

}  // namespace sporeling::cpu
