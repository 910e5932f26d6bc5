#include "sporeling/nn/attention.h"

#include <cmath>

#include "sporeling/nn/settings.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {
namespace {

constexpr std::string_view kAttention = "MultiheadAttention";

/// The masks, shaped to broadcast against scores of (batch, heads, queries, keys).
Tensors for_scores(const Shape& shape, const AttentionMasks& masks) {
  Tensors shaped;
  if (const Tensor& mask = masks.attn_mask; mask.defined()) {
    const bool shared = mask.rank() == 2;
    detail::require_shape(
        kAttention, "attn_mask", mask,
        shared ? Shape{shape[2], shape[3]} : Shape{shape[0] * shape[1], shape[2], shape[3]});
    shaped.push_back(shared ? mask : reshape(mask, shape));
  }
  if (const Tensor& mask = masks.key_padding_mask; mask.defined()) {
    detail::require_shape(kAttention, "key_padding_mask", mask, {shape[0], shape[3]});
    shaped.push_back(reshape(mask, {shape[0], 1, 1, shape[3]}));
  }
  return shaped;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : in_proj_weight(
          add("in_proj_weight",
              XavierUniform().parameter(
                  {3 * detail::in_range(kAttention, "embed_dim", embed_dim, 1), embed_dim},
                  options.dtype))),
      in_proj_bias(add("in_proj_bias",
                       options.has_bias ? Initializer(0).parameter({3 * embed_dim}, options.dtype)
                                        : Parameter())),
      out_proj(add("out_proj", Dense(embed_dim, embed_dim,
                                     {.has_bias = options.has_bias, .dtype = options.dtype}))),
      dropout_(add("dropout", Dropout({.p = options.dropout}))),
      num_heads_(detail::in_range(kAttention, "num_heads", num_heads, 1)),
      batch_first_(options.batch_first) {
  if (embed_dim % num_heads != 0) {
    fail<ValueError>(kAttention, "'num_heads' must divide 'embed_dim', but got ", num_heads,
                     " and ", embed_dim);
  }
}

Tensor MultiheadAttention::project(const Tensor& x, int64_t which) const {
  detail::require_rank(kAttention, x, {3});
  const int64_t width = in_proj_weight.size(1);
  const auto part = [&](const Tensor& all) {
    return all.defined() ? narrow(all, 0, which * width, width) : all;
  };
  const Tensor heads = reshape(linear(x, part(in_proj_weight), part(in_proj_bias)),
                               {x.size(0), x.size(1), num_heads_, width / num_heads_});
  return permute(heads, batch_first_ ? Dims{0, 2, 1, 3} : Dims{1, 2, 0, 3});
}

std::pair<Tensor, Tensor> MultiheadAttention::operator()(const Tensor& query, const Tensor& key,
                                                         const Tensor& value,
                                                         const AttentionMasks& masks) const {
  detail::require_shape(kAttention, "value", value, key.shape());
  const Tensor q = project(query, 0);
  const Tensor k = project(key, 1);
  if (q.size(0) != k.size(0)) {
    fail<ValueError>(kAttention, "'query' and 'key' must have one batch size, but got shapes ",
                     query.shape(), " and ", key.shape());
  }
  const Attention heads = attention(
      q, k, project(value, 2), for_scores({q.size(0), num_heads_, q.size(2), k.size(2)}, masks),
      1 / std::sqrt(q.size(-1)), dropout_.probability());
  const Tensor joined =
      flatten(permute(heads.output, batch_first_ ? Dims{0, 2, 1, 3} : Dims{2, 0, 1, 3}), 2);
  const bool shared = heads.blind.rank() < 4 || heads.blind.size(1) == 1;
  const Tensor weights = shared ? mean(heads.weights, {1}, true) : heads.weights;
  return {out_proj(joined), cast(mean(where(heads.blind, 0, weights), {1}), joined.dtype())};
}

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerEncoderLayerOptions& options)
    : self_attn(add("self_attn", MultiheadAttention(d_model, nhead,
                                                    {.dropout = options.dropout,
                                                     .batch_first = options.batch_first,
                                                     .dtype = options.dtype}))),
      dense1(add("dense1", Dense(d_model, options.dim_feedforward, {.dtype = options.dtype}))),
      dense2(add("dense2", Dense(options.dim_feedforward, d_model, {.dtype = options.dtype}))),
      norm1(add("norm1",
                LayerNorm(d_model, {.epsilon = options.layer_norm_eps, .dtype = options.dtype}))),
      norm2(add("norm2",
                LayerNorm(d_model, {.epsilon = options.layer_norm_eps, .dtype = options.dtype}))),
      dropout_(add("dropout", Dropout({.p = options.dropout}))),
      uses_gelu_(detail::one_of("TransformerEncoderLayer", "activation", options.activation,
                                {"relu", "gelu"}) == "gelu"),
      norm_first_(options.norm_first) {}

Tensor TransformerEncoderLayer::operator()(const Tensor& src, const Tensor& src_mask,
                                           const Tensor& src_key_padding_mask) const {
  const auto attend = [&](const Tensor& x) {
    return self_attn(x, x, x, {src_key_padding_mask, src_mask}).first;
  };
  const auto feed_forward = [&](const Tensor& x) {
    return dense2(dropout_(uses_gelu_ ? gelu(dense1(x)) : relu(dense1(x))));
  };
  const auto residual = [&](const Tensor& x, const auto& part, const LayerNorm& norm) {
    return norm_first_ ? x + dropout_(part(norm(x))) : norm(x + dropout_(part(x)));
  };
  return residual(residual(src, attend, norm1), feed_forward, norm2);
}

}  // namespace sporeling::nn
