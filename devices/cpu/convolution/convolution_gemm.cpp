#include "sporeling/devices/cpu/convolution/convolution.h"
#include "sporeling/devices/cpu/elementwise/chain.h"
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

Dims order_of(const Tensor& image) {
  return image.strides()[1] == 1 || image.size(1) == 1 ? order_with_last(image.rank(), 1)
                                                       : all_axes(image.rank());
}

Tensor zeros_shaped(const Tensor& x, const Shape& shape) {
  Tensor image = Tensor::empty_in_order(shape, order_of(x), x.dtype(), x.device());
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

/// The order of a weight's axes that has the output channels innermost, and the inputs next.
Dims outputs_last(const Tensor& weight) {
  Dims order = order_with_last(weight.rank(), 1);
  std::rotate(order.begin(), order.begin() + 1, order.end());
  return order;
}

/// Whether a sum runs over the channels within each tap, which lets `gemm` skip their zeros. With
/// few of them it follows the weight's own order.
bool goes_tap_by_tap(const ConvolutionJob& job) {
  return job.weight.size(1) >= 32 && !is_pointwise(job);
}

/// Multiplies `a` by the filters, or by their transposes in the forward direction.
void multiply_by_filters(const ConvolutionJob& job, const MatrixBatch& a, const Tensor& result) {
  const DType dtype = result.dtype();
  const bool is_forward = job.direction == Direction::Forward;
  const int64_t count = job.weight.size(0) / job.groups;
  const int64_t length = job.weight.numel() / job.weight.size(0);
  const MatrixBatch rows = {nullptr, {job.groups, count * length}, {count, length}, {length, 1}};
  const MatrixBatch c = pixels(result, job.groups);
  Product product = {.dtype = dtype,
                     .a = a,
                     .b = is_forward ? transposed(rows) : rows,
                     .c = c,
                     .bias = job.bias.defined() ? job.bias.data() : nullptr,
                     .bias_stride = c.columns.size(),
                     .tail = job.tail,
                     .allows_dots = !goes_tap_by_tap(job) && job.weight.dtype() == dtype};
  Tensor weight;
  const auto arrange = [&] {
    const int64_t rank = result.rank();
    weight = arranged(job.weight, goes_tap_by_tap(job) ? order_with_last(rank, 1) : all_axes(rank),
                      dtype);
    product.b.data = weight.data();
  };
  const Tensor packed =
      use_packed_b(product, job.weight, {kGemmPacker, is_forward ? 1 : 0, job.groups}, [&] {
        arrange();
        return pack_matrices(product.b, dtype);
      });
  if (!packed.defined()) arrange();
  gemm(product);
}

void forward(const ConvolutionJob& job) {
  const Tensor x = padded(job.x, job.window);
  const int64_t channels = job.weight.size(1);
  const int64_t step = x.strides()[1];
  multiply_by_filters(job,
                      {x.data(),
                       {job.groups, channels * step},
                       positions(x, job.window),
                       goes_tap_by_tap(job) ? taps({}, x, job.window).nest(channels, step)
                                            : taps({channels, step}, x, job.window)},
                      job.y);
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
  gemm(
      {.dtype = x.dtype(),
       .a = {x.data(),
             {job.groups, channels},
             taps({}, x, job.window).nest(channels, 1),
             positions(x, job.window)},
       .b = pixels(job.y, job.groups),
       .c = {sums.data(), {job.groups, per_group}, {sums.numel() / count, count}, {per_group, 1}}});
  copy_into(job.weight, sums);
}

/// Each output position spreads its gradient, times the weight, over its window.
void input_grad(const ConvolutionJob& job) {
  const auto is_zero = [](int64_t size) { return size == 0; };
  if (is_pointwise(job) && job.window.output == job.window.input &&
      std::ranges::all_of(job.window.before, is_zero) &&
      std::ranges::all_of(job.window.after, is_zero)) {
    return multiply_by_filters(job, pixels(job.y, job.groups), job.x);
  }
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
  run_whole(job.tail);
}

}  // namespace

double density_of(const ConvolutionJob& job) {
  const bool can_skip = job.direction == Direction::Forward && job.x.dtype() == DType::Float32 &&
                        job.groups == 1 && goes_tap_by_tap(job) && job.y.size(1) >= 64 &&
                        job.y.numel() >= 32 * job.y.size(1);
  return can_skip ? density_of(pixels(job.x, 1)) : 1;
}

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
