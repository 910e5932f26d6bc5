#pragma once

#include "sporeling/nn/layers.h"

// Sequences are (length, batch, features), or with `batch_first` (batch, length, features). A
// boolean mask is true where attention is barred, and a floating one is added to the scores.
namespace sporeling::nn {

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool has_bias = true;
  bool batch_first = false;
  DType dtype = DType::Float32;
};

struct AttentionMasks {
  /// (batch, keys).
  Tensor key_padding_mask{};
  /// (queries, keys) or (batch * heads, queries, keys).
  Tensor attn_mask{};

  auto tensors() { return std::tie(key_padding_mask, attn_mask); }
};

class MultiheadAttention : public CellOf<MultiheadAttention> {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                     const MultiheadAttentionOptions& options = {});

  /// The output, and the weights as (batch, queries, keys), averaged over the heads.
  std::pair<Tensor, Tensor> construct(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks) const;
  // A template could not take the masks in braces.
  std::pair<Tensor, Tensor> operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                       const AttentionMasks& masks = {}) const {
    return call(*this, query, key, value, masks);
  }

  Parameter& in_proj_weight;
  Parameter& in_proj_bias;
  Dense& out_proj;

 private:
  Dropout& dropout_;
  int64_t num_heads_;
  bool batch_first_;
};

struct TransformerEncoderLayerOptions {
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  /// "relu" or "gelu".
  std::string activation = "relu";
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;
  DType dtype = DType::Float32;
};

/// Self-attention and then two dense layers, each part with a residual connection and a norm.
class TransformerEncoderLayer : public CellOf<TransformerEncoderLayer> {
 public:
  TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                          const TransformerEncoderLayerOptions& options = {});

  Tensor construct(const Tensor& src, const Tensor& src_mask,
                   const Tensor& src_key_padding_mask) const;
  Tensor operator()(const Tensor& src, const Tensor& src_mask = {},
                    const Tensor& src_key_padding_mask = {}) const {
    return call(*this, src, src_mask, src_key_padding_mask);
  }

  MultiheadAttention& self_attn;
  Dense& dense1;
  Dense& dense2;
  LayerNorm& norm1;
  LayerNorm& norm2;

 private:
  Dropout& dropout_;
  Dropout& dropout1_;
  Dropout& dropout2_;
  bool uses_gelu_;
  bool norm_first_;
};

}  // namespace sporeling::nn
