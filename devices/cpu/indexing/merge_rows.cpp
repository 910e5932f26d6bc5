#include <cstring>

#include "sporeling/devices/cpu/indexing/indexed_moves.h"
#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/simd/indexing/sort.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/reduction/reduce.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/lookup.h"

// The entries are sorted by row, so nothing here depends on the height of the table. The sort is
// stable, so a sum's bits do not depend on the thread count.
namespace sporeling::cpu {
namespace {

using Positions = std::span<const int64_t>;

/// The entries in the order of their rows, with room to look ahead, and those rows.
struct Sorted {
  Scratch<int64_t> entries;
  Scratch<int64_t> rows;
};

/// Sorts the entries whose row is in `share` into their places among all.
template <class Key>
void sort_share(Positions indices, indexed::Bounds bounds, indexed::Share share, Sorted& sorted) {
  int64_t before = 0;
  int64_t count = 0;
  for (const int64_t index : indices) {
    before += static_cast<int64_t>(bounds.position(index) < share.first);
    count += static_cast<int64_t>(share.holds(bounds.position(index)));
  }
  if (count == 0) return;
  const Scratch<Key> keys(2 * count);
  const Scratch<int64_t> places(2 * count);
  const Scratch<int64_t> entries(count);
  // Each entry is listed and only those of the share are kept, which needs no branch.
  for (int64_t entry = 0, kept = 0; kept < count; ++entry) {
    const uint64_t row = bounds.position(indices[entry]);
    keys[kept] = static_cast<Key>(row);
    entries[kept] = entry;
    kept += static_cast<int64_t>(share.holds(row));
  }
  loops<SortLoops<Key>>().order(keys.data(), count, count, keys.data() + count, places.data());
  for (int64_t i = 0; i < count; ++i) {
    const int64_t entry = entries[places[i]];
    sorted.entries[before + i] = entry;
    sorted.rows[before + i] = static_cast<int64_t>(bounds.position(indices[entry]));
  }
}

void sort_entries(const Tensor& indices, indexed::Bounds bounds, Sorted& sorted) {
  constexpr int64_t kLeastShare = 2048;
  const int64_t shares = std::clamp<int64_t>(indices.numel() / kLeastShare, 1, available_threads());
  const std::vector<uint64_t> borders = indexed::even_borders(indices, bounds, shares);
  const auto sort = bounds.size <= UINT32_MAX ? sort_share<uint32_t> : sort_share<uint64_t>;
  parallel_for(shares, 1, [&](int64_t begin, int64_t end) {
    sort(Positions(indices.data<int64_t>(), indices.numel()), bounds,
         {.first = borders[begin], .count = borders[end] - borders[begin]}, sorted);
  });
}

/// The rows of a dense tensor.
class Addends {
 public:
  explicit Addends(const Tensor& values)
      : data_(values.data()),
        width_(values.numel() / values.size(0)),
        bytes_(width_ * item_size(values.dtype())),
        combine_(loops<ReduceLoops>().of(values.dtype(), Fold::Sum).combine) {}

  int64_t width() const { return width_; }
  int64_t bytes() const { return bytes_; }

  /// By halves, since a running sum over a common word would drift.
  void sum(Positions entries, std::byte* total) const {
    constexpr size_t kRunning = 32;
    if (entries.size() <= kRunning) {
      std::memcpy(total, next_row(entries[0]), bytes_);
      for (const int64_t& entry : entries.subspan(1)) combine_(total, next_row(entry), width_);
      return;
    }
    const Scratch<std::byte> rest(bytes_);
    sum(entries.first(entries.size() / 2), total);
    sum(entries.subspan(entries.size() / 2), rest.data());
    combine_(total, rest.data(), width_);
  }

 private:
  /// The row of an item of `Sorted::entries`, which are read in order.
  const std::byte* next_row(const int64_t& entry) const {
    indexed::prefetch_run(data_ + ((&entry)[indexed::kRowsAhead] * bytes_), bytes_);
    return data_ + (entry * bytes_);
  }

  const std::byte* data_;
  int64_t width_;
  int64_t bytes_;
  decltype(FoldLoops::combine) combine_;
};

void merge_kernel(const op::MergeRows& op, KernelCall& call) {
  const Tensor& given = call.inputs[0];
  const Tensor values = arranged(given, all_axes(given.rank()), given.dtype());
  const Tensor indices = arranged(call.inputs[1], {0}, DType::Int64);
  const int64_t count = indices.numel();
  const indexed::Bounds bounds = {op.height, op.wrap};
  indexed::check_indices(call.op, indices, 0, bounds);
  Sorted sorted = {Scratch<int64_t>(count + indexed::kRowsAhead), Scratch<int64_t>(count)};
  std::fill_n(&sorted.entries[count], indexed::kRowsAhead, 0);
  sort_entries(indices, bounds, sorted);

  const Scratch<int64_t> starts(count + 1);
  starts[0] = 0;
  int64_t distinct = 1;
  for (int64_t i = 1; i < count; ++i) {
    starts[distinct] = i;
    distinct += static_cast<int64_t>(sorted.rows[i] != sorted.rows[i - 1]);
  }
  starts[distinct] = count;

  call.specs[0].shape[0] = call.specs[1].shape[0] = distinct;
  std::byte* const sums = call.allocate().data();
  const Tensor rows = call.allocate();
  auto* const places = call.allocate().data<int64_t>();
  const bool narrow = rows.dtype() == DType::Int32;
  const Addends addends(values);
  // The threads share out the entries, and each takes the rows that start among its own.
  parallel_for(count, grain_for(16 + addends.width()), [&](int64_t begin, int64_t end) {
    int64_t place = std::lower_bound(&starts[0], &starts[distinct], begin) - starts.data();
    for (; starts[place] < end; ++place) {
      const int64_t first = starts[place];
      const Positions entries(&sorted.entries[first], &sorted.entries[starts[place + 1]]);
      addends.sum(entries, sums + (place * addends.bytes()));
      for (const int64_t entry : entries) places[entry] = place;
      if (narrow) {
        rows.data<int32_t>()[place] = static_cast<int32_t>(sorted.rows[first]);
      } else {
        rows.data<int64_t>()[place] = sorted.rows[first];
      }
    }
  });
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::MergeRows, merge_kernel>(); });

}  // namespace sporeling::cpu
