#include "sporeling/nn/attention.h"

#include "sporeling/nn/settings.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {
namespace {

constexpr std::string_view kAttention = "MultiheadAttention";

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

std::pair<Tensor, Tensor> MultiheadAttention::construct(const Tensor& query, const Tensor& key,
                                                        const Tensor& value,
                                                        const AttentionMasks& masks) const {
  const auto swapped = [&](const Tensor& x) {
    detail::require_rank(kAttention, x, {3});
    return batch_first_ ? transpose(x, 0, 1) : x;
  };
  detail::require_shape(kAttention, "value", value, key.shape());
  const Tensors inputs = {swapped(query), swapped(key), swapped(value)};
  const int64_t batch = inputs[0].size(1);
  if (batch != inputs[1].size(1)) {
    fail<ValueError>(kAttention, "'query' and 'key' must have one batch size, but got shapes ",
                     query.shape(), " and ", key.shape());
  }
  const auto& [padding, mask] = masks;
  Shape pairs = {inputs[0].size(0), inputs[1].size(0)};
  if (padding.defined()) {
    detail::require_shape(kAttention, "key_padding_mask", padding, {batch, pairs[1]});
  }
  if (mask.defined() && mask.rank() != 2) pairs.insert(0, batch * num_heads_);
  if (mask.defined()) detail::require_shape(kAttention, "attn_mask", mask, pairs);

  const Tensors heads = detail::project_heads(inputs, Tensors{in_proj_weight}, in_proj_bias,
                                              num_heads_, query.is_same(key) && key.is_same(value));
  const Tensors found = detail::attend_by_heads(
      heads, {.attn_mask = mask, .key_padding_mask = padding, .drop = dropout_.probability()});
  return {swapped(out_proj(found[0])), found[1]};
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
      dropout1_(add("dropout1", Dropout({.p = options.dropout}))),
      dropout2_(add("dropout2", Dropout({.p = options.dropout}))),
      uses_gelu_(detail::one_of("TransformerEncoderLayer", "activation", options.activation,
                                {"relu", "gelu"}) == "gelu"),
      norm_first_(options.norm_first) {}

Tensor TransformerEncoderLayer::construct(const Tensor& src, const Tensor& src_mask,
                                          const Tensor& src_key_padding_mask) const {
  const auto attend = [&](const Tensor& x) {
    return self_attn(x, x, x, {src_key_padding_mask, src_mask}).first;
  };
  const auto feed_forward = [&](const Tensor& x) {
    return dense2(dropout_(uses_gelu_ ? gelu(dense1(x)) : relu(dense1(x))));
  };
  const auto residual = [&](const Tensor& x, const auto& part, const LayerNorm& norm,
                            const Dropout& drop) {
    return norm_first_ ? x + drop(part(norm(x))) : norm(x + drop(part(x)));
  };
  return residual(residual(src, attend, norm1, dropout1_), feed_forward, norm2, dropout2_);
}

}  // namespace sporeling::nn
