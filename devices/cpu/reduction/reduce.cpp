#include "sporeling/ops/reduce.h"

#include <cmath>

#include "sporeling/devices/cpu/elementwise/chain.h"
#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/reduction/reduce.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/reduced.h"

// A reduction is a tree of passes. Each pass folds fixed blocks of one axis and leaves one value
// per block to the next, so the order of the additions depends on the layout alone.
namespace sporeling::cpu {
namespace {

constexpr int64_t kBlockElements = 8192;
constexpr int64_t kBlockRows = 128;
// A fold does about this many elements in the time of one cheap operation of `grain_for`.
constexpr int64_t kElementsPerOperation = 4;

/// The chain that is to write a reduction's input, if there is one and it has not done so.
struct Unwritten {
  void write() { run_whole(std::exchange(chain, nullptr)); }

  const ChainJob* chain = nullptr;
};

/// Elements to fold or search. With a `chain`, they are computed as they are folded.
class Source {
 public:
  Source(Fold fold, DType dtype, const std::byte* data, const ChainJob* chain = nullptr)
      : fold_(fold), dtype_(dtype), data_(data), chain_(chain) {}

  int64_t result_size() const { return item_size(widened(dtype_)); }
  Source at(int64_t offset) const {
    Source moved = *this;
    moved.first_ += offset;
    return moved;
  }
  /// What an earlier pass over this source wrote.
  Source results(const std::byte* data) const {
    return {fold_ == Fold::SumOfSquares ? Fold::Sum : fold_, widened(dtype_), data};
  }

  void fold(const Matrices& matrices, std::byte* out) const {
    chain_ != nullptr ? compute_and_fold(matrices, out) : own_loops().fold(start(), matrices, out);
  }
  void find(const Matrices& matrices, int64_t* out) const {
    own_loops().find(start(), matrices, out);
  }

 private:
  const FoldLoops& own_loops() const { return loops<ReduceLoops>().of(dtype_, fold_); }
  const std::byte* start() const { return data_ + (first_ * item_size(dtype_)); }

  /// The rows of each matrix follow each other.
  void compute_and_fold(const Matrices& all, std::byte* out) const {
    const int64_t size = all.length * all.width;
    const int64_t together = all.step == size ? divide_up(kBlockElements / 2, size) : 1;
    const Scratch<std::byte> room(std::min(together, all.count) * size * item_size(dtype_));
    for (int64_t i = 0; i < all.count; i += together) {
      const int64_t count = std::min(together, all.count - i);
      chain_->run_into(room.data(), first_ + (i * all.step), count * size);
      own_loops().fold(room.data(), {count, size, all.length, all.stride, all.width},
                       out + (i * all.width * result_size()));
    }
  }

  Fold fold_;
  DType dtype_;
  const std::byte* data_;
  const ChainJob* chain_;
  int64_t first_ = 0;
};

struct Axis {
  int64_t size;
  int64_t stride;
  bool reduced;
};
/// Outermost first.
using Axes = SmallVector<Axis, 6>;

void append(Axes& axes, Axis axis) {
  if (axis.size == 1) return;
  if (axes.empty() || axes.back().reduced != axis.reduced ||
      axes.back().stride != axis.size * axis.stride) {
    return axes.push_back(axis);
  }
  axes.back() = {axes.back().size * axis.size, axis.stride, axis.reduced};
}

Axes merged_axes(const Tensor& x, const Dims& order, const Dims& reduced) {
  Axes axes;
  for (const int64_t i : order) append(axes, {x.shape()[i], x.strides()[i], reduced.contains(i)});
  return axes;
}

/// Takes out the reduced axis whose folding leaves the least behind.
Axis take_longest(Axes& axes) {
  size_t longest = axes.size();
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].reduced && (longest == axes.size() || axes[i].size >= axes[longest].size)) {
      longest = i;
    }
  }
  if (longest == axes.size()) return {1, 0, true};
  const Axis axis = axes[longest];
  axes.erase(longest);
  return axis;
}

/// One pass, which folds blocks of `along` and writes them densely as [blocks, others...].
class Pass {
 public:
  Pass(Axis along, const Axes& others) : along_(along) {
    for (const Axis& axis : others) append(outer_, {axis.size, axis.stride, false});
    if (!outer_.empty() && outer_.back().stride == 1) {
      width_ = outer_.back().size;
      outer_.pop_back();
    }
    if (outer_.empty()) outer_.push_back({1, 0, false});
    for (const Axis& axis : outer_) matrices_ *= axis.size;
    if (along.stride == width_) block_ = std::max(kBlockRows, kBlockElements / width_);
  }

  int64_t blocks() const { return along_.size <= block_ ? 1 : divide_up(along_.size, block_); }
  int64_t results() const { return blocks() * matrices_ * width_; }
  /// Of a dense source: whether it reads whole rows, in tasks enough to keep all threads busy.
  bool suits_a_chain() const {
    return width_ <= kMaxColumns && blocks() * matrices_ >= 4 * available_threads();
  }

  void run(const Source& x, std::byte* out) const {
    const Axis& last = outer_.back();
    if (outer_.size() == 1 && along_.size <= block_ && width_ <= kMaxColumns &&
        matrices_ * width_ * along_.size <= kBlockElements) {
      return x.fold({matrices_, last.stride, along_.size, along_.stride, width_}, out);
    }
    const int64_t strips = divide_up(width_, kMaxColumns);
    const int64_t work = std::min(block_, along_.size) * std::min(width_, kMaxColumns);
    const int64_t grain = grain_for(divide_up(work, kElementsPerOperation));
    parallel_for(blocks() * matrices_ * strips, grain, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t column = begin % strips * kMaxColumns;
        const int64_t matrix = begin / strips;
        const int64_t row = matrix / matrices_ * block_;
        const int64_t count =
            strips > 1 ? 1 : std::min(end - begin, last.size - (matrix % last.size));
        x.at(offset_of(matrix) + (row * along_.stride) + column)
            .fold({count, last.stride, std::min(block_, along_.size - row), along_.stride,
                   std::min(kMaxColumns, width_ - column)},
                  out + (((matrix * width_) + column) * x.result_size()));
        begin += count;
      }
    });
  }

 private:
  int64_t offset_of(int64_t matrix) const {
    int64_t offset = 0;
    for (size_t i = outer_.size(); i-- > 0; matrix /= outer_[i].size) {
      offset += matrix % outer_[i].size * outer_[i].stride;
    }
    return offset;
  }

  Axis along_;
  Axes outer_;
  int64_t matrices_ = 1;
  int64_t width_ = 1;
  int64_t block_ = kBlockRows;
};

/// Writes the kept axes densely, in their order.
void fold_axes(const Source& x, Axes axes, std::byte* out) {
  const Axis along = take_longest(axes);
  const Pass pass(along, axes);
  if (pass.blocks() == 1 && std::ranges::none_of(axes, &Axis::reduced)) {
    return pass.run(x, out);
  }
  const Scratch<std::byte> partial(pass.results() * x.result_size());
  pass.run(x, partial.data());
  axes.insert(0, {pass.blocks(), 0, true});
  Axes rest;
  int64_t stride = pass.results();
  for (const Axis& axis : axes) append(rest, {axis.size, stride /= axis.size, axis.reduced});
  fold_axes(x.results(partial.data()), rest, out);
}

Tensor allocate_result(KernelCall& call, const Dims& order, const Dims& axes, bool keep_dims) {
  if (call.inputs[0].is_contiguous()) return call.allocate();
  return call.allocate(keep_dims ? order : order_without(order, axes));
}

/// As `nesting`, but a broadcast axis goes outermost, where it does not break up a dense run.
Dims reading_order(const Tensor& x) {
  if (x.is_contiguous()) return all_axes(x.rank());
  Dims strides = x.strides();
  std::ranges::replace(strides, 0, std::numeric_limits<int64_t>::max());
  return memory_order(strides);
}

/// Leaves the result in the widened dtype.
void fold_tensor(Fold fold, const op::Reduction& op, KernelCall& call, Unwritten& input) {
  Tensor x = call.inputs[0];
  call.specs[0].dtype = widened(x.dtype());
  if (x.numel() == 0) return copy_into(call.allocate(), fold == Fold::Prod);
  const Dims order = reading_order(x);
  Axes axes = merged_axes(x, order, op.axes);
  if (!axes.empty() && axes.back().stride > 1) {
    x = arranged(x, order, x.dtype());
    axes = merged_axes(x, order, op.axes);
  }
  const Tensor out = allocate_result(call, order, op.axes, op.keep_dims);
  if (input.chain != nullptr) {
    Axes others = axes;
    const Axis along = take_longest(others);
    if (!Pass(along, others).suits_a_chain()) input.write();
  }
  fold_axes({fold, x.dtype(), x.data(), input.chain}, std::move(axes), out.data());
}

void narrow_result(KernelCall& call) {
  const DType dtype = call.inputs[0].dtype();
  if (is_half(dtype)) call.outputs[0] = cast(call.outputs[0], dtype);
}

template <class Op>
void reduce(const Op& op, KernelCall& call, Unwritten input) {
  constexpr Fold kFold = std::same_as<Op, op::Sum>    ? Fold::Sum
                         : std::same_as<Op, op::Prod> ? Fold::Prod
                         : std::same_as<Op, op::Max>  ? Fold::Max
                                                      : Fold::Min;
  fold_tensor(kFold, op, call, input);
  narrow_result(call);
}

/// Turns each sum in the result into `finish(sum)`. Where that is not `trusted`, an inner value may
/// have left the dtype's range, so `redo` gets those lines as the rows of a matrix.
template <class T, class Finish, class Trusted, class Redo>
void finish_sums(const op::Reduction& op, KernelCall& call, const Finish& finish,
                 const Trusted& trusted, const Redo& redo) {
  Tensor& result = call.outputs[0];
  bool doubtful = false;
  for (T& sum : std::span(result.data<T>(), result.numel())) {
    sum = finish(sum);
    doubtful |= !trusted(sum);
  }
  Tensor x = call.inputs[0];
  if (!doubtful || x.numel() == 0) return;

  result = contiguous(result);
  T* values = result.data<T>();
  const Tensor places = Tensor::empty({result.numel()}, DType::Int64, call.device);
  auto* place = places.data<int64_t>();
  int64_t count = 0;
  for (int64_t i = 0; i < result.numel(); ++i) {
    if (!trusted(values[i])) place[count++] = i;
  }
  for (size_t i = op.axes.size(); i-- > 0;) x = move_axis(x, op.axes[i], -1);
  x = detail::cheap_reshape(x, {result.numel(), -1});
  if (count < result.numel()) x = take(x, narrow(places, 0, 0, count), 0);
  const Tensor redone = contiguous(redo(x));
  for (int64_t i = 0; i < count; ++i) values[place[i]] = redone.data<T>()[i];
}

constexpr auto kInRange = [](auto sum) { return !std::isinf(sum); };

template <class T>
void finish_squares(const op::SumOfSquares& op, KernelCall& call) {
  finish_sums<T>(
      op, call, [&](T sum) { return sum / static_cast<T>(op.divisor); }, kInRange,
      [&](const Tensor& rows) {
        return square(detail::scaled_norm({{{{1}, false}, op.divisor}}, rows));
      });
}

template <class T>
void finish_norms(const op::Norm& op, KernelCall& call) {
  // From here on, the squares that underflowed are too small to matter.
  const T least = std::sqrt(std::numeric_limits<T>::min()) * 0x1p8F;
  finish_sums<T>(
      op, call,
      [&](T sum) {
        return std::sqrt((sum / static_cast<T>(op.divisor)) + static_cast<T>(op.epsilon));
      },
      [&](T length) { return kInRange(length) && !(length < least); },
      [&](const Tensor& rows) {
        // Lines of zeros are common, and were right.
        if (op.epsilon == 0 && !*any(rows).data<bool>())
          return zeros({rows.size(0)}, kDTypeOf<T>, call.device);
        return detail::scaled_norm({{{{1}, false}, op.divisor}, op.epsilon}, rows);
      });
}

void sum_of_squares_kernel(const op::SumOfSquares& op, KernelCall& call) {
  Unwritten none;
  fold_tensor(Fold::SumOfSquares, op, call, none);
  (call.specs[0].dtype == DType::Float32 ? finish_squares<float> : finish_squares<double>)(op,
                                                                                           call);
}

void norm_kernel(const op::Norm& op, KernelCall& call) {
  Unwritten none;
  fold_tensor(Fold::SumOfSquares, op, call, none);
  (call.specs[0].dtype == DType::Float32 ? finish_norms<float> : finish_norms<double>)(op, call);
}

__extension__ using ExactSum = __int128;

template <class T>
void mean_of_integers(const T* x, int64_t count, int64_t length, T* out) {
  for (int64_t i = 0; i < count; ++i, x += length) {
    ExactSum sum = 0;
    for (int64_t j = 0; j < length; ++j) sum += x[j];
    out[i] = static_cast<T>(sum / length);
  }
}

void mean_of_integers(const op::Reduction& op, KernelCall& call) {
  Dims order;
  for (const int64_t axis : all_axes(call.inputs[0].rank())) {
    if (!op.axes.contains(axis)) order.push_back(axis);
  }
  for (const int64_t axis : nesting(call.inputs[0])) {
    if (op.axes.contains(axis)) order.push_back(axis);
  }
  const Tensor x = arranged(call.inputs[0], order, call.inputs[0].dtype());
  const Tensor out = call.allocate();
  visit_dtype(x.dtype(), [&]<class T>() {
    if constexpr (std::integral<T>) {
      mean_of_integers(x.data<T>(), out.numel(), x.numel() / out.numel(), out.data<T>());
    }
  });
}

template <class T>
void finish_means(const op::Mean& op, KernelCall& call, Unwritten& input) {
  const Tensor& sums = call.outputs[0];
  const auto is_finite = [](T x) { return std::isfinite(x); };
  if (input.chain != nullptr &&
      !std::ranges::all_of(std::span(sums.data<T>(), sums.numel()), is_finite))
    input.write();
  const int64_t length = call.inputs[0].numel() / call.outputs[0].numel();
  const auto count = static_cast<T>(length);
  finish_sums<T>(
      op, call, [&](T sum) { return sum / count; }, is_finite,
      [&](const Tensor& rows) { return sum(cast(rows, kDTypeOf<T>) / count, {1}); });
}

void reduce(const op::Mean& op, KernelCall& call, Unwritten input) {
  const Tensor& x = call.inputs[0];
  if (!is_floating(x.dtype()) && x.numel() > 0) return mean_of_integers(op, call);
  fold_tensor(Fold::Sum, op, call, input);
  if (call.specs[0].dtype == DType::Float32) finish_means<float>(op, call, input);
  if (call.specs[0].dtype == DType::Float64) finish_means<double>(op, call, input);
  narrow_result(call);
}

template <class Op>
void reduce_kernel(const Op& op, KernelCall& call) {
  reduce(op, call, {});
}

void reduced_kernel(const op::Reduced& op, KernelCall& call) {
  // The chain's output has its place in memory, which is seldom touched.
  KernelCall making{.op = call.op, .device = call.device, .specs = op.chain.infer(call.inputs)};
  const ChainJob chain(op.chain, call.inputs, making);
  const detail::Scoped<TensorSpan> of_chain(call.inputs, making.outputs);
  std::visit([&](const auto& end) { reduce(end, call, {&chain}); }, op.end);
}

/// Searches the extremes of the blocks, and then only the block that won.
int64_t find_in_long_line(const Source& x, int64_t length) {
  const Pass pass({length, 1, true}, {});
  const Scratch<std::byte> extremes(pass.blocks() * x.result_size());
  pass.run(x, extremes.data());
  int64_t block = 0;
  x.results(extremes.data()).find({1, 0, pass.blocks(), 1, 1}, &block);
  const int64_t start = block * kBlockElements;
  int64_t position = 0;
  x.at(start).find({1, 0, std::min(kBlockElements, length - start), 1, 1}, &position);
  return start + position;
}

void find_extremes(Fold fold, const op::ArgMax& op, KernelCall& call) {
  const Lines lines(call.inputs[0], op.axis);
  const Source x(fold, lines.x.dtype(), lines.x.data());
  const int64_t step = lines.length * lines.inner;
  auto* out = allocate_result(call, lines.order, {op.axis}, op.keep_dims).data<int64_t>();
  lines.for_each_strip(kMaxColumns / 2, 1, [&](const Lines::Strip& strip) {
    const auto [first, count, column, width] = strip;
    if (lines.inner > 1 || step <= kBlockElements) {
      return x.at((first * step) + column)
          .find({count, step, lines.length, lines.inner, width},
                out + (first * lines.inner) + column);
    }
    for (int64_t o = first; o < first + count; ++o)
      out[o] = find_in_long_line(x.at(o * step), step);
  });
}

template <class Op, Fold kFold>
void find_kernel(const Op& op, KernelCall& call) {
  find_extremes(kFold, op, call);
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Sum, reduce_kernel<op::Sum>>();
  add_kernel<op::Prod, reduce_kernel<op::Prod>>();
  add_kernel<op::Max, reduce_kernel<op::Max>>();
  add_kernel<op::Min, reduce_kernel<op::Min>>();
  add_kernel<op::SumOfSquares, sum_of_squares_kernel>();
  add_kernel<op::Norm, norm_kernel>();
  add_kernel<op::Mean, reduce_kernel<op::Mean>>();
  add_kernel<op::Reduced, reduced_kernel>();
  add_widening_kernel<op::ArgMax, find_kernel<op::ArgMax, Fold::Max>>();
  add_widening_kernel<op::ArgMin, find_kernel<op::ArgMin, Fold::Min>>();
});

}  // namespace sporeling::cpu
