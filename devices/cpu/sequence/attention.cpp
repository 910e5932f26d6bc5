// Attention a block of queries at a time. A block's scores stay in the cache, and the gradient
// computes them again. Each row is whole, so its softmax needs no running maximum.

#include "sporeling/ops/attention.h"

#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/normalization/softmax.h"
#include "sporeling/devices/cpu/simd/random/random.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kBlockRows = 96;
constexpr int64_t kMostBlockRows = 2 * kBlockRows;

/// Some queries that share a head of keys. None of them sees a key from `keys` on.
struct Block {
  int64_t head;
  int64_t key_head;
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
  MatrixBatch of_keys(const Block& block) const { return rows(block.key_head, 0, block.keys); }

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
  Job(const op::BlockAttention& op, TensorSpan inputs)
      : op_(op),
        queries_(inputs[0].size(-2)),
        keys_(inputs[1].size(-2)),
        features_(inputs[1].size(-1)),
        block_rows_(even_block(queries_, keys_ > 256 ? kBlockRows : kMostBlockRows, 24)),
        query(inputs[0]),
        key(has_several_blocks() ? contiguous(inputs[1]) : inputs[1]),
        value(has_several_blocks() ? contiguous(inputs[2]) : inputs[2]) {
    if (inputs.size() > 3) bias_.emplace(inputs[3]);
    if (has_several_blocks()) key.pack();
  }

  bool has_several_blocks() const { return queries_ > block_rows_; }
  int64_t block_size() const { return block_rows_ * keys_; }
  int64_t blocks_per_key_head() const {
    return query.count() / key.count() * divide_up(queries_, block_rows_);
  }

  /// Calls `body(block, part, weights)` with each block's softmax, whose statistics it writes. The
  /// blocks of a head of keys take turns among `parts`, which evens out causal work, and those of
  /// one part run in order.
  template <class Body>
  void for_each_block(int64_t parts, T* statistics, const Body& body) const {
    const int64_t blocks = blocks_per_key_head();
    const int64_t per_head = divide_up(queries_, block_rows_);
    const int64_t work = (block_rows_ + 4) * keys_ * divide_up(features_, 16) * blocks / parts;
    parallel_for(key.count() * parts, grain_for(work), [&](int64_t begin, int64_t end) {
      const Scratch<T> weights(block_size());
      for (int64_t task = begin; task < end; ++task) {
        for (int64_t i = task % parts; i < blocks; i += parts) {
          const int64_t first = i % per_head * block_rows_;
          Block block = {((task / parts * blocks) + i) / per_head, task / parts, first,
                         std::min(block_rows_, queries_ - first), 1};
          weigh(block, weights, statistics + (2 * ((block.head * queries_) + first)));
          body(block, task % parts, weights);
        }
      }
    });
  }

  /// Which of a block's weights dropout keeps.
  class Kept {
   public:
    Kept(const Job& job, const Block& block)
        : job_(job),
          block_(block),
          start_(((block.head * job.queries_) + block.first) * job.keys_ % kRandomBlock),
          flags_(round_up(start_ + (block.rows * job.keys_), kRandomBlock)) {
      const int64_t before = (((block.head * job.queries_) + block.first) * job.keys_) - start_;
      for (int64_t i = 0, done = 0; i < block.rows; ++i) {
        const int64_t row = start_ + (i * job.keys_);
        for (done = std::max(done, row - (row % kRandomBlock)); done < row + block.keys;
             done += kRandomBlock) {
          loops<RandomLoops>().bernoulli(&flags_[done], job.op_.stream, before + done, kRandomBlock,
                                         1 - job.op_.drop);
        }
      }
    }

    void apply(const Scratch<T>& source, const Scratch<T>& target) const {
      const double drop = job_.op_.drop;
      for (int64_t i = 0, at = 0; i < block_.rows; ++i, at += block_.keys) {
        loops<SoftmaxLoops<T>>().scale_kept(block_.keys, &flags_[start_ + (i * job_.keys_)],
                                            drop < 1 ? 1 / (1 - drop) : 0, &source[at],
                                            &target[at]);
      }
    }

   private:
    const Job& job_;
    const Block& block_;
    int64_t start_;
    Scratch<bool> flags_;
  };

 private:
  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

  const T* bias_of(int64_t head, int64_t row) const {
    return reinterpret_cast<const T*>(bias_->rows(head, row, 1).data);
  }

  /// One past the last key that a query sees.
  int64_t reach_of(int64_t head, int64_t row) const {
    const int64_t lead = op_.causal == Causal::FromEnd ? keys_ - queries_ : 0;
    int64_t reach =
        op_.causal == Causal::No ? keys_ : std::clamp<int64_t>(row + lead + 1, 0, keys_);
    const T* bias = bias_ ? bias_of(head, row) : nullptr;
    while (bias != nullptr && reach > 0 && bias[reach - 1] == kHidden) --reach;
    return reach;
  }

  /// Sets `block.keys`, and fills `weights`. A query that sees no key gets zeros.
  void weigh(Block& block, const Scratch<T>& weights, T* statistics) const {
    const auto& softmax = loops<SoftmaxLoops<T>>();
    std::array<int64_t, kMostBlockRows> reach;
    for (int64_t i = 0; i < block.rows; ++i) {
      reach[i] = reach_of(block.head, block.first + i);
      block.keys = std::max(block.keys, reach[i]);
    }
    key.dot_rows(block.key_head, query.of_queries(block), as_matrix(weights, block));
    for (int64_t i = 0; i < block.rows; ++i) {
      T* row = &weights[i * block.keys];
      std::fill(row + reach[i], row + block.keys, kHidden);
      if (bias_) softmax.add_bias(reach[i], bias_of(block.head, block.first + i), row);
    }
    softmax.weigh({block.rows, block.keys, 1, false}, &weights[0], statistics);
    for (int64_t i = 0; i < block.rows; ++i) {
      if (reach[i] > 0) continue;
      std::fill_n(&weights[i * block.keys], block.keys, 0);
      statistics[(2 * i) + 1] = -kHidden;
    }
  }

  const op::BlockAttention& op_;
  int64_t queries_;
  int64_t keys_;
  int64_t features_;
  int64_t block_rows_;
  std::optional<Heads> bias_;

 public:
  Heads query;
  Heads key;
  Heads value;
};

/// Lets the heads that share their keys count as the queries of one head, where each has only one.
/// A step of a decoder then reads each key once.
Tensor heads_as_rows(const Tensor& x, int64_t key_heads) {
  Shape shape = x.shape();
  Dims strides = x.strides();
  const int64_t axis = x.rank() - 3;
  shape[axis + 1] = std::exchange(shape[axis], key_heads) / key_heads;
  strides[axis + 1] = strides[axis];
  strides[axis] *= shape[axis + 1];
  return x.alias(shape, strides, x.offset());
}

template <class T>
void forward(const op::BlockAttention& op, KernelCall& call) {
  Tensors inputs(call.inputs.begin(), call.inputs.end());
  Tensor result = call.allocate();
  T* statistics = call.allocate().data<T>();
  if (result.rank() > 2 && result.size(-2) == 1 && op.causal == Causal::No) {
    for (Tensor* x : {&inputs[0], &result}) *x = heads_as_rows(*x, inputs[1].size(-3));
    if (inputs.size() > 3) inputs[3] = heads_as_rows(inputs[3], inputs[1].size(-3));
  }
  const Job<T> job(op, inputs);
  const Heads output(result);
  const int64_t parts =
      std::min(job.blocks_per_key_head(), divide_up(4 * available_threads(), job.key.count()));
  job.for_each_block(parts, statistics,
                     [&](const Block& block, int64_t, const Scratch<T>& weights) {
                       if (op.drop > 0) typename Job<T>::Kept(job, block).apply(weights, weights);
                       gemm({kDTypeOf<T>, as_matrix(weights, block), job.value.of_keys(block),
                             output.of_queries(block)});
                     });
}

template <class T>
void backward(const op::BlockAttentionGrad& op, KernelCall& call) {
  Job<T> job(op.forward, call.inputs.subspan(1));
  if (job.has_several_blocks()) job.value.pack();
  const Heads gradient(call.inputs[0]);
  const Heads of_query(call.allocate());
  const auto zeroed = [&] {
    Tensor sums = call.allocate();
    copy_into(sums, 0);
    return sums;
  };
  const Heads of_key(zeroed());
  const Heads of_value(zeroed());
  const Scratch<T> statistics(2 * of_query.count() * call.inputs[0].size(-2));
  const auto step = [&](const Block& block, int64_t part, const Scratch<T>& weights) {
    const auto add_to = [&](const Heads& sums, const Scratch<T>& shares, const Heads& rows) {
      gemm({.dtype = kDTypeOf<T>,
            .a = transposed(as_matrix(shares, block)),
            .b = rows.of_queries(block),
            .c = sums.rows((part * job.key.count()) + block.key_head, 0, block.keys),
            .accumulate = true});
    };
    const Scratch<T> slopes(job.block_size());
    std::optional<typename Job<T>::Kept> kept;
    if (op.forward.drop > 0) kept.emplace(job, block).apply(weights, slopes);
    add_to(of_value, kept ? slopes : weights, gradient);
    job.value.dot_rows(block.key_head, gradient.of_queries(block), as_matrix(slopes, block));
    if (kept) kept->apply(slopes, slopes);
    loops<SoftmaxLoops<T>>().backward({block.rows, block.keys, 1, false}, &slopes[0], &weights[0],
                                      &slopes[0]);
    gemm({kDTypeOf<T>, as_matrix(slopes, block), job.key.of_keys(block),
          of_query.of_queries(block)});
    add_to(of_key, slopes, job.query);
  };
  job.for_each_block(op.parts, statistics.data(), step);
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::BlockAttention, []<std::floating_point T> { return forward<T>; }>();
  add_floating_kernel<op::BlockAttentionGrad, []<std::floating_point T> { return backward<T>; }>();
});

}  // namespace sporeling::cpu
