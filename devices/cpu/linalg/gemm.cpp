#include "sporeling/devices/cpu/linalg/gemm.h"

#include <unistd.h>

#include <array>
#include <bit>
#include <numeric>

#include "sporeling/devices/cpu/elementwise/chain.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/shares.h"
#include "sporeling/devices/cpu/simd/linalg/skipping.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kInnerBlock = 768;
constexpr int64_t kRowBlock = 1152;
// A multiple of every tile's height.
constexpr int64_t kRowGroup = 24;
// The rows that share the cost of fetching `b`, where zeros are skipped.
constexpr int64_t kSkippingRows = 200;
// How many terms a lane adds up before a dot product starts a new sum, which bounds its drift.
constexpr int64_t kDotSteps = 256;
// Multiply-adds that pay for waking a thread.
constexpr int64_t kWorkPerThread = 1 << 19;
// A multiple of every panel's width, and the multiply-adds that pay for handing out such a strip.
constexpr int64_t kStripColumns = 64;
constexpr int64_t kStripWork = 1 << 22;

class Buffer {
 public:
  std::byte* reserve(int64_t bytes) {
    const auto count = static_cast<size_t>(divide_up(bytes, sizeof(Line)));
    if (count > lines_.size()) lines_ = std::vector<Line>(count);
    return data();
  }
  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> lines_;
};

/// One per thread. The block sizes bound it to a few megabytes.
struct Workspace {
  std::vector<int64_t> a_rows;
  std::vector<int64_t> a_inner;
  std::vector<int64_t> b_rows;
  std::vector<int64_t> b_columns;
  std::vector<int64_t> c_rows;
  Buffer a;
  Buffer b;
  Buffer partial;
};

/// Out of line, or its callers would ask the loader for the address at every use.
[[gnu::noinline]] Workspace& workspace() {
  thread_local Workspace instance;
  return instance;
}

/// A packed block of `b` stays in the second-level cache while all the rows of `a` pass by it.
int64_t block_bytes() {
  static const int64_t kBytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20) * 3 / 8;
  return kBytes;
}

/// Whether a panel is one cache line wide. Its tiles load so much for each multiplication that only
/// the first-level cache keeps up.
bool has_narrow_panels(const Product& p) {
  return product_loops(p.dtype).panel_width * item_size(p.dtype) <= 64;
}

/// Whether an operand that spans so many elements stays in the cache, however it is laid out.
bool is_small(const Product& p, int64_t span) {
  const int64_t bytes = span * item_size(p.dtype);
  return bytes <= 32 << 10 || (bytes <= 64 << 10 && !has_narrow_panels(p));
}

/// How many lines of a large operand are read in place together: more would evict each other.
int64_t shallow_depth(const Product& p) { return has_narrow_panels(p) ? 96 : 48; }

/// How `b` is read.
enum class Route : uint8_t { Dots, InPlace, Streamed, Packed };

Route choose_route(const Product& p) {
  if (p.packed_b != nullptr) return Route::Packed;
  const int64_t rows = p.a.rows.size();
  const int64_t inner = p.b.rows.size();
  const int64_t columns = p.b.columns.size();
  // Each dot product ends with a sum across lanes, which only a long one repays.
  const int64_t thinness = std::min(rows, columns * 4);
  if (p.allows_dots && thinness <= 12 && inner >= 32 * thinness && p.a.columns.is_adjacent() &&
      p.b.rows.is_adjacent() && p.b.columns.is_even()) {
    return Route::Dots;
  }
  if (p.b.columns.is_adjacent() && p.b.rows.is_even()) {
    const int64_t stride = p.b.rows.stride();
    const bool rereads = rows > 32 && has_narrow_panels(p);
    if (is_small(p, inner * stride)) return Route::InPlace;
    if (stride <= (rereads ? product_loops(p.dtype).panel_width : 64)) return Route::InPlace;
    if (rows <= 32) return Route::Streamed;
  }
  return Route::Packed;
}

/// Whether `a` is large and transposed, and so would cost a cache line, mostly of the same set, at
/// each of `steps`.
bool is_scattered(const Product& p, int64_t steps) {
  const int64_t stride = p.a.columns.stride();
  return p.a.rows.is_adjacent() && stride > 64 && !is_small(p, steps * stride);
}

/// Short blocks let a panel that is one cache line wide stay in the first-level cache, and the
/// packed copy of a scattered `a` in the second.
int64_t panel_depth(const Product& p) {
  int64_t depth = kInnerBlock;
  if (is_scattered(p, p.b.rows.size())) {
    depth /= 2;
  } else if (has_narrow_panels(p)) {
    depth = p.a.rows.is_adjacent() && p.a.rows.size() > 1 ? shallow_depth(p) : depth / 2;
  }
  return std::min(p.longest_run, depth);
}

/// Computes rectangles of one member of the batch, on the calling thread.
class Multiplier {
 public:
  Multiplier(const Product& p, Route route, int64_t member)
      : p_(p),
        route_(route),
        item_(item_size(p.dtype)),
        member_(member),
        a_(p.a.data + (p.a.batch.offset(member) * item_)),
        b_(p.b.data + (p.b.batch.offset(member) * item_)) {}

  /// Sums over `inner` alone, into the matrix at `c`.
  void run(Range rows, Range columns, Range inner, std::byte* c, const MatrixAxis& c_rows,
           const std::byte* bias) {
    c_ = c;
    bias_ = bias;
    const int64_t row_block = even_block(rows.size(), kRowBlock, kRowGroup);
    const int64_t depth = route_ == Route::Streamed ? shallow_depth(p_) : panel_depth(p_);
    const int64_t inner_block =
        route_ == Route::Dots ? kDotSteps * loops_.lanes : even_block(inner.size(), depth, 16);
    for (int64_t i = rows.begin; i < rows.end; i += row_block) {
      const Range some_rows = rows.from(i, row_block);
      block_.c_rows = c_rows.offsets(i, some_rows.size(), space_.c_rows).at;
      for (int64_t k = inner.begin; k < inner.end; k += inner_block) {
        const Range some_inner = inner.from(k, inner_block);
        block_.accumulate = k > inner.begin || (p_.accumulate && k == 0);
        tail_ = some_inner.end == inner.end ? p_.tail : nullptr;
        if (route_ == Route::Dots) {
          multiply_by_dots(some_rows, columns, some_inner);
        } else {
          select_a(some_rows, some_inner, columns.size());
          skips_ = p_.dtype == DType::Float32 && route_ != Route::Streamed &&
                   some_rows.size() >= kRowGroup && columns.size() >= skipping_.fewest_columns &&
                   skipping_.density(block_) <= skipping_.densest;
          multiply_by_panels(columns, some_inner);
        }
      }
    }
  }

 private:
  void select_columns(GemmBlock& block, Range columns) const {
    block.columns = columns.size();
    block.c = c_ + (columns.begin * item_);
    block.bias = bias_ != nullptr ? bias_ + (columns.begin * item_) : nullptr;
  }

  void multiply_by_dots(Range rows, Range columns, Range inner) {
    block_.a = a_ + (inner.begin * item_);
    block_.a_rows = p_.a.rows.offsets(rows.begin, rows.size(), space_.a_rows);
    block_.a_inner = {nullptr, inner.size()};
    block_.b_stride = p_.b.columns.stride();
    block_.b = b_ + ((inner.begin + (columns.begin * block_.b_stride)) * item_);
    select_columns(block_, columns);
    loops_.multiply_by_dots(block_);
  }

  void select_a(Range rows, Range inner, int64_t columns) {
    block_.a = a_;
    block_.a_rows = p_.a.rows.offsets(rows.begin, rows.size(), space_.a_rows);
    block_.a_inner = p_.a.columns.offsets(inner.begin, inner.size(), space_.a_inner);
    if (!is_scattered(p_, inner.size()) || columns <= loops_.lanes) return;
    const int64_t width = round_up(inner.size(), loops_.lanes) + loops_.lanes;
    std::byte* packed = space_.a.reserve(rows.size() * width * item_);
    loops_.pack(packed, width, 0, a_, block_.a_rows, block_.a_inner);
    block_.a = packed;
    block_.a_rows = MatrixAxis(rows.size(), width).offsets(0, rows.size(), space_.a_rows);
    block_.a_inner = MatrixAxis(inner.size(), 1).offsets(0, inner.size(), space_.a_inner);
  }

  void multiply_by_panels(Range columns, Range inner) {
    const int64_t panel = loops_.panel_width;
    if (route_ != Route::Packed) {
      // Rows are read in whole vectors. Where that could pass the end of `b`, the last panel is
      // packed.
      const int64_t stride = p_.b.rows.stride();
      const bool has_room = (p_.b.rows.size() - inner.end) * stride >= loops_.lanes;
      const int64_t ragged =
          has_room || columns.size() % loops_.lanes == 0 ? 0 : columns.size() % panel;
      multiply_block({columns.begin, columns.end - ragged},
                     b_ + (((inner.begin * stride) + columns.begin) * item_), stride, panel);
      if (ragged == 0) return;
      columns.begin = columns.end - ragged;
    }
    const int64_t unit = skips_ ? skipping_.width : panel;
    const int64_t step = std::max<int64_t>(block_bytes() / (inner.size() * item_ * unit), 1) * unit;
    for (int64_t j = columns.begin; j < columns.end; j += step) {
      const Range some = columns.from(j, step);
      if (p_.packed_b != nullptr) {
        const int64_t width = packed_width(loops_, p_.b.columns.size());
        const int64_t panels_before =
            (member_ * divide_up(p_.b.columns.size(), panel)) + (j / panel);
        const int64_t start = ((panels_before * p_.b.rows.size()) + inner.begin) * width;
        multiply_block(some, p_.packed_b + (start * item_), width, p_.b.rows.size() * width);
        continue;
      }
      const int64_t width = packed_width(loops_, some.size());
      std::byte* packed = space_.b.reserve(inner.size() * round_up(some.size(), width) * item_);
      if (std::exchange(last_packed_, {inner, some}) != std::pair{inner, some}) {
        loops_.pack(packed, width, inner.size() * width, b_,
                    p_.b.rows.offsets(inner.begin, inner.size(), space_.b_rows),
                    p_.b.columns.offsets(j, some.size(), space_.b_columns));
      }
      multiply_block(some, packed, width, inner.size() * width);
    }
  }

  void multiply_block(Range columns, const std::byte* b, int64_t stride, int64_t panel_stride) {
    GemmBlock tiles = block_;
    tiles.b_stride = stride;
    if (tail_ != nullptr) {
      tiles.companions = tail_->companions();
      tiles.epilogue = tail_->as_epilogue();
    }
    const bool is_cached = b == space_.b.data();
    const int64_t rows = block_.a_rows.count;
    const int64_t group = skips_ ? even_block(rows, kSkippingRows, 1) : kRowGroup;
    for (int64_t i = 0; i < rows; i += tiles.a_rows.count) {
      tiles.a_rows = {block_.a_rows.at + i, rows - i < group + 4 ? rows - i : group};
      tiles.c_rows = block_.c_rows + i;
      const std::byte* panel = b;
      for (int64_t j = columns.begin; j < columns.end; j += tiles.columns) {
        const bool skips = skips_ && columns.end - j >= skipping_.fewest_columns;
        const int64_t width = skips ? skipping_.width : loops_.panel_width;
        const int64_t advance = width / loops_.panel_width * panel_stride;
        tiles.b = panel;
        tiles.next_panel = is_cached || i > 0 ? 0 : advance;
        select_columns(tiles, columns.from(j, width));
        if (skips) {
          std::byte* partial = space_.partial.reserve(tiles.a_rows.count * width * item_);
          skipping_.multiply(tiles, panel_stride, reinterpret_cast<float*>(partial));
        } else {
          loops_.multiply_panel(tiles);
        }
        panel += advance * item_;
      }
      if (tail_ == nullptr || tiles.epilogue != nullptr) continue;
      tail_->run_on(c_ + ((tiles.c_rows[0] + columns.begin) * item_), columns.size(),
                    tiles.a_rows.count, p_.c.rows.stride());
    }
  }

  const Product& p_;
  const ProductLoops& loops_ = product_loops(p_.dtype);
  const SkippingLoops& skipping_ = loops<SkippingLoops>();
  Workspace& space_ = workspace();
  Route route_;
  int64_t item_;
  int64_t member_;
  const std::byte* a_;
  const std::byte* b_;
  std::byte* c_ = nullptr;
  const std::byte* bias_ = nullptr;
  /// Null until the last block of the sum.
  const ChainJob* tail_ = nullptr;
  /// Whether the present block of `a` has enough zeros.
  bool skips_ = false;
  /// The rows and columns of `b` that the workspace holds.
  std::pair<Range, Range> last_packed_{};
  GemmBlock block_{};
};

bool is_one_panel(const Product& p, Route route) {
  return (route == Route::InPlace || route == Route::Packed) && p.packed_b == nullptr &&
         p.c.rows.size() <= 2 * kRowGroup && p.b.rows.size() <= 64 &&
         p.c.columns.size() <= product_loops(p.dtype).panel_width;
}

/// Members of a batch that are one small panel each, and so can share their tables of offsets.
void multiply_small(const Product& p, Route route, Range members) {
  const ProductLoops& loops = product_loops(p.dtype);
  Workspace& space = workspace();
  const int64_t item = item_size(p.dtype);
  const int64_t inner = p.b.rows.size();
  const int64_t columns = p.c.columns.size();
  const int64_t width = packed_width(loops, columns);
  const bool in_place = route == Route::InPlace && width == columns;
  const Offsets b_rows = p.b.rows.offsets(0, inner, space.b_rows);
  const Offsets b_columns = p.b.columns.offsets(0, columns, space.b_columns);
  std::byte* packed = space.b.reserve(inner * width * item);
  GemmBlock block{.a_rows = p.a.rows.offsets(0, p.a.rows.size(), space.a_rows),
                  .a_inner = p.a.columns.offsets(0, inner, space.a_inner),
                  .b_stride = in_place ? p.b.rows.stride() : width,
                  .columns = columns,
                  .c_rows = p.c.rows.offsets(0, p.c.rows.size(), space.c_rows).at,
                  .accumulate = p.accumulate};
  for (int64_t member = members.begin; member < members.end; ++member) {
    const std::byte* b = p.b.data + (p.b.batch.offset(member) * item);
    if (!in_place) loops.pack(packed, width, 0, b, b_rows, b_columns);
    block.a = p.a.data + (p.a.batch.offset(member) * item);
    block.b = in_place ? b : packed;
    block.c = p.c.data + (p.c.batch.offset(member) * item);
    if (p.bias != nullptr) block.bias = p.bias + (member * p.bias_stride * item);
    loops.multiply_panel(block);
  }
}

struct Grid {
  int64_t rows = 1;
  int64_t columns = 1;
};

/// Cuts a result into at most `pieces` rectangles, so that the largest costs the least.
Grid choose_grid(const Product& p, int64_t pieces) {
  // Fetching and packing an element costs about as much as this many multiply-adds.
  constexpr int64_t kFetchCost = 16;
  const int64_t row_cost = is_scattered(p, p.b.rows.size()) ? 2 * kFetchCost : kFetchCost / 2;
  const int64_t rows = p.c.rows.size();
  const int64_t columns = p.c.columns.size();
  const int64_t panel = product_loops(p.dtype).panel_width;
  Grid best;
  int64_t least = INT64_MAX;
  for (int64_t across = 1; across <= std::min(pieces, divide_up(columns, panel)); ++across) {
    const int64_t down = std::min(pieces / across, divide_up(rows, 2));
    const int64_t height = divide_up(rows, down);
    const int64_t width = std::min(divide_up(divide_up(columns, panel), across) * panel, columns);
    // The next op shares the result out by rows, so other threads fetch parts of rows from this
    // one.
    const int64_t handover = across > 1 ? kFetchCost * height * width / p.b.rows.size() : 0;
    // A packed `b` is fetched while enough rows are being multiplied.
    const int64_t column_cost = p.packed_b != nullptr && height >= 64 ? kFetchCost / 4 : kFetchCost;
    const int64_t cost = (height * width) + (row_cost * height) + (column_cost * width) + handover;
    if (cost < least) {
      least = cost;
      best = {down, across};
    }
  }
  return best;
}

/// A long sum with a small result is cut into parts, which are summed apart and then added.
int64_t choose_parts(const Product& p) {
  const int64_t results = p.c.batch.size() * p.c.rows.size() * p.c.columns.size();
  const int64_t inner = p.b.rows.size();
  // A sum over samples is cut sooner, since each thread then reads those that it has made.
  const int64_t part = p.a.rows.size() > 1 && p.a.rows.is_adjacent() ? 512 : 2048;
  if (inner < 4 * part || results > 16384) return 1;
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(inner / 2048, 4, 32)));
}

int64_t choose_threads(const Product& p) {
  // Thin products wait for memory, and so cost more than their multiply-adds.
  const double work =
      static_cast<double>(p.c.batch.size() * (p.c.rows.size() + 4) * (p.c.columns.size() + 8)) *
      static_cast<double>(p.b.rows.size() + 16) / kWorkPerThread;
  return work < 2 ? 1 : static_cast<int64_t>(std::min<double>(work, available_threads()));
}

/// Whether strips of columns are many, long and free of shared work, as `multiply_by_strips` needs.
bool suits_strips(const Product& p, int64_t threads) {
  const int64_t inner = p.b.rows.size();
  return threads > 1 && p.c.batch.size() == 1 && p.packed_b == nullptr &&
         p.c.columns.size() >= 4 * threads * kStripColumns &&
         p.c.rows.size() * inner >= kStripWork / kStripColumns && p.c.rows.size() >= 128 &&
         p.c.rows.size() <= 2 * p.c.columns.size() && !is_scattered(p, inner) &&
         choose_parts(p) == 1;
}

void multiply_by_strips(const Product& p, Route route) {
  const int64_t columns = p.c.columns.size();
  parallel_for_balanced(divide_up(columns, kStripColumns), 4, [&](int64_t begin, int64_t end) {
    Multiplier(p, route, 0)
        .run({0, p.c.rows.size()}, {begin * kStripColumns, std::min(end * kStripColumns, columns)},
             {0, p.b.rows.size()}, p.c.data, p.c.rows, p.bias);
  });
}

/// Whether the cells can be cut again, along the axis that the grid cuts, with no work done twice.
bool suits_shares(const Product& p, Route route, Grid grid) {
  if ((route != Route::InPlace && route != Route::Packed) || (grid.rows > 1) == (grid.columns > 1))
    return false;
  const int64_t inner = p.b.rows.size();
  if (grid.columns > 1) return !is_scattered(p, inner);
  return p.c.rows.size() >= 4 * kRowGroup * grid.rows && p.c.rows.size() < INT32_MAX &&
         inner <= panel_depth(p) &&
         inner * round_up(p.c.columns.size(), kStripColumns) * item_size(p.dtype) <= block_bytes();
}

void multiply_in_shares(const Product& p, Route route, Grid grid) {
  const bool by_rows = grid.rows > 1;
  const Range rows = {0, p.c.rows.size()};
  const Range columns = {0, p.c.columns.size()};
  const auto start = [&] {
    return [&, multiplier = Multiplier(p, route, 0)](Range some) mutable {
      multiplier.run(by_rows ? some : rows, by_rows ? columns : some, {0, p.b.rows.size()},
                     p.c.data, p.c.rows, p.bias);
    };
  };
  if (by_rows) return share_out(rows.end, grid.rows, 2, kRowGroup, start);
  const int64_t panel = product_loops(p.dtype).panel_width;
  share_out(columns.end, grid.columns, panel, panel, start);
}

void multiply_large(const Product& p, Route route, int64_t threads) {
  const ProductLoops& loops = product_loops(p.dtype);
  const int64_t item = item_size(p.dtype);
  const int64_t batch = p.c.batch.size();
  const int64_t rows = p.c.rows.size();
  const int64_t columns = p.c.columns.size();
  const int64_t parts = choose_parts(p);
  const int64_t wholes = batch * parts;
  const Grid grid = threads == 1 || wholes >= 8 * threads
                        ? Grid{}
                        : choose_grid(p, threads / std::gcd(threads, wholes));
  if (wholes == 1 && suits_shares(p, route, grid)) return multiply_in_shares(p, route, grid);
  const int64_t cells = grid.rows * grid.columns;

  // The first part goes straight to `c`.
  const Tensor partial =
      parts > 1 ? Tensor::empty({batch, parts - 1, rows, columns}, p.dtype, cpu_device())
                : Tensor();
  const MatrixAxis partial_rows(rows, columns);
  const auto result = [&](int64_t member, int64_t part) {
    return part == 0
               ? p.c.data + (p.c.batch.offset(member) * item)
               : partial.data() + (((member * (parts - 1)) + part - 1) * rows * columns * item);
  };
  const auto run_tasks = [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t cell = task % cells;
      const int64_t part = task / cells % parts;
      const int64_t member = task / cells / parts;
      const bool biased = part == 0 && p.bias != nullptr;
      Multiplier(p, route, member)
          .run(piece_of(rows, 2, cell / grid.columns, grid.rows),
               piece_of(columns, loops.panel_width, cell % grid.columns, grid.columns),
               piece_of(p.b.rows.size(), 16, part, parts), result(member, part),
               part == 0 ? p.c.rows : partial_rows,
               biased ? p.bias + (member * p.bias_stride * item) : nullptr);
    }
  };
  parallel_for(wholes * cells, std::max<int64_t>(wholes * cells / threads, 1), run_tasks);
  if (parts == 1) return;
  const int64_t start = 0;
  const Offsets c_rows = p.c.rows.offsets(0, rows, workspace().c_rows);
  for (int64_t member = 0; member < batch; ++member) {
    for (int64_t part = 1; part < parts; ++part) {
      loops.add_runs(result(member, 0), c_rows, {&start, 1}, columns, result(member, part));
    }
  }
}

}  // namespace

const ProductLoops& product_loops(DType dtype) {
  const auto& all = loops<GemmLoops>();
  if (is_floating(dtype)) return dtype == DType::Float32 ? all.float32 : all.float64;
  return dtype == DType::Int32 ? all.int32 : all.int64;
}

void gemm(const Product& p) {
  const Route route = choose_route(p);
  if (p.tail != nullptr &&
      (route == Route::Dots || is_one_panel(p, route) || choose_parts(p) > 1)) {
    Product alone = p;
    alone.tail = nullptr;
    gemm(alone);
    return p.tail->run();
  }
  const int64_t threads = choose_threads(p);
  if (suits_strips(p, threads)) return multiply_by_strips(p, route);
  if (!is_one_panel(p, route)) return multiply_large(p, route, threads);
  const int64_t batch = p.c.batch.size();
  parallel_for(batch, std::max<int64_t>(batch / threads, 1),
               [&](int64_t begin, int64_t end) { multiply_small(p, route, {begin, end}); });
}

Tensor pack_matrices(const MatrixBatch& b, DType dtype) {
  const ProductLoops& loops = product_loops(dtype);
  const int64_t item = item_size(dtype);
  const int64_t rows = b.rows.size();
  const int64_t width = packed_width(loops, b.columns.size());
  const int64_t panels = divide_up(b.columns.size(), width);
  Tensor packed = Tensor::empty({b.batch.size(), panels, rows, width}, dtype, cpu_device());
  parallel_for(b.batch.size() * panels, grain_for(rows * width), [&](int64_t begin, int64_t end) {
    Workspace& space = workspace();
    for (int64_t panel = begin; panel < end; ++panel) {
      const Range columns = Range{0, b.columns.size()}.from(panel % panels * width, width);
      for (int64_t k = 0; k < rows; k += kInnerBlock) {
        loops.pack(packed.data() + (((panel * rows) + k) * width * item), width, 0,
                   b.data + (b.batch.offset(panel / panels) * item),
                   b.rows.offsets(k, std::min(kInnerBlock, rows - k), space.b_rows),
                   b.columns.offsets(columns.begin, columns.size(), space.b_columns));
      }
    }
  });
  return packed;
}

double density_of(const MatrixBatch& a) {
  constexpr int64_t kRows = 16;
  std::array<int64_t, kRows> rows{};
  for (int64_t i = 0; i < kRows; ++i) rows[i] = a.rows.offset(a.rows.size() * i / kRows);
  return loops<SkippingLoops>().density(
      {.a = a.data,
       .a_rows = {rows.data(), kRows},
       .a_inner = a.columns.offsets(0, a.columns.size(), workspace().a_inner)});
}

bool gains_from_packed_b(const Product& product) {
  const int64_t rows = product.a.rows.size();
  const Route route = choose_route(product);
  return rows <= 256 && product.b.rows.size() * product.b.columns.size() >= 2048 &&
         (route == Route::Packed || (route == Route::Streamed && rows > 4));
}

Tensor use_packed_b(Product& product, const Tensor& weight, const PackedFormat& format,
                    const std::function<Tensor()>& pack) {
  const Route route = choose_route(product);
  Tensor packed = route == Route::Dots ? Tensor() : packed_if_reused(weight, format, pack);
  if (!packed.defined()) return packed;
  product.packed_b = packed.data();
  if (route == Route::Streamed) product.longest_run = shallow_depth(product);
  return packed;
}

}  // namespace sporeling::cpu
