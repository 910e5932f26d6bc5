#include <array>

#include "sporeling/devices/cpu/convolution/convolution.h"
#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/ops/copy.h"

// The windows of a padded image are a matrix with one row per output position, which `gemm` reads
// in place. Each group is a member of its batch.
namespace sporeling::cpu {
namespace {

// How many products of gradient and weight are held before they are added to the image.
constexpr int64_t kSpreadElements = 1 << 16;
constexpr int64_t kFewestSpreadRows = 48;

Tensor zeros_shaped(const Tensor& x, const Shape& shape) {
  Tensor image = Tensor::empty_in_order(shape, order_with_last(x.rank(), 1), x.dtype(), x.device());
  copy_into(image, 0);
  return image;
}

int64_t offset_of(const Tensor& image, const Dims& position) {
  int64_t offset = 0;
  for (size_t i = 0; i < position.size(); ++i) offset += position[i] * image.strides()[i + 2];
  return offset;
}

/// `x` itself if no window reaches past it, else zeros of the size that they cover.
Tensor padded_canvas(const Tensor& x, const op::Window& window) {
  Shape shape = x.shape();
  for (size_t i = 0; i < window.size.size(); ++i) {
    const int64_t reach = ((window.output[i] - 1) * window.stride[i]) +
                          ((window.size[i] - 1) * window.dilation[i]) + 1;
    shape[i + 2] = std::max(window.before[i] + window.input[i], reach);
  }
  return shape == x.shape() ? x : zeros_shaped(x, shape);
}

Tensor interior(const Tensor& canvas, const Tensor& x, const op::Window& window) {
  return canvas.alias(x.shape(), canvas.strides(), offset_of(canvas, window.before));
}

Tensor padded(const Tensor& x, const op::Window& window) {
  Tensor canvas = padded_canvas(x, window);
  if (!canvas.is_same(x)) copy_into(interior(canvas, x, window), x);
  return canvas;
}

/// `outer`, and inside it the spatial axes of `image` with `sizes` positions `steps` apart.
MatrixAxis spatial(MatrixAxis outer, const Tensor& image, const Dims& sizes, const Dims& steps) {
  for (size_t i = 0; i < sizes.size(); ++i) outer.nest(sizes[i], steps[i] * image.strides()[i + 2]);
  return outer;
}

MatrixAxis positions(const Tensor& canvas, const op::Window& window) {
  return spatial({canvas, 0, 1}, canvas, window.output, window.stride);
}

MatrixAxis taps(MatrixAxis outer, const Tensor& canvas, const op::Window& window) {
  return spatial(std::move(outer), canvas, window.size, window.dilation);
}

/// One row per position, and one column per channel of the group.
MatrixBatch pixels(const Tensor& y, int64_t groups) {
  const int64_t channels = y.size(1) / groups;
  return {y.data(), {groups, channels}, {y.numel() / y.size(1), y.size(1)}, {channels, 1}};
}

/// One row per output channel of the group, whose columns are `inner`.
MatrixBatch filters(const Tensor& weight, int64_t groups, const MatrixAxis& inner) {
  const int64_t count = weight.size(0) / groups;
  const int64_t stride = weight.strides()[0];
  return {weight.data(), {groups, count * stride}, {count, stride}, inner};
}

bool is_depthwise(const ConvolutionJob& job) {
  return job.groups > 1 && job.groups == job.x.size(1) && job.groups == job.y.size(1);
}

/// The order of a weight's axes that has the output channels innermost, and the inputs next.
Dims outputs_last(const Tensor& weight) {
  Dims order = order_with_last(weight.rank(), 1);
  std::rotate(order.begin(), order.begin() + 1, order.end());
  return order;
}

/// A product with one column per group, as a vector across the groups, which are adjacent in all
/// three operands. Threads share out the rows if there are many, and else the groups.
void multiply_depthwise(const Product& p) {
  constexpr int64_t kBlock = 96;
  const ProductLoops& loops = product_loops(p.dtype);
  const int64_t item = item_size(p.dtype);
  const int64_t groups = p.c.batch.size();
  const int64_t rows = p.c.rows.size();
  const int64_t inner = p.b.rows.size();
  const int64_t slices =
      rows > inner ? 1 : std::min<int64_t>(available_threads(), divide_up(groups, 16));
  const int64_t width = round_up(divide_up(groups, slices), 16);
  const int64_t across = divide_up(groups, width);
  const int64_t grain = grain_for(std::min(rows, kBlock) * inner * width / 8);
  parallel_for(divide_up(rows, kBlock) * across, grain, [&](int64_t begin, int64_t end) {
    std::array<std::vector<int64_t>, 3> tables;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / across * kBlock;
      const int64_t height = std::min(kBlock, rows - row);
      const int64_t group = task % across * width;
      GemmBlock block{.a = p.a.data + (group * item),
                      .a_rows = p.a.rows.offsets(row, height, tables[0]),
                      .b_stride = p.b.rows.stride(),
                      .columns = std::min(width, groups - group),
                      .c = p.c.data + (group * item),
                      .c_rows = p.c.rows.offsets(row, height, tables[1]).at,
                      .bias = p.bias != nullptr ? p.bias + (group * item) : nullptr};
      for (int64_t k = 0; k < inner; k += kBlock) {
        block.a_inner = p.a.columns.offsets(k, std::min(kBlock, inner - k), tables[2]);
        block.b = p.b.data + (((k * block.b_stride) + group) * item);
        block.accumulate = k > 0;
        loops.multiply_channels(block);
      }
    }
  });
}

void multiply(const ConvolutionJob& job, const Product& product) {
  is_depthwise(job) ? multiply_depthwise(product) : gemm(product);
}

void forward(const ConvolutionJob& job) {
  const Tensor x = padded(job.x, job.window);
  const Tensor weight =
      arranged(job.weight, is_depthwise(job) ? outputs_last(x) : all_axes(x.rank()), x.dtype());
  const int64_t channels = weight.size(1);
  multiply(job, {.dtype = x.dtype(),
                 .a = {x.data(),
                       {job.groups, channels},
                       positions(x, job.window),
                       taps({channels, 1}, x, job.window)},
                 .b = transposed(filters(weight, job.groups, {weight, 1, weight.rank()})),
                 .c = pixels(job.y, job.groups),
                 .bias = job.bias.defined() ? job.bias.data() : nullptr,
                 .bias_stride = weight.size(0) / job.groups});
}

/// With one tap, the product comes out in the weight's own layout.
void pointwise_weight_grad(const ConvolutionJob& job) {
  const Tensor x = padded(job.x, job.window);
  const MatrixAxis channels(job.weight.size(1), 1);
  gemm({.dtype = x.dtype(),
        .a = transposed(pixels(job.y, job.groups)),
        .b = {x.data(), {job.groups, channels.size()}, positions(x, job.window), channels},
        .c = filters(job.weight, job.groups, channels)});
}

void weight_grad(const ConvolutionJob& job) {
  if (is_pointwise(job) && job.weight.size(1) >= 16) return pointwise_weight_grad(job);
  const Tensor x = padded(job.x, job.window);
  const int64_t channels = job.weight.size(1);
  const int64_t count = job.weight.size(0);
  const Tensor sums =
      Tensor::empty_in_order(job.weight.shape(), outputs_last(x), x.dtype(), x.device());
  const int64_t per_group = count / job.groups;
  multiply(
      job,
      {.dtype = x.dtype(),
       .a = {x.data(),
             {job.groups, channels},
             taps({}, x, job.window).nest(channels, 1),
             positions(x, job.window)},
       .b = pixels(job.y, job.groups),
       .c = {sums.data(), {job.groups, per_group}, {sums.numel() / count, count}, {per_group, 1}}});
  copy_into(job.weight, sums);
}

/// A convolution by the reversed weight, of the gradient with zeros where the stride skipped.
void depthwise_input_grad(const ConvolutionJob& job) {
  const op::Window& window = job.window;
  const size_t axes = window.size.size();
  Shape shape = job.x.shape();
  Dims margins;
  Dims backwards;
  for (size_t i = 0; i < axes; ++i) {
    margins.push_back(
        std::max<int64_t>(((window.size[i] - 1) * window.dilation[i]) - window.before[i], 0));
    backwards.push_back(-window.dilation[i]);
    shape[i + 2] = margins[i] + std::max(window.before[i] + window.input[i],
                                         ((window.output[i] - 1) * window.stride[i]) + 1);
  }
  const Tensor canvas = zeros_shaped(job.x, shape);
  Dims strides = canvas.strides();
  for (size_t i = 0; i < axes; ++i) strides[i + 2] *= window.stride[i];
  copy_into(canvas.alias(job.y.shape(), strides, offset_of(canvas, margins)), job.y);

  const Tensor weight = arranged(job.weight, outputs_last(canvas), canvas.dtype());
  const int64_t start = offset_of(canvas, margins) + offset_of(canvas, window.before);
  multiply_depthwise({.dtype = canvas.dtype(),
                      .a = {canvas.data() + (start * item_size(canvas.dtype())),
                            {job.groups, 1},
                            spatial({canvas, 0, 1}, canvas, window.input, Dims(axes, 1)),
                            spatial({}, canvas, window.size, backwards)},
                      .b = transposed(filters(weight, job.groups, {weight, 1, weight.rank()})),
                      .c = pixels(job.x, job.groups)});
}

/// Each output position spreads its gradient, times the weight, over its window.
void input_grad(const ConvolutionJob& job) {
  if (is_depthwise(job)) return depthwise_input_grad(job);
  const Tensor canvas = padded_canvas(job.x, job.window);
  const DType dtype = canvas.dtype();
  const Tensor weight = arranged(job.weight, order_with_last(canvas.rank(), 1), dtype);
  const int64_t length = weight.numel() / weight.size(0);
  const MatrixBatch b = filters(weight, job.groups, {length, 1});
  const Tensor packed = pack_matrices(b, dtype);

  const MatrixAxis targets = positions(canvas, job.window);
  MatrixAxis runs = taps({job.groups, weight.size(1)}, canvas, job.window).nest(weight.size(1), 1);
  const int64_t run = runs.take_run();
  std::vector<int64_t> run_table;
  const Offsets run_offsets = runs.offsets(0, runs.size(), run_table);

  // Windows overlap within an image, so a task takes whole images.
  const int64_t per_task = round_up(kFewestSpreadRows, targets.size() / canvas.size(0));
  const int64_t block =
      even_block(per_task, std::max(kSpreadElements / (job.groups * length), kFewestSpreadRows), 6);
  const auto run_tasks = [&](int64_t begin, int64_t end) {
    const Tensor spread = Tensor::empty({block, job.groups, length}, dtype, canvas.device());
    std::vector<int64_t> table;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t stop = std::min((task + 1) * per_task, targets.size());
      for (int64_t first = task * per_task; first < stop; first += block) {
        const int64_t count = std::min(block, stop - first);
        MatrixBatch a = pixels(job.y, job.groups);
        a.data += first * job.y.size(1) * item_size(dtype);
        a.rows = {count, job.y.size(1)};
        gemm({.dtype = dtype,
              .a = a,
              .b = b,
              .c = {spread.data(), {job.groups, length}, {count, job.groups * length}, {length, 1}},
              .packed_b = packed.data()});
        product_loops(dtype).add_runs(canvas.data(), targets.offsets(first, count, table),
                                      run_offsets, run, spread.data());
      }
    }
  };
  if (canvas.is_same(job.x)) copy_into(canvas, 0);
  parallel_for(divide_up(targets.size(), per_task), grain_for(per_task * weight.numel() / 16),
               run_tasks);
  if (!canvas.is_same(job.x)) copy_into(job.x, interior(canvas, job.x, job.window));
}

}  // namespace

void convolve_with_gemm(const ConvolutionJob& job) {
  switch (job.direction) {
    case Direction::Forward:
      return forward(job);
    case Direction::InputGrad:
      return input_grad(job);
    case Direction::WeightGrad:
      return weight_grad(job);
  }
}

}  // namespace sporeling::cpu
