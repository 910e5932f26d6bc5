// Attention a block of queries at a time. A block's scores stay in the cache, and the gradient
// computes them again. Each row is whole, so its softmax needs no running maximum.

#include "sporeling/ops/attention.h"

#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/normalization/softmax.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kBlockRows = 96;

/// Some queries of one head. None of them sees a key from `keys` on.
struct Block {
  int64_t head;
  int64_t first;
  int64_t rows;
  int64_t keys;
};

/// A tensor as one matrix for each head.
class Heads {
 public:
  explicit Heads(Tensor x) : x_(std::move(x)), batch_(x_, 0, x_.rank() - 2) {}

  int64_t count() const { return batch_.size(); }
  MatrixBatch rows(int64_t head, int64_t first, int64_t count) const {
    const int64_t last = x_.rank() - 1;
    const int64_t stride = x_.strides()[last - 1];
    return {x_.data() + ((batch_.offset(head) + (first * stride)) * item_size(x_.dtype())),
            {},
            {count, stride},
            {x_, last, last + 1}};
  }
  MatrixBatch of_queries(const Block& block) const {
    return rows(block.head, block.first, block.rows);
  }
  MatrixBatch of_keys(const Block& block) const { return rows(block.head, 0, block.keys); }

  /// Worth its time if several blocks call `dot_rows`.
  void pack() {
    MatrixBatch all = transposed(rows(0, 0, x_.size(-2)));
    all.batch = batch_;
    packed_ = pack_matrices(all, x_.dtype());
  }
  /// `c = a @ rowsᵀ`, for as many rows as `c` has columns.
  void dot_rows(int64_t head, const MatrixBatch& a, const MatrixBatch& c) const {
    const bool is_packed = packed_.defined();
    Product product = {x_.dtype(), a,
                       transposed(rows(head, 0, is_packed ? x_.size(-2) : c.columns.size())), c};
    if (is_packed) {
      product.packed_b = packed_.data() + (head * packed_.strides()[0] * item_size(x_.dtype()));
    }
    gemm(product);
  }

 private:
  Tensor x_;
  MatrixAxis batch_;
  Tensor packed_;
};

template <class T>
MatrixBatch as_matrix(const Scratch<T>& scores, const Block& block) {
  return {
      reinterpret_cast<std::byte*>(scores.data()), {}, {block.rows, block.keys}, {block.keys, 1}};
}

template <class T>
class Job {
 public:
  /// `inputs` are (query, key, value[, bias]).
  Job(TensorSpan inputs, bool is_causal)
      : queries_(inputs[0].size(-2)),
        keys_(inputs[1].size(-2)),
        features_(inputs[1].size(-1)),
        is_causal_(is_causal),
        query(inputs[0]),
        key(has_several_blocks() ? contiguous(inputs[1]) : inputs[1]),
        value(has_several_blocks() ? contiguous(inputs[2]) : inputs[2]) {
    if (inputs.size() > 3) bias_.emplace(inputs[3]);
    if (has_several_blocks()) key.pack();
  }

  bool has_several_blocks() const { return queries_ > kBlockRows; }
  int64_t block_size() const { return std::min(queries_, kBlockRows) * keys_; }

  /// Calls `body(block, part, weights)` with each block's softmax. The blocks of a head take turns
  /// among `parts`, which evens out causal work, and those of one part run in order.
  template <class Body>
  void for_each_block(int64_t parts, const Body& body) const {
    const int64_t work = (queries_ + 4) * keys_ / parts * divide_up(features_, 16);
    parallel_for(query.count() * parts, grain_for(work), [&](int64_t begin, int64_t end) {
      const Scratch<T> weights(block_size());
      for (int64_t task = begin; task < end; ++task) {
        for (int64_t i = task % parts * kBlockRows; i < queries_; i += parts * kBlockRows) {
          Block block = {task / parts, i, std::min(kBlockRows, queries_ - i), 1};
          weigh(block, weights);
          body(block, task % parts, weights);
        }
      }
    });
  }

 private:
  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

  const T* bias_of(int64_t head, int64_t row) const {
    return reinterpret_cast<const T*>(bias_->rows(head, row, 1).data);
  }

  /// One past the last key that a query sees.
  int64_t reach_of(int64_t head, int64_t row) const {
    int64_t reach = is_causal_ ? std::min(row + 1, keys_) : keys_;
    const T* bias = bias_ ? bias_of(head, row) : nullptr;
    while (bias != nullptr && reach > 0 && bias[reach - 1] == kHidden) --reach;
    return reach;
  }

  /// Sets `block.keys`, and fills `weights`. A query that sees no key gets zeros.
  void weigh(Block& block, const Scratch<T>& weights) const {
    const auto& softmax = loops<SoftmaxLoops<T>>();
    std::array<int64_t, kBlockRows> reach;
    for (int64_t i = 0; i < block.rows; ++i) {
      reach[i] = reach_of(block.head, block.first + i);
      block.keys = std::max(block.keys, reach[i]);
    }
    key.dot_rows(block.head, query.of_queries(block), as_matrix(weights, block));
    for (int64_t i = 0; i < block.rows; ++i) {
      T* row = &weights[i * block.keys];
      std::fill(row + reach[i], row + block.keys, kHidden);
      if (bias_) softmax.add_bias(reach[i], bias_of(block.head, block.first + i), row);
    }
    softmax.forward({block.rows, block.keys, 1, false}, &weights[0], &weights[0]);
    for (int64_t i = 0; i < block.rows; ++i) {
      if (reach[i] == 0) std::fill_n(&weights[i * block.keys], block.keys, 0);
    }
  }

  int64_t queries_;
  int64_t keys_;
  int64_t features_;
  bool is_causal_;
  std::optional<Heads> bias_;

 public:
  Heads query;
  Heads key;
  Heads value;
};

template <class T>
void forward(const op::BlockAttention& op, KernelCall& call) {
  const Job<T> job(call.inputs, op.is_causal);
  const Heads output(call.allocate());
  const DType dtype = call.inputs[0].dtype();
  const int64_t blocks = divide_up(call.inputs[0].size(-2), kBlockRows);
  const int64_t parts = std::min(blocks, divide_up(4 * available_threads(), output.count()));
  job.for_each_block(parts, [&](const Block& block, int64_t, const Scratch<T>& weights) {
    gemm({dtype, as_matrix(weights, block), job.value.of_keys(block), output.of_queries(block)});
  });
}

template <class T>
void backward(const op::BlockAttentionGrad& op, KernelCall& call) {
  Job<T> job(call.inputs.subspan(1), op.is_causal);
  if (job.has_several_blocks()) job.value.pack();
  const DType dtype = call.inputs[0].dtype();
  const Heads gradient(call.inputs[0]);
  const Heads of_query(call.allocate());
  const auto zeroed = [&] {
    Tensor sums = call.allocate();
    copy_into(sums, 0);
    return sums;
  };
  const Heads of_key(zeroed());
  const Heads of_value(zeroed());
  job.for_each_block(op.parts, [&](const Block& block, int64_t part, const Scratch<T>& weights) {
    const auto add_to = [&](const Heads& sums, const Scratch<T>& shares, const Heads& rows) {
      gemm({.dtype = dtype,
            .a = transposed(as_matrix(shares, block)),
            .b = rows.of_queries(block),
            .c = sums.rows((part * of_query.count()) + block.head, 0, block.keys),
            .accumulate = true});
    };
    const Scratch<T> slopes(job.block_size());
    add_to(of_value, weights, gradient);
    job.value.dot_rows(block.head, gradient.of_queries(block), as_matrix(slopes, block));
    loops<SoftmaxLoops<T>>().backward({block.rows, block.keys, 1, false}, &slopes[0], &weights[0],
                                      &slopes[0]);
    gemm({dtype, as_matrix(slopes, block), job.key.of_keys(block), of_query.of_queries(block)});
    add_to(of_key, slopes, job.query);
  });
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::BlockAttention, []<std::floating_point T> { return forward<T>; }>();
  add_floating_kernel<op::BlockAttentionGrad, []<std::floating_point T> { return backward<T>; }>();
});

}  // namespace sporeling::cpu
