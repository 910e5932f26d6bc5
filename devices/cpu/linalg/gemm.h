#pragma once

#include "sporeling/devices/cpu/linalg/matrix_axis.h"
#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/packed_weights.h"

namespace sporeling::cpu {

class ChainJob;

struct MatrixBatch {
  std::byte* data;
  MatrixAxis batch;
  MatrixAxis rows;
  MatrixAxis columns;
};

inline MatrixBatch transposed(MatrixBatch x) {
  std::swap(x.rows, x.columns);
  return x;
}

/// `c = a @ b + bias` for each member of a batch. No size is 0, and the columns of `c` are
/// adjacent.
struct Product {
  /// Float32, Float64, Int32 or Int64 for `gemm`.
  DType dtype;
  MatrixBatch a;
  MatrixBatch b;
  MatrixBatch c;
  /// Null, or one value per column. A batch member's are `bias_stride` after the previous one's.
  const std::byte* bias = nullptr;
  int64_t bias_stride = 0;
  /// Null, or the result of `pack_matrices(b)`, which is then read in its place.
  const std::byte* packed_b = nullptr;
  /// Adds to `c`, in place of a bias.
  bool accumulate = false;
  /// Null, or what follows. The rows of `c` are then evenly spaced.
  const ChainJob* tail = nullptr;
  /// With a packed `b`, at most this many terms are summed before they are added to `c`.
  int64_t longest_run = INT64_MAX;
  /// False for a `b` that is worth keeping packed even if few rows meet it.
  bool allows_dots = true;
};

/// The order of each sum depends on the shapes and layouts, and not on the number of threads.
void gemm(const Product& product);

/// Whether one stride describes each axis, none is broadcast, and rows or columns are adjacent.
bool is_plain(const MatrixBatch& x);
/// For bfloat16, with plain operands, a row-major `c` and one bias for the whole batch. Does
/// nothing, and returns false, if oneDNN has no fast routine for the product. `b` is the tensor
/// that `product.b` reads, and keeps its packed form if it is one matrix and comes again.
bool gemm_with_onednn(const Product& product, const Tensor& b);

/// `b` in the layout that `gemm` reads fastest: (batch, panel, row, `packed_width` columns).
Tensor pack_matrices(const MatrixBatch& b, DType dtype);
inline int64_t packed_width(const ProductLoops& loops, int64_t columns) {
  return std::min(loops.panel_width, round_up(columns, loops.lanes));
}
/// Whether `gemm` spends a good part of its time on packing `b`.
bool gains_from_packed_b(const Product& product);
/// Has the product read the packed form of a `weight` that comes again, unless that would change a
/// bit of its result. Returns that form, if any. `pack` gives `pack_matrices(product.b)`.
Tensor use_packed_b(Product& product, const Tensor& weight, const PackedFormat& format,
                    const std::function<Tensor()>& pack);

/// About what share of the multiplications `gemm` makes for a float32 `a`, as it skips its zeros.
double density_of(const MatrixBatch& a);

const ProductLoops& product_loops(DType dtype);

}  // namespace sporeling::cpu
