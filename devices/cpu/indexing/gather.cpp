#include "sporeling/ops/gather.h"

#include <cstring>
#include <numeric>

#include "sporeling/devices/cpu/indexing/indexed_moves.h"
#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/reduction/reduce.h"
#include "sporeling/ops/copy.h"

// Gather and Scatter walk the shape of the picked values, and differ in the direction of the move.
namespace sporeling::cpu {
namespace {

using indexed::Axis;
using indexed::Bounds;
using indexed::check_indices;
using indexed::Mover;
using indexed::Tile;

// Threads that scatter into the same row keep this far apart.
constexpr int64_t kPrivateBytes = 128;
// An axis this long gives each thread about the same work.
constexpr int64_t kEvenlySharedSize = 128;

/// Calls `body(elements)` with a span of the row-major `indices`.
template <class Body>
void visit_indices(const Tensor& indices, const Body& body) {
  if (indices.dtype() == DType::Int32) {
    body(std::span(indices.data<const int32_t>(), indices.numel()));
  } else {
    body(std::span(indices.data<const int64_t>(), indices.numel()));
  }
}

/// The elements of `x`, row-major, with size 1 in place of each broadcast axis.
Tensor distinct_elements(const Tensor& x) {
  if (x.is_contiguous()) return x;
  Shape shape = x.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (x.strides()[i] == 0) shape[i] = 1;
  }
  return contiguous(x.alias(shape, x.strides(), x.offset()));
}

/// Pairs each of `values` with the element of `base` that the indices pick.
class Walk {
 public:
  Walk(std::string_view op, const Indexing& indexing, const Tensor& base, TensorSpan indices,
       const Tensor& values)
      : op_(op), axis_(indexing.axis), item_(item_size(base.dtype())), index_(indices[0]) {
    tile_.bounds = {base.size(axis_), indexing.wrap};
    tile_.stride = base.strides()[axis_];
    if (indices.size() > 1) merge_indices(base, indices);
    const int64_t first = indexing.along ? 0 : axis_;
    const int64_t last = first + index_.rank();
    for (int64_t i = 0; i < values.rank(); ++i) {
      Axis axis = {.size = values.size(i), .values = values.strides()[i]};
      if (i >= first && i < last) axis.index = index_.strides()[i - first];
      if (indexing.along ? i != axis_ : i < first) axis.base = base.strides()[i];
      if (i >= last) axis.base = base.strides()[base.rank() - values.rank() + i];
      append(axis);
    }
    while (axes_.size() < 2) axes_.insert(0, {});
    tile_.base = base.data();
    tile_.index = index_.data();
    tile_.values = values.data();
    count_ = values.numel();
  }

  void check() const { check_indices(op_, index_, axis_, tile_.bounds); }

  /// Any axis may be shared out, since every value is written once.
  void gather(Mover mover) const {
    size_t shared = 0;
    for (size_t i = 1; i < axes_.size(); ++i) {
      if (axes_[shared].size < kEvenlySharedSize && axes_[i].size > axes_[shared].size) shared = i;
    }
    run(mover, shared, 1);
  }

  /// Threads share out the target, so they never meet, and the updates of one element keep their
  /// order.
  void scatter(Mover mover) const {
    for (size_t i = 0; i < axes_.size(); ++i) {
      if (axes_[i].base == 0) continue;
      if (i + 1 == axes_.size() && axes_[i].is_run(item_) &&
          tile_.bounds.size >= kEvenlySharedSize) {
        return run_by_position(mover);
      }
      const int64_t grain = divide_up(kPrivateBytes, axes_[i].base * item_);
      if (axes_[i].size >= 2 * grain) return run(mover, i, grain);
    }
    run(mover, 0, axes_[0].size);
  }

 private:
  /// Turns several index tensors into one of offsets.
  void merge_indices(const Tensor& base, TensorSpan indices) {
    index_ = Tensor::empty(indices[0].shape(), DType::Int64, base.device());
    auto* offsets = index_.data<int64_t>();
    std::fill_n(offsets, index_.numel(), 0);
    for (int64_t i = 0; i < std::ssize(indices); ++i) {
      const Bounds bounds = {base.size(axis_ + i), tile_.bounds.wrap};
      const int64_t stride = base.strides()[axis_ + i];
      check_indices(op_, indices[i], axis_ + i, bounds);
      visit_indices(contiguous(indices[i]), [&](auto elements) {
        int64_t* offset = offsets;
        for (const int64_t index : elements) {
          *offset++ += static_cast<int64_t>(bounds.position(index)) * stride;
        }
      });
    }
    tile_.bounds = {base.extent(), false};
    tile_.stride = 1;
  }

  void append(const Axis& axis) {
    if (axis.size == 1) return;
    if (axes_.empty() || axes_.back().base != axis.size * axis.base ||
        axes_.back().index != axis.size * axis.index ||
        axes_.back().values != axis.size * axis.values) {
      return axes_.push_back(axis);
    }
    axes_.back() = {axes_.back().size * axis.size, axis.base, axis.index, axis.values};
  }

  void advance(Tile& tile, const Axis& axis, int64_t steps) const {
    tile.base += steps * axis.base * item_;
    tile.index += steps * axis.index * item_size(index_.dtype());
    tile.values += steps * axis.values * item_;
  }

  void run_tiles(Mover mover, Tile tile, std::span<const Axis> axes) const {
    if (axes.size() == 2) {
      tile.rows = axes[0];
      tile.columns = axes[1];
      if (!mover(tile, index_.dtype())) check();
      return;
    }
    for (int64_t i = 0; i < axes[0].size; ++i, advance(tile, axes[0], 1)) {
      run_tiles(mover, tile, axes.subspan(1));
    }
  }

  void run(Mover mover, size_t shared, int64_t least) const {
    const int64_t size = axes_[shared].size;
    parallel_for(size, std::max(least, grain_for(count_ / size)), [&](int64_t begin, int64_t end) {
      SmallVector<Axis, 6> axes = axes_;
      axes[shared].size = end - begin;
      Tile tile = tile_;
      advance(tile, axes[shared], begin);
      run_tiles(mover, tile, axes);
    });
  }

  /// Gives each thread whole runs, which it reads faster than a slice of every run.
  void run_by_position(Mover mover) const {
    constexpr int64_t kLeastShare = int64_t{1} << 15;
    const int64_t shares = std::min<int64_t>(available_threads(), count_ / kLeastShare);
    if (shares < 2) return run_tiles(mover, tile_, axes_);
    const std::vector<uint64_t> borders = indexed::even_borders(index_, tile_.bounds, shares);
    parallel_for(shares, 1, [&](int64_t begin, int64_t end) {
      Tile tile = tile_;
      tile.share = {.first = borders[begin], .count = borders[end] - borders[begin]};
      run_tiles(mover, tile, axes_);
    });
  }

  std::string_view op_;
  int64_t axis_;
  int64_t item_;
  int64_t count_ = 0;
  Tensor index_;
  Tile tile_{};
  SmallVector<Axis, 6> axes_;
};

void gather_kernel(const op::Gather& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  Walk(call.op, op.indexing, x, call.inputs.subspan(1), call.allocate())
      .gather(indexed::gathering(x.dtype()));
}

void scatter_values(const op::Scatter& op, const Tensor& target, const Tensor& updates,
                    TensorSpan indices) {
  const Walk walk(op::Scatter::kName, op.indexing, target, indices, updates);
  walk.check();
  walk.scatter(indexed::scattering(op.mode, target.dtype()));
}

/// Folds in a wider type and rounds once. If the updates are few, only what they touch is widened.
void scatter_widely(const op::Scatter& op, const Tensor& target, const Tensor& updates,
                    TensorSpan indices) {
  const bool few = updates.numel() < target.numel() / 4;
  const DType dtype = is_half(target.dtype()) ? DType::Float32 : DType::Float64;
  const Tensor wide = Tensor::empty(target.shape(), dtype, target.device());
  const auto transfer = [&](const Tensor& to, const Tensor& from) {
    if (!few) return copy_into(to, from);
    scatter_into(to, indices, gather(from, indices, op.indexing), op.indexing);
  };
  transfer(wide, target);
  scatter_values(op, wide, cast(updates, dtype), indices);
  transfer(target, wide);
}

/// Whether some element gets thousands of updates, over which a running float32 sum drifts. It
/// reads one index from each stretch of them, so a crowded element shows up many times.
bool is_crowded(const Indexing& indexing, TensorSpan indices) {
  constexpr int64_t kStretch = 128;
  constexpr size_t kCrowd = 16;
  constexpr uint64_t kMixer = 0x9e3779b97f4a7c15;
  const Shape& shape = indices[0].shape();
  const int64_t most = indexing.along ? shape[indexing.axis] : indices[0].numel();
  if (most < kStretch * static_cast<int64_t>(kCrowd)) return false;
  std::vector<uint64_t> places(indices[0].numel() / kStretch);
  for (size_t i = 0; i < places.size(); ++i) {
    // A regular step could fall into step with the indices.
    const auto position = static_cast<int64_t>((i * kStretch) + ((i * kMixer >> 32) % kStretch));
    for (const Tensor& index : indices) {
      int64_t offset = 0;
      for (int64_t axis = index.rank(), rest = position; axis-- > 0; rest /= shape[axis]) {
        offset += rest % shape[axis] * index.strides()[axis];
        if (indexing.along && axis != indexing.axis)
          places[i] = (places[i] + (rest % shape[axis])) * kMixer;
      }
      const bool narrow = index.dtype() == DType::Int32;
      places[i] += narrow ? index.data<int32_t>()[offset] : index.data<int64_t>()[offset];
      places[i] *= kMixer;
    }
  }
  // Places that share a counter only make the sum more careful than it needs to be.
  std::vector<uint8_t> counts(8 * places.size());
  return std::ranges::any_of(
      places, [&](uint64_t place) { return ++counts[(place >> 24) % counts.size()] == kCrowd; });
}

void scatter_kernel(const op::Scatter& op, KernelCall& call) {
  const Tensor& target = call.inputs[0];
  const Tensor& updates = call.inputs[1];
  const TensorSpan indices = call.inputs.subspan(2);
  if (updates.numel() == 0) return;
  const bool drifts = op.mode == ScatterMode::Add && target.dtype() == DType::Float32 &&
                      is_crowded(op.indexing, indices);
  const bool rounds = op.mode != ScatterMode::Assign && is_half(target.dtype());
  (drifts || rounds ? scatter_widely : scatter_values)(op, target, updates, indices);
}

/// Fills [out, end) with the coordinates of the true elements from the flat position `first` on.
void list_true(const Tensor& mask, int64_t first, int64_t* out, const int64_t* const end) {
  const int64_t rank = mask.rank();
  const int64_t width = mask.size(-1);
  Dims row(rank - 1, 0);
  for (int64_t i = rank - 2, rest = first / width; rest > 0; rest /= mask.size(i--)) {
    row[i] = rest % mask.size(i);
  }
  int64_t column = first % width;
  for (const uint8_t* flag = mask.data<uint8_t>() + first - column; out < end;
       flag += width, column = 0) {
    // Each column is written and only the non-zero ones are kept, which needs no branch.
    int64_t* found = out;
    for (; column < width && out < end; ++column) {
      out[rank - 1] = column;
      out += rank * static_cast<int64_t>(flag[column] != 0);
    }
    for (; rank > 1 && found < out; found += rank) {
      for (int64_t i = 0; i < rank - 1; ++i) found[i] = row[i];
    }
    for (int64_t i = rank - 2; i >= 0 && ++row[i] == mask.size(i); --i) row[i] = 0;
  }
}

/// Eight at a time, since booleans are 0 or 1.
int64_t count_true(const uint8_t* flags, int64_t size) {
  int64_t count = 0;
  for (; size >= 8; size -= 8, flags += 8) {
    uint64_t word = 0;
    std::memcpy(&word, flags, 8);
    count += static_cast<int64_t>((word * 0x0101010101010101U) >> 56);
  }
  return std::accumulate(flags, flags + size, count);
}

void nonzero_kernel(const op::Nonzero& /*op*/, KernelCall& call) {
  constexpr int64_t kBlock = 1 << 14;
  const int64_t rank = call.inputs[0].rank();
  const Tensor mask = arranged(call.inputs[0], all_axes(rank), DType::Bool);
  const int64_t blocks = divide_up(mask.numel(), kBlock);
  Dims before(blocks + 1, 0);
  parallel_for(blocks, 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      before[i + 1] = count_true(mask.data<uint8_t>() + (i * kBlock),
                                 std::min(kBlock, mask.numel() - (i * kBlock)));
    }
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  call.specs[0].shape[0] = before.back();
  auto* const out = call.allocate().data<int64_t>();
  parallel_for(blocks, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      list_true(mask, i * kBlock, out + (before[i] * rank), out + (before[i + 1] * rank));
    }
  });
}

}  // namespace

void indexed::check_indices(std::string_view op, const Tensor& indices, int64_t axis,
                            Bounds bounds) {
  const Tensor distinct = distinct_elements(indices);
  visit_indices(distinct, [&](auto elements) {
    const auto fold_all = [&](Fold fold) {
      typename decltype(elements)::value_type extreme = 0;
      loops<ReduceLoops>()
          .of(distinct.dtype(), fold)
          .fold(elements.data(), {1, 0, std::ssize(elements), 1, 1}, &extreme);
      return extreme;
    };
    for (const int64_t index : {fold_all(Fold::Max), fold_all(Fold::Min)}) {
      if (bounds.hold(index)) continue;
      fail<IndexError>(op, "an index must be in [", bounds.wrap ? -bounds.size : 0, ", ",
                       bounds.size, ") for axis ", axis, " of size ", bounds.size, ", but got ",
                       index);
    }
  });
}

std::vector<uint64_t> indexed::even_borders(const Tensor& indices, Bounds bounds, int64_t shares) {
  constexpr int64_t kSamplesPerShare = 32;
  std::vector<uint64_t> sample(shares > 1 ? shares * kSamplesPerShare : 0);
  visit_indices(distinct_elements(indices), [&](auto elements) {
    for (size_t i = 0; i < sample.size(); ++i) {
      sample[i] = bounds.position(elements[i * elements.size() / sample.size()]);
    }
  });
  std::ranges::sort(sample);
  std::vector<uint64_t> borders = {0};
  for (int64_t i = 1; i < shares; ++i) borders.push_back(sample[i * kSamplesPerShare]);
  borders.push_back(bounds.size);
  return borders;
}

const Kernels kKernels([] {
  add_kernel<op::Gather, gather_kernel>();
  add_kernel<op::Scatter, scatter_kernel>();
  add_kernel<op::Nonzero, nonzero_kernel>();
});

}  // namespace sporeling::cpu
