#include "sporeling/devices/cpu/convolution/convolution.h"
#include "sporeling/devices/cpu/elementwise/chain.h"
#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/packed_weights.h"
#include "sporeling/devices/cpu/machinery/shares.h"
#include "sporeling/devices/cpu/simd/convolution/depthwise.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/reduce.h"

// Each channel has a filter of its own, so a vector runs across the channels. Nothing is padded: a
// pixel near the border has fewer taps.
namespace sporeling::cpu {
namespace {

/// A smaller image is likely in the cache.
constexpr int64_t kCachedBytes = 1 << 20;

using Taps = SmallVector<Tap, 49>;

/// One spatial axis. Targets are the outputs and sources the inputs, or the other way round if it
/// is `backward`.
struct Axis {
  Axis(const op::Window& window, size_t i, bool is_backward)
      : backward(is_backward),
        targets(backward ? window.input[i] : window.output[i]),
        sources(backward ? window.output[i] : window.input[i]),
        taps(window.size[i]),
        stride(window.stride[i]),
        dilation(window.dilation[i]),
        before(window.before[i]) {
    const int64_t reach = (taps - 1) * dilation;
    const int64_t room = sources + before - reach;
    inner_begin = backward ? reach - before : before > 0 ? ((before - 1) / stride) + 1 : 0;
    inner_end = backward ? (sources * stride) - before : room > 0 ? ((room - 1) / stride) + 1 : 0;
  }

  /// Negative if that tap has none.
  int64_t source_of(int64_t target, int64_t tap) const {
    int64_t at = backward ? target + before - (tap * dilation)
                          : (target * stride) - before + (tap * dilation);
    if (backward && stride > 1) at = at % stride == 0 ? at / stride : -1;
    return at < sources ? at : -1;
  }

  bool backward;
  int64_t targets;
  int64_t sources;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  /// The targets between these lose no tap to a border.
  int64_t inner_begin;
  int64_t inner_end;
};

/// The target image in pieces of a line, each small enough for the first-level cache.
class Pieces {
 public:
  explicit Pieces(const ConvolutionJob& job)
      : lines_(job.x.size(0)), channels_(job.groups), fetches_(job.x.nbytes() > kCachedBytes) {
    if (job.tail != nullptr) {
      companions_.append(job.tail->companions().begin(), job.tail->companions().end());
      epilogue_ = job.tail->as_epilogue();
    }
    if (fetches_) companions_.push_back(kPixelsAhead * channels_ * item_size(job.x.dtype()));
    for (size_t i = 0; i < job.window.size.size(); ++i) {
      if (i > 0) lines_ *= axes_.back().targets;
      axes_.push_back({job.window, i, job.direction == Direction::InputGrad});
    }
    length_ = even_block(axes_.back().targets, std::max<int64_t>(4096 / channels_, 16), 4);
    across_ = divide_up(axes_.back().targets, length_);
  }

  int64_t count() const { return lines_ * across_; }
  int64_t elements_each() const { return length_ * channels_; }

  /// Calls `visit(run, offset of its first target)` for the runs of each piece, and then
  /// `finish(offset, elements)`. The taps' sources count from the start of the image.
  template <class Visit, class Finish>
  void walk(int64_t begin, int64_t end, const Visit& visit, const Finish& finish) const {
    const Axis& last = axes_.back();
    const int64_t phases = last.backward ? last.stride : 1;
    PixelRun run{.channels = channels_,
                 .source_step = (last.backward ? 1 : last.stride) * channels_,
                 .target_step = phases * channels_,
                 .companions = companions_,
                 .epilogue = epilogue_};
    const bool slides = last.taps % 3 == 0 && last.stride == 1 && last.dilation == 1;
    Taps of_line;
    Taps taps;
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t line = piece / across_;
      const int64_t first = piece % across_ * length_;
      const int64_t stop = std::min(first + length_, last.targets);
      if (piece == begin || first == 0) find_taps(line, axes_.size() - 1, of_line, taps);
      const auto visit_from = [&](int64_t target, int64_t pixels) {
        nest(of_line, last, target, channels_, taps);
        run.taps = taps;
        run.pixels = pixels;
        run.slides = pixels > 1 && slides;
        visit(run, ((line * last.targets) + target) * channels_);
      };
      const int64_t left = std::clamp(last.inner_begin, first, stop);
      const int64_t right = std::clamp(last.inner_end, left, stop);
      for (int64_t i = first; i < left; ++i) visit_from(i, 1);
      for (int64_t i = left; i < right && i - left < phases; ++i) {
        visit_from(i, ((right - i - 1) / phases) + 1);
      }
      for (int64_t i = right; i < stop; ++i) visit_from(i, 1);
      finish(((line * last.targets) + first) * channels_, (stop - first) * channels_);
    }
  }

 private:
  /// Each of `outer` with each tap that `target` has along `axis`, in units of `unit`.
  static void nest(const Taps& outer, const Axis& axis, int64_t target, int64_t unit, Taps& found) {
    found.clear();
    for (const Tap& start : outer) {
      // In the order of their sources.
      for (int64_t i = 0; i < axis.taps; ++i) {
        const int64_t tap = axis.backward ? axis.taps - 1 - i : i;
        const int64_t source = axis.source_of(target, tap);
        if (source < 0) continue;
        found.push_back({((start.source * axis.sources) + source) * unit,
                         ((start.weight * axis.taps) + tap) * unit,
                         start.is_first && axis.taps - i <= (axis.backward ? 1 : axis.stride)});
      }
    }
  }

  /// The taps along the first `count` axes, for a position that counts samples and those axes.
  void find_taps(int64_t position, size_t count, Taps& found, Taps& spare) const {
    if (count == 0) {
      found = {{position, 0, fetches_}};
      return;
    }
    const Axis& axis = axes_[count - 1];
    // NOLINTNEXTLINE(readability-suspicious-call-argument): the two take turns.
    find_taps(position / axis.targets, count - 1, spare, found);
    nest(spare, axis, position % axis.targets, 1, found);
  }

  SmallVector<Axis, 3> axes_;
  SmallVector<int64_t, 8> companions_;
  const Epilogue* epilogue_ = nullptr;
  int64_t lines_;
  int64_t channels_;
  bool fetches_;
  int64_t length_;
  int64_t across_;
};

template <class T>
void gather(const ConvolutionJob& job, const Tensor& source, const Tensor& target) {
  const auto pack = [&] {
    return arranged(job.weight, order_with_last(job.weight.rank(), 0), target.dtype());
  };
  // A weight that needs no copy must not be kept by its own storage.
  const bool is_packed = job.weight.strides()[0] == 1;
  Tensor weights = is_packed ? Tensor() : packed_if_reused(job.weight, {kDepthwisePacker}, pack);
  if (!weights.defined()) weights = pack();
  const T* bias = job.bias.defined() ? job.bias.data<T>() : nullptr;
  const Pieces pieces(job);
  const auto loop = loops<DepthwiseLoops<T>>().gather;
  const T* from = source.data<T>();
  const T* by = weights.data<T>();
  T* to = target.data<T>();
  const bool has_own_pass = job.tail != nullptr && job.tail->as_epilogue() == nullptr;
  const auto work = [&](Range some) {
    pieces.walk(
        some.begin, some.end,
        [&](const PixelRun& run, int64_t at) { loop(run, from, by, bias, to + at); },
        [&](int64_t at, int64_t count) {
          if (has_own_pass) job.tail->run_on(to + at, count);
        });
  };
  const int64_t grain = grain_for(pieces.elements_each() * (job.weight.numel() / job.groups) / 4);
  share_out(pieces.count(), std::min<int64_t>(available_threads(), pieces.count() / grain), 1,
            grain, [&] { return work; });
}

template <class T>
void weight_grad(const ConvolutionJob& job) {
  constexpr int64_t kSliceUnit = 64;
  const Pieces pieces(job);
  const int64_t channels = job.groups;
  const int64_t taps = job.weight.numel() / channels;
  // The shape alone fixes the parts, so that the sums do not depend on the thread count.
  const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
      job.y.numel() / (8 * job.weight.numel()), 1, std::min<int64_t>(pieces.count(), 64))));
  const int64_t width =
      round_up(divide_up(channels, divide_up(available_threads(), parts)), kSliceUnit);
  const int64_t slices = divide_up(channels, width);
  const Tensor sums = Tensor::empty({parts, taps, channels}, job.x.dtype(), job.x.device());
  const int64_t work = job.y.numel() / (parts * slices) * taps / 8;
  parallel_for(parts * slices, grain_for(work), [&](int64_t begin, int64_t end) {
    const auto loop = loops<DepthwiseLoops<T>>().correlate;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t part = task / slices;
      const int64_t first = task % slices * width;
      const int64_t count = std::min(width, channels - first);
      T* own = sums.data<T>() + (part * taps * channels) + first;
      for (int64_t tap = 0; tap < taps; ++tap) std::fill_n(own + (tap * channels), count, 0);
      const auto add = [&](PixelRun run, int64_t at) {
        run.channels = count;
        loop(run, job.x.data<T>() + first, job.y.data<T>() + at + first, own);
      };
      pieces.walk(pieces.count() * part / parts, pieces.count() * (part + 1) / parts, add,
                  [](int64_t /*at*/, int64_t /*count*/) {});
    }
  });
  copy_into(job.weight.alias({taps, channels}, {1, taps}, job.weight.offset()), sum(sums, {0}));
}

template <class T>
void convolve(const ConvolutionJob& job) {
  switch (job.direction) {
    case Direction::Forward:
      return gather<T>(job, job.x, job.y);
    case Direction::InputGrad:
      return gather<T>(job, job.y, job.x);
    case Direction::WeightGrad:
      return weight_grad<T>(job);
  }
}

}  // namespace

void convolve_depthwise(const ConvolutionJob& job) {
  job.x.dtype() == DType::Float32 ? convolve<float>(job) : convolve<double>(job);
}

}  // namespace sporeling::cpu
