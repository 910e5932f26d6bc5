#include "sporeling/nn/layers.h"

#include "sporeling/nn/settings.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {
using detail::in_range;

Dense::Dense(int64_t in_channels, int64_t out_channels, const DenseOptions& options)
    : weight(add("weight", detail::weight_of({in_range("Dense", "out_channels", out_channels, 1),
                                              in_range("Dense", "in_channels", in_channels, 1)},
                                             options))),
      bias(add("bias", detail::bias_of(weight, out_channels, options))) {}

Tensor Dense::construct(const Tensor& x) const { return linear(x, weight, bias); }

Embedding::Embedding(int64_t vocab_size, int64_t embedding_size, const EmbeddingOptions& options)
    : embedding_table(
          add("embedding_table", options.embedding_table.parameter(
                                     {in_range("Embedding", "vocab_size", vocab_size, 1),
                                      in_range("Embedding", "embedding_size", embedding_size, 1)},
                                     options.dtype))) {
  if (!options.padding_idx) return;
  const int64_t row = in_range("Embedding", "padding_idx", *options.padding_idx, 0, vocab_size - 1);
  assign(select(embedding_table, 0, row), 0);
}

Tensor Embedding::construct(const Tensor& ids) const { return take(embedding_table, ids); }

Dropout::Dropout(const DropoutOptions& options)
    : drop_(options.p ? in_range("Dropout", "p", *options.p, 0, 1)
                      : 1 - in_range("Dropout", "keep_prob", options.keep_prob, 0, 1)) {
  if (drop_ < 1) return;
  fail<ValueError>("Dropout", "some elements must be kept, but got ",
                   options.p ? "'p' 1" : "'keep_prob' 0");
}

Tensor Dropout::construct(const Tensor& x) const {
  return probability() > 0 ? dropout(x, drop_)[0] : x;
}

Dropout2d::Dropout2d(double p) : drop_(in_range("Dropout2d", "p", p, 0, 1)) {}

Tensor Dropout2d::construct(const Tensor& x) const {
  detail::require_rank("Dropout2d", x, {4});
  if (!training() || drop_ == 0) return x;
  const Tensor kept = ones({x.size(0), x.size(1), 1, 1}, widened(x.dtype()), x.device());
  return cast(masked_scale(dropout(kept, drop_)[1], x, drop_ < 1 ? 1 / (1 - drop_) : 0), x.dtype());
}

}  // namespace sporeling::nn
