#pragma once

#include <cstdint>
#include <span>

#include "sporeling/devices/cpu/simd/machinery/epilogue.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

/// Where the positions of one index lie, in elements.
struct Offsets {
  const int64_t* at;
  int64_t count;
  /// Whether each position directly follows the one before.
  bool adjacent = false;
};

/// `c[c_rows[i] + j]` becomes the sum over p of a(i, p) * b(p, j), plus what was there if
/// `accumulate`, else plus any `bias[j]`. Element (i, p) of `a` is at `a_rows[i] + a_inner[p]`.
struct GemmBlock {
  const void* a;
  Offsets a_rows;
  Offsets a_inner;
  const void* b;
  int64_t b_stride;
  int64_t columns;
  void* c;
  const int64_t* c_rows;
  const void* bias;
  bool accumulate;
  /// How far after `b` the next call's starts, for it to be fetched, or 0 if it is in the cache.
  int64_t next_panel;
  /// What will be read with `c` afterwards, and is fetched meanwhile: its distances in bytes.
  std::span<const int64_t> companions;
  /// May be null. It must be for `multiply_by_dots`.
  const Epilogue* epilogue;
};

/// The loops behind matrix products and convolutions, for one element type.
struct ProductLoops {
  int64_t lanes;
  int64_t panel_width;

  /// b(p, j) is at `p * b_stride + j`. There are at most `panel_width` columns, and rows of `b` are
  /// read in whole vectors.
  void (*multiply_panel)(const GemmBlock& block);
  /// b(p, j) is at `p + j * b_stride`, and of `a_inner` only the count is read: it is adjacent.
  void (*multiply_by_dots)(const GemmBlock& block);
  /// Element (i, j) goes to `j / width * panel_stride + i * width + j % width`, and zeros fill each
  /// row's last vector. `width` is a multiple of `lanes`.
  void (*pack)(void* target, int64_t width, int64_t panel_stride, const void* source, Offsets rows,
               Offsets columns);
  /// Adds run (i, j) of `source`, which is dense and row-major, at `rows[i] + runs[j]`.
  void (*add_runs)(void* target, Offsets rows, Offsets runs, int64_t length, const void* source);
};

struct GemmLoops {
  ProductLoops float32;
  ProductLoops float64;
  ProductLoops int32;
  ProductLoops int64;
};

}  // namespace sporeling::cpu
