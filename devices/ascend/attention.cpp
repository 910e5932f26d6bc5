#include "sporeling/ops/attention.h"

#include <cmath>

#include "sporeling/devices/ascend/card.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::ascend {
namespace {

constexpr int64_t kMaxHeads = 256;
constexpr int64_t kUnlimited = INT32_MAX;
constexpr int64_t kUsualPrecision = 0;

/// aclnn's `sparseMode`.
enum class Sparsity : uint8_t { None = 0, ByMask = 1, FromStart = 2, FromEnd = 3 };

int64_t heads_of(const Tensor& x) { return x.rank() > 2 ? x.size(-3) : 1; }

/// Of the queries. If they are too many, each key's head becomes a sample of its own.
int64_t heads_per_sample(TensorSpan inputs) {
  const int64_t heads = heads_of(inputs[0]);
  return heads <= kMaxHeads ? heads : heads / heads_of(inputs[1]);
}

/// `x` with size 1 along the axes that it only repeats.
Tensor without_repeats(Tensor x) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.strides()[axis] == 0) x = narrow(x, axis, 0, 1);
  }
  return x;
}

/// One call in aclnn's terms, where tensors are (samples, heads, positions, features).
class Problem {
 public:
  /// `inputs` are (query, key, value[, mask or bias]).
  Problem(const op::BlockAttention& op, TensorSpan inputs)
      : scores_(inputs[0].shape()), heads_(heads_per_sample(inputs)), scale_(op.scale) {
    const Tensor given = inputs.size() > 3 ? without_repeats(inputs[3]) : Tensor();
    const bool has_bias = given.defined() && given.dtype() != DType::Bool;
    const int64_t key_heads = heads_ * heads_of(inputs[1]) / heads_of(inputs[0]);
    const auto in_four = [&](const Tensor& x, int64_t heads) {
      return detail::cheap_reshape(has_bias ? widen(x) : x, {-1, heads, x.size(-2), x.size(-1)});
    };
    query_ = in_four(inputs[0], heads_);
    key_ = in_four(inputs[1], key_heads);
    value_ = in_four(inputs[2], key_heads);
    scores_.back() = key_.size(2);
    hide(has_bias ? given == -INFINITY : given, op.causal);
    if (!has_bias) return;
    // aclnn would scale the bias too, and wants it in the query's dtype and the scores' shape.
    shift_ = contiguous(by_head(where(given == -INFINITY, 0, given), scores_, heads_));
    query_scale_ = std::exchange(scale_, 1);
    if (query_scale_ != 1) query_ = query_ * query_scale_;
  }

  /// The output, and each softmax's maximum and sum, eight times over.
  Tensors forward() const {
    const Shape statistics = {query_.size(0), heads_, query_.size(2), 8};
    const Tensors found = {blank_output(),
                           Tensor::empty(statistics, DType::Float32, query_.device()),
                           Tensor::empty(statistics, DType::Float32, query_.device())};
    std::string layout = "BNSD";
    aclnn::attention(query_, key_, value_, shift_, Tensor(), Tensor(), mask_, NoInts{}, scale_, 1.0,
                     kUnlimited, keys_ahead(), heads_, layout.data(), kUsualPrecision,
                     static_cast<int64_t>(sparsity_), found[1], found[2], blank(query_, {1}),
                     found[0]);
    return found;
  }

  /// The output by the operator that is made for decoding one token, if that takes this call.
  Tensor decode() const {
    if (query_.size(2) != 1 || mask_.defined() || !is_half(query_.dtype()) ||
        query_.size(3) > 512 || value_.shape() != key_.shape() || !aclnn::attention_step.exists() ||
        !Card::of(query_).chip_name().starts_with("Ascend910B")) {
      return {};
    }
    const std::array cache = {contiguous(key_), contiguous(value_)};
    const Tensor output = blank_output();
    std::string layout = "BNSD";
    const bool taken = aclnn::attention_step.attempt(
        contiguous(query_), Ins(cache).first(1), Ins(cache).last(1), Tensor(), Tensor(),
        Dims(key_.size(0), key_.size(2)), heads_, scale_, layout.data(), key_.size(1), output);
    return taken ? output : Tensor();
  }

  /// Of the query, the key and the value. The op saves no output, so that is computed again.
  Tensors backward(const Tensor& gradient) const {
    const Tensors found = forward();
    const Tensor g =
        detail::cheap_reshape(unless_blind(cast(gradient, query_.dtype()), 0), found[0].shape());
    Tensors results = {blank(g, query_.shape()), blank(g, key_.shape()), blank(g, value_.shape())};
    std::string layout = "BNSD";
    aclnn::attention_backward(query_, key_, value_, g, shift_, Tensor(), Tensor(), mask_, found[1],
                              found[2], Tensor(), found[0], NoInts{}, scale_, 1.0, kUnlimited,
                              keys_ahead(), heads_, layout.data(), kUsualPrecision,
                              static_cast<int64_t>(sparsity_), results[0], results[1], results[2],
                              blank(g, shift_.defined() ? shift_.shape() : Shape{0}));
    if (query_scale_ != 1) results[0] = results[0] * query_scale_;
    return results;
  }

  /// `x`, which has a row for each query, with `otherwise` in those of the queries that see no key.
  Tensor unless_blind(const Tensor& x, double otherwise) const {
    Shape shape = scores_;
    shape.back() = x.size(-1);
    const Tensor rows = detail::cheap_reshape(x, shape);
    return blind_.defined() ? where(blind_, otherwise, rows) : rows;
  }

 private:
  void hide(Tensor hidden, Causal causal) {
    Card& card = Card::of(query_);
    const int64_t queries = query_.size(2);
    const int64_t keys = key_.size(2);
    const int64_t lead = causal == Causal::FromEnd ? keys - queries : 0;
    if (causal != Causal::No && lead < keys - 1) {
      if (!hidden.defined() && lead >= 0) {
        sparsity_ = causal == Causal::FromEnd ? Sparsity::FromEnd : Sparsity::FromStart;
        mask_ = card.causal_mask();
        return;
      }
      const Tensor later = Tensor::empty({queries, keys}, DType::Bool, card);
      aclnn::triu(broadcast_to(card.constant(true, DType::Bool), later.shape()), lead + 1, later);
      hidden = hidden.defined() ? logical_or(hidden, later) : later;
    }
    if (!hidden.defined()) return;
    sparsity_ = Sparsity::ByMask;
    // What aclnn makes of a row that is wholly hidden is not known, so it gets none.
    blind_ = all(hidden, {-1}, true);
    mask_ = contiguous(as_mask(logical_and(hidden, logical_not(blind_))));
  }

  /// In the smallest of the shapes that aclnn takes.
  Tensor as_mask(const Tensor& hidden) const {
    if (hidden.numel() == hidden.size(-2) * hidden.size(-1)) {
      return broadcast_to(detail::cheap_flatten(hidden, 0, -2), {query_.size(2), key_.size(2)});
    }
    Shape shape = scores_;
    int64_t& heads = shape[shape.size() - 3];
    if (hidden.size(-3) > 1 || heads != heads_) return by_head(hidden, shape, heads_);
    heads = 1;
    return by_head(hidden, shape, 1);
  }

  Tensor by_head(const Tensor& x, const Shape& shape, int64_t heads) const {
    return detail::cheap_reshape(broadcast_to(x, shape), {-1, heads, query_.size(2), key_.size(2)});
  }

  Tensor blank_output() const {
    return blank(query_, {query_.size(0), heads_, query_.size(2), value_.size(3)});
  }
  int64_t keys_ahead() const { return sparsity_ >= Sparsity::FromStart ? 0 : kUnlimited; }

  /// With the op's own batch axes, as has `blind_`.
  Shape scores_;
  int64_t heads_;
  double scale_;
  /// What `query_` has been multiplied by.
  double query_scale_ = 1;
  Sparsity sparsity_ = Sparsity::None;
  Tensor query_;
  Tensor key_;
  Tensor value_;
  Tensor shift_;
  Tensor mask_;
  Tensor blind_;
};

/// Dropout is left to the composition, since the order of the bits in aclnn's mask is not known.
bool is_within_limits(const op::BlockAttention& op, TensorSpan inputs) {
  const int64_t features = inputs[0].size(-1);
  return op.drop == 0 && heads_per_sample(inputs) <= kMaxHeads && features <= 768 &&
         inputs[2].size(-1) <= features &&
         std::max(inputs[0].size(-2), inputs[1].size(-2)) <= 1'000'000;
}

bool suits(const op::BlockAttention& op, const KernelCall& call) {
  return is_within_limits(op, call.inputs);
}

bool suits_gradient(const op::BlockAttentionGrad& op, const KernelCall& call) {
  return op.parts == 1 && is_within_limits(op.forward, call.inputs.subspan(1));
}

void run_attention(const op::BlockAttention& op, KernelCall& call) {
  const Problem problem(op, call.inputs);
  Tensors found = {op.statistics ? Tensor() : problem.decode()};
  if (!found[0].defined()) found = problem.forward();
  deliver(call, problem.unless_blind(found[0], 0));
  if (!op.statistics) return copy_into(call.allocate(), 0);
  const std::array statistics = {
      problem.unless_blind(narrow(found[1], 3, 0, 1), -INFINITY),
      problem.unless_blind(reciprocal(narrow(found[2], 3, 0, 1)), INFINITY)};
  deliver(call, concat(statistics, -1));
}

void run_gradient(const op::BlockAttentionGrad& op, KernelCall& call) {
  const Problem problem(op.forward, call.inputs.subspan(1));
  for (const Tensor& result : problem.backward(call.inputs[0])) deliver(call, result);
}

}  // namespace

const Kernels kKernels([] {
  if (!aclnn::attention.exists() || !aclnn::attention_backward.exists()) return;
  add_kernel<op::BlockAttention, run_attention, kFloats, suits>();
  add_kernel<op::BlockAttentionGrad, run_gradient, kFloats, suits_gradient>();
});

}  // namespace sporeling::ascend
