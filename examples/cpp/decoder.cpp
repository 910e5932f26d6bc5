#include "decoder.h"

#include <cmath>

#include "sporeling/sporeling.h"

using namespace sporeling;

namespace {

nn::Dense projection(int64_t inputs, int64_t outputs) {
  return {inputs, outputs, {.has_bias = false}};
}

nn::RMSNorm rms_norm_of(const Config& config) {
  return nn::RMSNorm(config.hidden_size, {.eps = config.rms_norm_eps});
}

/// Appends `later` to the tokens that are `kept`.
Tensor extended(Tensor& kept, const Tensor& later) {
  return kept = kept.defined() ? concat({kept, later}, 2) : later;
}

}  // namespace

Attention::Attention(const Config& config)
    : q_proj(add("q_proj", projection(config.hidden_size, config.hidden_size))),
      k_proj(add("k_proj",
                 projection(config.hidden_size, config.num_key_value_heads * config.head_size()))),
      v_proj(add("v_proj", projection(config.hidden_size, k_proj.weight.size(0)))),
      o_proj(add("o_proj", projection(config.hidden_size, config.hidden_size))),
      head_size(config.head_size()),
      scale(1 / std::sqrt(head_size)) {}

Tensor Attention::construct(const Tensor& x, const Tensor& cos, const Tensor& sin,
                            Cache* cache) const {
  const auto heads = [&](const nn::Dense& dense) {
    return transpose(reshape(dense(x), {x.size(0), x.size(1), -1, head_size}), 1, 2);
  };
  const Tensor query = rotary(heads(q_proj), cos, sin);
  Tensor key = rotary(heads(k_proj), cos, sin);
  Tensor value = heads(v_proj);
  if (cache != nullptr) {
    key = extended(cache->keys, key);
    value = extended(cache->values, value);
  }
  const Tensor attended = attend(
      query, key, value, {}, {.scale = scale, .causal = Causal::FromEnd, .shared_heads = true})[0];
  return o_proj(flatten(transpose(attended, 1, 2), 2));
}

FeedForward::FeedForward(const Config& config)
    : gate_proj(add("gate_proj", projection(config.hidden_size, config.intermediate_size))),
      up_proj(add("up_proj", projection(config.hidden_size, config.intermediate_size))),
      down_proj(add("down_proj", projection(config.intermediate_size, config.hidden_size))) {}

Block::Block(const Config& config)
    : input_layernorm(add("input_layernorm", rms_norm_of(config))),
      self_attn(add("self_attn", Attention(config))),
      post_attention_layernorm(add("post_attention_layernorm", rms_norm_of(config))),
      mlp(add("mlp", FeedForward(config))) {}

Tensor Block::construct(const Tensor& x, const Tensor& cos, const Tensor& sin, Cache* cache) const {
  const Tensor y = x + self_attn(input_layernorm(x), cos, sin, cache);
  return y + mlp(post_attention_layernorm(y));
}

Decoder::Decoder(const Config& given)
    : config(given),
      embed_tokens(add("embed_tokens",
                       nn::Embedding(config.vocab_size, config.hidden_size, {nn::Normal(0.3)}))),
      layers(add("layers", nn::CellList<Block>(config.num_hidden_layers, config))),
      norm(add("norm", rms_norm_of(config))) {}

Tensor Decoder::construct(const Tensor& tokens, std::span<Cache> caches) const {
  const int64_t start = !caches.empty() && caches[0].keys.defined() ? caches[0].keys.size(2) : 0;
  const int64_t features = config.head_size();
  const Tensor rates = pow(config.rope_theta, -arange(0, features, 2, DType::Float64) / features);
  const Tensor places = arange(start, start + tokens.size(1), 1, DType::Float64);
  const Tensor turns = tile(unsqueeze(places, 1) * rates, {2});

  Tensor x = embed_tokens(tokens);
  const Tensor cosines = cast(cos(turns), x.dtype());
  const Tensor sines = cast(sin(turns), x.dtype());
  for (size_t i = 0; i < layers.size(); ++i)
    x = layers[i](x, cosines, sines, caches.empty() ? nullptr : &caches[i]);
  return linear(norm(x), embed_tokens.embedding_table);
}

std::vector<int64_t> Decoder::generate(std::vector<int64_t> prompt, size_t limit,
                                       int64_t end) const {
  std::vector<Cache> caches(layers.size());
  std::vector<int64_t> answer;
  while (answer.size() < limit) {
    const Tensor scores = (*this)(tensor(prompt, {1, -1}), std::span(caches));
    prompt = {item<int64_t>(argmax(scores[{0, -1}], 0))};
    if (prompt[0] == end) break;
    answer.push_back(prompt[0]);
  }
  return answer;
}
