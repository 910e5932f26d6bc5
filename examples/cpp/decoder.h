#pragma once

#include "sporeling/nn/layers.h"
#include "sporeling/ops/arithmetic.h"

namespace nn = sporeling::nn;
using sporeling::Tensor;

// A Llama-style decoder: the model of save_decoder.py, with the same names.

struct Config {
  int64_t vocab_size = 32;
  int64_t hidden_size = 16;
  int64_t intermediate_size = 24;
  int64_t num_hidden_layers = 4;
  int64_t num_attention_heads = 4;
  int64_t num_key_value_heads = 2;
  double rms_norm_eps = 1e-5;
  double rope_theta = 100;

  int64_t head_size() const { return hidden_size / num_attention_heads; }
};

/// The keys and the values of the tokens that a block has seen, as (batch, heads, tokens,
/// features).
struct Cache {
  Tensor keys;
  Tensor values;
};

struct Attention : nn::CellOf<Attention> {
  explicit Attention(const Config& config);
  Tensor construct(const Tensor& x, const Tensor& cos, const Tensor& sin, Cache* cache) const;

  nn::Dense& q_proj;
  nn::Dense& k_proj;
  nn::Dense& v_proj;
  nn::Dense& o_proj;
  int64_t head_size;
  double scale;
};

struct FeedForward : nn::CellOf<FeedForward> {
  explicit FeedForward(const Config& config);
  Tensor construct(const Tensor& x) const { return down_proj(silu(gate_proj(x)) * up_proj(x)); }

  nn::Dense& gate_proj;
  nn::Dense& up_proj;
  nn::Dense& down_proj;
};

struct Block : nn::CellOf<Block> {
  explicit Block(const Config& config);
  Tensor construct(const Tensor& x, const Tensor& cos, const Tensor& sin, Cache* cache) const;

  nn::RMSNorm& input_layernorm;
  Attention& self_attn;
  nn::RMSNorm& post_attention_layernorm;
  FeedForward& mlp;
};

struct Decoder : nn::CellOf<Decoder> {
  explicit Decoder(const Config& given = {});
  /// The scores of the token after each of `tokens`, which are (batch, length). With `caches`, one
  /// per block, they follow the tokens of earlier calls.
  Tensor construct(const Tensor& tokens, std::span<Cache> caches = {}) const;
  /// The likeliest token each time, until `end` comes or there are `limit`.
  std::vector<int64_t> generate(std::vector<int64_t> prompt, size_t limit, int64_t end = -1) const;

  Config config;
  nn::Embedding& embed_tokens;
  nn::CellList<Block>& layers;
  nn::RMSNorm& norm;
};
