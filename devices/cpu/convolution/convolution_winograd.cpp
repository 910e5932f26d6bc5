#include <atomic>
#include <bit>

#include "sporeling/devices/cpu/convolution/convolution.h"
#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/packed_weights.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/simd/convolution/winograd.h"

// Winograd's F(2x2, 3x3), after Lavin and Gray (2016): a 2x2 tile of a 3x3 convolution takes 16
// products per pair of channels, not 36. It rounds about as well as the direct sum. Larger tiles
// save more products, but lose a digit.
namespace sporeling::cpu {
namespace {

constexpr int64_t kCells = 16;
constexpr int64_t kTaps = 9;
// Below these, the transforms cost more than they save.
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kFewestTiles = 48;
// How many tiles go through the transforms and the products together.
constexpr int64_t kBlockTiles = 132;
// A cache line apart, the matrices of a `Stack` do not all compete for the same sets.
constexpr int64_t kGap = 16;

using Transform = WinogradLoops::Transform;

Tensor floats(int64_t count) { return Tensor::empty({count}, DType::Float32, cpu_device()); }

Cells evenly(float* first, int64_t stride) {
  Cells cells;
  for (int64_t i = 0; i < kCells; ++i) cells[i] = first + (i * stride);
  return cells;
}

/// One row-major matrix per cell.
class Stack {
 public:
  Stack(int64_t rows, int64_t columns)
      : columns_(columns), stride_((rows * columns) + kGap), values_(floats(kCells * stride_)) {}

  Cells row(int64_t i) const { return evenly(values_.data<float>() + (i * columns_), stride_); }
  MatrixBatch first_rows(int64_t count) const {
    return {values_.data(), {kCells, stride_}, {count, columns_}, {columns_, 1}};
  }

 private:
  int64_t columns_;
  int64_t stride_;
  Tensor values_;
};

/// Squares that start at every second pixel of a channels-last image, one per tile of `output`.
class Tiles {
 public:
  Tiles(const Tensor& image, const Tensor& output, int64_t side, const Dims& before = {0, 0})
      : image_(image),
        side_(side),
        before_(before),
        down_(divide_up(output.size(2), 2)),
        across_(divide_up(output.size(3), 2)) {}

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
    parallel_for(count, grain_for(4 * depth), [&](int64_t begin, int64_t end) {
      std::vector<float> outside(depth);
      Cells cells{};
      int64_t column = (first + begin) % across_;
      int64_t row = (first + begin) / across_ % down_;
      int64_t member = (first + begin) / across_ / down_;
      for (int64_t tile = begin; tile < end; ++tile) {
        float** cell = cells.data();
        for (int64_t i = (2 * row) - before_[0], bottom = i + side_; i < bottom; ++i) {
          const int64_t line = ((member * height) + i) * width;
          for (int64_t j = (2 * column) - before_[1], right = j + side_; j < right; ++j) {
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

  MatrixBatch gather(int64_t first, int64_t count, Transform transform, const Stack& stack) const {
    for_each(first, count, [&](int64_t i, const Cells& cells) {
      transform(cells, stack.row(i), channels(), nullptr);
    });
    return stack.first_rows(count);
  }

 private:
  const Tensor& image_;
  int64_t side_;
  Dims before_;
  int64_t down_;
  int64_t across_;
};

/// The transformed filters, laid out as by `pack_matrices`. The input's gradient is a convolution
/// too, by the filters turned half-way round, with their two channel axes exchanged.
Tensor pack_filters(const Tensor& original, bool turned) {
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
  Tensor packed = floats(kCells * ((panels * rows * width) + kGap));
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
        loops<WinogradLoops>().from_filter(filter, evenly(target, panels * rows * width),
                                           round_up(some.count, product.lanes), nullptr);
      }
    }
  });
  return packed;
}

bool correlate(const ConvolutionJob& job, const Tensor& source, const Tensor& result,
               const Dims& before) {
  const bool turned = job.direction == Direction::InputGrad;
  const auto pack = [&] { return pack_filters(job.weight, turned); };
  Tensor filters = packed_if_reused(job.weight, {kWinogradPacker, turned ? 1 : 0}, pack);
  if (!filters.defined()) filters = pack();

  const auto& transforms = loops<WinogradLoops>();
  const Tiles inputs(source, result, 4, before);
  const Tiles outputs(result, result, 2);
  const int64_t in = inputs.channels();
  const int64_t out = outputs.channels();
  const int64_t tiles = inputs.count();
  // Too few tiles to go round leave the threads to the steps within a block.
  const int64_t grain = tiles >= kFewestTiles * available_threads() ? kFewestTiles : tiles;
  const float* bias = job.bias.defined() ? job.bias.data<float>() : nullptr;
  std::atomic<bool> finite = true;
  parallel_for(tiles, grain, [&](int64_t begin, int64_t end) {
    const int64_t block = even_block(end - begin, kBlockTiles, 6);
    const Stack factors(block, in);
    const Stack sums(block, out);
    for (int64_t first = begin; first < end; first += block) {
      const int64_t count = std::min(block, end - first);
      gemm({.dtype = DType::Float32,
            .a = inputs.gather(first, count, transforms.from_input, factors),
            .b = {nullptr, {kCells, 0}, {in, 0}, {out, 0}},
            .c = sums.first_rows(count),
            .packed_b = filters.data()});
      outputs.for_each(first, count, [&](int64_t i, const Cells& cells) {
        if (!transforms.to_output(sums.row(i), cells, out, bias)) finite = false;
      });
    }
  });
  return finite;
}

/// Writes the weight's gradient from the sum of `parts`, which have a row per output channel.
bool unpack_filters(const std::vector<Stack>& parts, const Tensor& weight) {
  const int64_t in = weight.size(1);
  std::atomic<bool> finite = true;
  parallel_for(weight.size(0), grain_for(kTaps * in * std::ssize(parts)),
               [&](int64_t begin, int64_t end) {
                 const Tensor scratch = floats(2 * kCells * in);
                 auto* const total = scratch.data<float>();
                 float* const term = total + (kCells * in);
                 const int64_t start = 0;
                 for (int64_t channel = begin; channel < end; ++channel) {
                   for (const Stack& part : parts) {
                     const bool is_first = &part == parts.data();
                     if (!loops<WinogradLoops>().to_filter(
                             part.row(channel), evenly(is_first ? total : term, in), in, nullptr)) {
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

bool weight_grad(const ConvolutionJob& job) {
  const auto& transforms = loops<WinogradLoops>();
  const Tiles inputs(job.x, job.y, 4, job.window.before);
  const Tiles outputs(job.y, job.y, 2);
  const int64_t in = inputs.channels();
  const int64_t out = outputs.channels();
  const int64_t block = even_block(inputs.count(), kBlockTiles, 2);
  const int64_t blocks = divide_up(inputs.count(), block);
  // The shape alone fixes the parts, so that the sums do not depend on the thread count.
  const auto part_count = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(std::min(blocks / 2, 32768 / (in * out)), 1, 16)));
  std::vector<Stack> parts;
  parts.reserve(part_count);
  while (std::ssize(parts) < part_count) parts.emplace_back(out, in);
  const int64_t grain = part_count >= available_threads() ? 1 : part_count;
  parallel_for(part_count, grain, [&](int64_t begin, int64_t end) {
    const Stack factors(block, in);
    const Stack gradients(block, out);
    for (int64_t part = begin; part < end; ++part) {
      for (int64_t i = part; i < blocks; i += part_count) {
        const int64_t count = std::min(block, inputs.count() - (i * block));
        gemm({.dtype = DType::Float32,
              .a = transposed(outputs.gather(i * block, count, transforms.from_output, gradients)),
              .b = inputs.gather(i * block, count, transforms.from_input, factors),
              .c = parts[part].first_rows(out),
              .accumulate = i > part});
      }
    }
  });
  return unpack_filters(parts, job.weight);
}

bool suits(const ConvolutionJob& job) {
  const op::Window& window = job.window;
  if (job.x.dtype() != DType::Float32 || job.groups != 1 || window.size != Dims{3, 3} ||
      window.stride != Dims{1, 1} || window.dilation != Dims{1, 1}) {
    return false;
  }
  return std::min(job.x.size(1), job.y.size(1)) >= kFewestChannels &&
         std::min(window.output[0], window.output[1]) >= 2 &&
         Tiles(job.y, job.y, 2).count() >= kFewestTiles;
}

}  // namespace

bool convolve_with_winograd(const ConvolutionJob& job) {
  if (!suits(job)) return false;
  const Dims& before = job.window.before;
  if (job.direction == Direction::WeightGrad) return weight_grad(job);
  return job.direction == Direction::Forward
             ? correlate(job, job.x, job.y, before)
             : correlate(job, job.y, job.x, {2 - before[0], 2 - before[1]});
}

}  // namespace sporeling::cpu
