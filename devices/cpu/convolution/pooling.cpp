#include "sporeling/ops/pooling.h"

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/convolution/pooling.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/reduce.h"

// The loops run along the channels of channels-last images. A row-major batch is either transposed
// for them, or read as one single-channel image per plane.
namespace sporeling::cpu {
namespace {

// With fewer channels, the lanes that they fill do not pay for two transposes.
constexpr int64_t kChannelsWorthTransposing = 4;

/// Neighbouring outputs of one axis whose windows have the same taps inside the input.
struct Stretch {
  int64_t output;
  int64_t count;
  int64_t start;
  int64_t step;
  int64_t taps;
  /// The taps that a divisor counts.
  int64_t cells;
};

Stretch window_at(const op::Pooling& op, size_t axis, int64_t output, bool count_padding) {
  const op::Window& window = op.window;
  const int64_t size = window.input[axis];
  if (op.adaptive) {
    const int64_t start = output * size / window.output[axis];
    const int64_t taps = divide_up((output + 1) * size, window.output[axis]) - start;
    return {output, 1, start, 0, taps, taps};
  }
  const int64_t dilation = window.dilation[axis];
  const int64_t start = (output * window.stride[axis]) - window.before[axis];
  const auto taps_below = [&](int64_t end) {
    const int64_t reach = std::max<int64_t>(end - start, 0);
    return std::min(dilation == 1 ? reach : divide_up(reach, dilation), window.size[axis]);
  };
  const int64_t skipped = taps_below(0);
  const int64_t taps = taps_below(size) - skipped;
  const int64_t cells = count_padding ? taps_below(size + window.after[axis]) : taps;
  return {output, 1, start + (skipped * dilation), 0, taps, cells};
}

/// Where the windows lie, over three spatial axes of which the first may be trivial.
class Geometry {
 public:
  Geometry(const op::Pooling& op, bool count_padding) {
    const size_t rank = op.window.input.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      Axis& own = axes_[axes_.size() - rank + axis];
      own = {op.window.input[axis],
             op.window.output[axis],
             op.adaptive ? 1 : op.window.dilation[axis],
             1,
             {}};
      for (int64_t output = 0; output < own.outputs; ++output) {
        own.add(window_at(op, axis, output, count_padding), axis + 1 == rank);
      }
    }
  }

  int64_t pixels() const { return axes_[0].size * axes_[1].size * axes_[2].size; }
  int64_t rows() const { return axes_[0].outputs * axes_[1].outputs; }
  int64_t pooled_pixels() const { return rows() * axes_[2].outputs; }
  int64_t most_taps() const { return axes_[0].most_taps * axes_[1].most_taps * axes_[2].most_taps; }
  /// Whether every pixel is in exactly one window.
  bool tiles() const { return std::ranges::all_of(axes_, &Axis::tiles); }

  /// Calls `body(run, image, pooled pixel, divisor)` for the pooled rows [begin, end), which are
  /// numbered through all the images, as the pooled pixel is.
  template <class Body>
  void for_each_run(int64_t begin, int64_t end, int64_t channels, const Body& body) const {
    const auto& [deep, tall, wide] = axes_;
    const Scratch<int64_t> taps(most_taps());
    std::array<int64_t, 3> listed = {};
    int64_t image = begin / rows();
    int64_t z = begin % rows() / tall.outputs;
    int64_t y = begin % tall.outputs;
    for (int64_t row = begin; row < end; ++row) {
      const Stretch& d = deep.stretches[z];
      const Stretch& h = tall.stretches[y];
      const int64_t row_start = ((d.start * tall.size) + h.start) * wide.size;
      for (const Stretch& w : wide.stretches) {
        const std::array counts = {d.taps, h.taps, w.taps};
        if (counts[0] != listed[0] || counts[1] != listed[1] || counts[2] != listed[2]) {
          list_taps(listed = counts, taps.data());
        }
        body(WindowRun{channels, w.count, row_start + w.start, w.step,
                       std::span(taps.data(), d.taps * h.taps * w.taps)},
             image, (row * wide.outputs) + w.output, d.cells * h.cells * w.cells);
      }
      if (++y == tall.outputs) y = 0, ++z;
      if (z == deep.outputs) z = 0, ++image;
    }
  }

 private:
  struct Axis {
    void add(const Stretch& next, bool may_merge) {
      most_taps = std::max(most_taps, next.taps);
      if (may_merge && !stretches.empty()) {
        Stretch& last = stretches.back();
        if (last.count == 1) last.step = next.start - last.start;
        if (next.taps == last.taps && next.cells == last.cells &&
            next.start == last.start + (last.count * last.step)) {
          ++last.count;
          return;
        }
      }
      stretches.push_back(next);
    }

    bool tiles() const {
      int64_t covered = 0;
      for (const Stretch& own : stretches) {
        if (own.start != covered || (own.count > 1 && own.step != own.taps)) return false;
        covered += own.count * own.taps;
      }
      return dilation == 1 && covered == size;
    }

    int64_t size = 1;
    int64_t outputs = 1;
    int64_t dilation = 1;
    int64_t most_taps = 1;
    /// One per output, except on the last axis.
    SmallVector<Stretch, 16> stretches = {{0, 1, 0, 0, 1, 1}};
  };

  void list_taps(const std::array<int64_t, 3>& counts, int64_t* taps) const {
    const auto& [deep, tall, wide] = axes_;
    for (int64_t z = 0; z < counts[0]; ++z) {
      for (int64_t y = 0; y < counts[1]; ++y) {
        const int64_t row = ((z * deep.dilation * tall.size) + (y * tall.dilation)) * wide.size;
        for (int64_t x = 0; x < counts[2]; ++x) *taps++ = row + (x * wide.dilation);
      }
    }
  }

  std::array<Axis, 3> axes_;
};

/// Whether some spatial axis lies inside the channels. If nothing says so, it is channels-last.
bool is_planar(const Tensor& x) {
  for (int64_t axis = 2; x.size(1) > 1 && axis < x.rank(); ++axis) {
    if (x.size(axis) > 1 && x.strides()[axis] > 0 && x.strides()[axis] < x.strides()[1]) {
      return true;
    }
  }
  return false;
}

/// How the tensors of a call are read as channels-last images. Outputs get the layout of `like`.
class Images {
 public:
  explicit Images(const Tensor& like, bool may_transpose = true)
      : transposed_(is_planar(like) && may_transpose && like.size(1) >= kChannelsWorthTransposing),
        by_plane_(is_planar(like) && !transposed_),
        order_(by_plane_ ? all_axes(like.rank()) : order_with_last(like.rank(), 1)),
        channels_(by_plane_ ? 1 : like.size(1)),
        count_(like.size(0) * like.size(1) / channels_) {}

  int64_t count() const { return count_; }
  int64_t channels() const { return channels_; }
  Tensor read(const Tensor& x) const { return arranged(x, order_, x.dtype()); }
  template <class T>
  T* allocate(KernelCall& call) const {
    return call.allocate(order_).data<T>();
  }
  void restore_layout(KernelCall& call) const {
    if (!transposed_) return;
    for (Tensor& output : call.outputs) output = contiguous(output);
  }

 private:
  bool transposed_;
  bool by_plane_;
  Dims order_;
  int64_t channels_;
  int64_t count_;
};

/// Calls `body(run, image, pooled offset, divisor)` for every window of `x`, in parallel.
template <class T, class Body>
void pool(const Images& images, const Geometry& geometry, const Tensor& input, const Body& body) {
  const Tensor x = images.read(input);
  const int64_t channels = images.channels();
  const int64_t image_size = geometry.pixels() * channels;
  const int64_t windows = geometry.pooled_pixels() / geometry.rows();
  const int64_t grain = grain_for(windows * geometry.most_taps() * divide_up(channels, 16) * 8);
  parallel_for(images.count() * geometry.rows(), grain, [&](int64_t begin, int64_t end) {
    geometry.for_each_run(begin, end, channels,
                          [&](const WindowRun& run, int64_t image, int64_t pixel, int64_t divisor) {
                            body(run, x.data<T>() + (image * image_size), pixel * channels,
                                 static_cast<T>(divisor));
                          });
  });
}

template <class T>
void max_pool(const op::MaxPool& op, KernelCall& call) {
  const Images images(call.inputs[0]);
  T* maxima = images.allocate<T>(call);
  int32_t* positions = op.with_indices ? images.allocate<int32_t>(call) : nullptr;
  const auto loop = loops<PoolingLoops<T>>().maximum;
  pool<T>(images, Geometry(op, false), call.inputs[0],
          [&](const WindowRun& run, const T* image, int64_t at, T /*divisor*/) {
            loop(run, image, maxima + at, positions ? positions + at : nullptr);
          });
  images.restore_layout(call);
}

template <class T>
void avg_pool(const op::AvgPool& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const Geometry geometry(op, op.count_padding);
  if (geometry.pooled_pixels() == 1 && geometry.tiles() && !op.count_padding) {
    const Dims axes = all_axes(x.rank());
    return call.outputs.push_back(mean(x, Dims(axes.begin() + 2, axes.end()), true));
  }
  const Images images(x);
  T* averages = images.allocate<T>(call);
  const auto loop = loops<PoolingLoops<T>>().average;
  pool<T>(images, geometry, x, [&](const WindowRun& run, const T* image, int64_t at, T divisor) {
    loop(run, image, divisor, averages + at);
  });
  images.restore_layout(call);
}

/// Calls `body(index, image)` for each image of the output, in parallel. If asked, it clears the
/// image just before, so that it is still in cache.
template <class T, class Body>
void for_each_unpooled(const Images& images, const Geometry& geometry, bool clear, KernelCall& call,
                       const Body& body) {
  T* out = images.allocate<T>(call);
  const int64_t size = geometry.pixels() * images.channels();
  parallel_for(images.count(), grain_for(size / 2), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (clear) std::fill_n(out + (i * size), size, 0);
      body(i, out + (i * size));
    }
  });
}

/// Calls `body(run, pooled offset, divisor, overwrite, image)` for every window of the output.
template <class T, class Body>
void unpool(const Images& images, const Geometry& geometry, KernelCall& call, const Body& body) {
  const bool tiles = geometry.tiles();
  const int64_t channels = images.channels();
  for_each_unpooled<T>(images, geometry, !tiles, call, [&](int64_t i, T* image) {
    geometry.for_each_run(
        i * geometry.rows(), (i + 1) * geometry.rows(), channels,
        [&](const WindowRun& run, int64_t /*image*/, int64_t pixel, int64_t divisor) {
          body(run, pixel * channels, static_cast<T>(divisor), tiles, image);
        });
  });
}

template <class T>
void max_pool_grad(const op::MaxPoolGrad& op, KernelCall& call) {
  const Images images(call.inputs[1], false);
  const Geometry geometry(op, false);
  const Tensor gradients = images.read(call.inputs[0]);
  const Tensor positions = images.read(call.inputs[1]);
  const T* gradient = gradients.data<T>();
  const int32_t* position = positions.data<int32_t>();
  const int64_t channels = images.channels();
  // A vector visits every tap, where scalars visit only the winner of each of its lanes.
  if (geometry.most_taps() < std::min<int64_t>(channels, 16)) {
    const auto loop = loops<PoolingLoops<T>>().route;
    return unpool<T>(images, geometry, call,
                     [&](const WindowRun& run, int64_t at, T /*divisor*/, bool overwrite,
                         T* image) { loop(run, gradient + at, position + at, overwrite, image); });
  }
  const int64_t size = geometry.pooled_pixels() * channels;
  for_each_unpooled<T>(images, geometry, true, call, [=](int64_t i, T* image) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t at = (i * size) + c; at < (i + 1) * size; at += channels) {
        image[(position[at] * channels) + c] += gradient[at];
      }
    }
  });
}

template <class T>
void avg_pool_grad(const op::AvgPoolGrad& op, KernelCall& call) {
  const Images images(call.inputs[0]);
  const Tensor gradient = images.read(call.inputs[0]);
  const auto loop = loops<PoolingLoops<T>>().share_out;
  unpool<T>(images, Geometry(op, op.count_padding), call,
            [&](const WindowRun& run, int64_t at, T divisor, bool overwrite, T* image) {
              loop(run, gradient.data<T>() + at, divisor, overwrite, image);
            });
  images.restore_layout(call);
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::MaxPool, []<std::floating_point T> { return max_pool<T>; }>();
  add_floating_kernel<op::MaxPoolGrad, []<std::floating_point T> { return max_pool_grad<T>; }>();
  add_floating_kernel<op::AvgPool, []<std::floating_point T> { return avg_pool<T>; }>();
  add_floating_kernel<op::AvgPoolGrad, []<std::floating_point T> { return avg_pool_grad<T>; }>();
});

}  // namespace sporeling::cpu
