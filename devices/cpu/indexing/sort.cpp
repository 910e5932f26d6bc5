#include "sporeling/ops/sort.h"

#include <bit>

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/indexing/sort.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {
namespace {

// What each element of the result costs, in the cheap operations of `grain_for`.
constexpr int64_t kWorkPerResult = 32;

// From this length on, it pays to share one line among the threads.
constexpr int64_t kLongLine = 1 << 16;

/// Deals `keys` stably into groups of neighbouring values, of a few thousand unless many are
/// close. Calls `move(from, to)` for each, and returns the borders of the groups.
template <class Key, class Move>
std::vector<int64_t> deal(std::span<const Key> keys, const Move& move) {
  constexpr int kBinBits = 14;
  const int64_t length = std::ssize(keys);
  const int64_t pieces = std::min<int64_t>(available_threads(), length / (kLongLine / 2));
  const auto for_each_piece = [&](const auto& body) {
    parallel_for(pieces, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(i, length * i / pieces, length * (i + 1) / pieces);
    });
  };
  std::vector<Key> ends(2 * pieces);
  for_each_piece([&](int64_t piece, int64_t begin, int64_t end) {
    Key low = keys[begin];
    Key high = low;
    for (const Key key : keys.subspan(begin, end - begin)) {
      low = std::min(low, key);
      high = std::max(high, key);
    }
    ends[2 * piece] = low;
    ends[(2 * piece) + 1] = high;
  });
  const Key least = std::ranges::min(ends);
  const int shift =
      std::max<int>(std::bit_width(std::ranges::max(ends) - least), kBinBits) - kBinBits;
  const auto bin_of = [=](Key key) { return (key - least) >> shift; };
  std::vector<std::vector<int64_t>> counts(pieces);
  for_each_piece([&](int64_t piece, int64_t begin, int64_t end) {
    std::vector<int64_t> count(1 << kBinBits);
    for (const Key key : keys.subspan(begin, end - begin)) ++count[bin_of(key)];
    counts[piece] = std::move(count);
  });

  // A core can write to only so many places at once.
  const int64_t smallest = std::max<int64_t>(length / 256, 2048);
  std::vector<uint16_t> groups(1 << kBinBits);
  std::vector<int64_t> borders = {0};
  std::vector<std::vector<int64_t>> places(pieces);
  std::vector<int64_t> held(pieces);
  for (size_t bin = 0; bin < groups.size(); ++bin) {
    groups[bin] = static_cast<uint16_t>(borders.size() - 1);
    int64_t size = 0;
    for (int64_t i = 0; i < pieces; ++i) size += held[i] += counts[i][bin];
    if (size < smallest && bin + 1 < groups.size()) continue;
    borders.push_back(borders.back());
    for (int64_t i = 0; i < pieces; ++i) {
      places[i].push_back(borders.back());
      borders.back() += std::exchange(held[i], 0);
    }
  }
  for_each_piece([&](int64_t piece, int64_t begin, int64_t end) {
    int64_t* const next = places[piece].data();
    for (int64_t i = begin; i < end; ++i) move(i, next[groups[bin_of(keys[i])]]++);
  });
  return borders;
}

/// Sorts each group within a core's cache, on any thread that is free.
template <class Key, class Bits>
void sort_long_line(const op::Sort& op, DType dtype, std::span<const Bits> elements, Bits* values,
                    int64_t* indices) {
  const auto& loops = cpu::loops<SortLoops<Key>>();
  const int64_t length = std::ssize(elements);
  const Scratch<Key> keys(length);
  const auto encode = loops.encode[index_of(dtype)];
  parallel_for(length, grain_for(1), [&](int64_t begin, int64_t end) {
    encode(&elements[begin], end - begin, op.descending, &keys[begin]);
  });
  const std::vector<int64_t> borders =
      deal(std::span<const Key>(keys.data(), length), [=](int64_t from, int64_t to) {
        values[to] = elements[from];
        indices[to] = from;
      });
  parallel_for_balanced(std::ssize(borders) - 1, 1, [&](int64_t group, int64_t /*end*/) {
    const int64_t first = borders[group];
    const int64_t size = borders[group + 1] - first;
    if (size == 0) return;
    const Scratch<Key> own_keys(2 * size);
    const Scratch<int64_t> positions(2 * size);
    encode(values + first, size, op.descending, own_keys.data());
    loops.order_even(own_keys.data(), size, &own_keys[size], positions.data());
    const auto reorder = [&](auto* line, auto* spare) {
      for (int64_t i = 0; i < size; ++i) spare[i] = line[positions[i]];
      std::copy_n(spare, size, line);
    };
    reorder(values + first, reinterpret_cast<Bits*>(own_keys.data()));
    reorder(indices + first, &positions[size]);
  });
}

/// `Bits` is an integer as wide as an element. The lines of all three tensors are dense.
template <class Bits>
void sort_lines(const op::Sort& op, const Tensor& x, const Tensor& values, const Tensor& indices) {
  using Key = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;
  const auto& loops = cpu::loops<SortLoops<Key>>();
  const int64_t length = x.size(op.axis);
  const int64_t lines = x.numel() / length;
  if (length >= kLongLine && op.count == length && 2 * lines <= available_threads()) {
    for (int64_t start = 0; start < x.numel(); start += length) {
      sort_long_line<Key, Bits>(op, x.dtype(), std::span(x.data<const Bits>() + start, length),
                                values.data<Bits>() + start, indices.data<int64_t>() + start);
    }
    return;
  }
  const int64_t grain = grain_for(length + (op.count * kWorkPerResult));
  parallel_for(lines, grain, [&](int64_t begin, int64_t end) {
    const Scratch<Key> keys(2 * length);
    const Scratch<int64_t> positions(2 * length);
    for (int64_t line = begin; line < end; ++line) {
      const Bits* elements = x.data<Bits>() + (line * length);
      loops.encode[index_of(x.dtype())](elements, length, op.descending, keys.data());
      loops.order(keys.data(), length, op.count, keys.data() + length, positions.data());
      std::copy_n(positions.data(), op.count, indices.data<int64_t>() + (line * op.count));
      std::transform(positions.data(), positions.data() + op.count,
                     values.data<Bits>() + (line * op.count),
                     [elements](int64_t position) { return elements[position]; });
    }
  });
}

void sort_kernel(const op::Sort& op, KernelCall& call) {
  const Tensor& input = call.inputs[0];
  const Dims order = order_with_last(input.rank(), op.axis);
  const Tensor x = arranged(input, order, input.dtype());
  const Tensor values = call.allocate(order);
  const Tensor indices = call.allocate(order);
  switch (item_size(x.dtype())) {
    case 1:
      return sort_lines<uint8_t>(op, x, values, indices);
    case 2:
      return sort_lines<uint16_t>(op, x, values, indices);
    case 4:
      return sort_lines<uint32_t>(op, x, values, indices);
    default:
      return sort_lines<uint64_t>(op, x, values, indices);
  }
}

}  // namespace

const Kernels kKernels([] { add_widening_kernel<op::Sort, sort_kernel>(); });

}  // namespace sporeling::cpu
