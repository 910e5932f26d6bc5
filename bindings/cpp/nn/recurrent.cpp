#include "sporeling/nn/recurrent.h"

#include <cmath>

#include "sporeling/nn/initializer.h"
#include "sporeling/nn/settings.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options)
    : hidden_size_(detail::in_range("LSTM", "hidden_size", hidden_size, 1)), options_(options) {
  detail::in_range("LSTM", "input_size", input_size, 1);
  detail::in_range("LSTM", "dropout", options.dropout, 0, 1);
  passes_.resize(detail::in_range("LSTM", "num_layers", options.num_layers, 1) * directions());

  // Python lists the parameters kind by kind.
  const Initializer init = Uniform(1 / std::sqrt(hidden_size));
  const auto add_each = [&](std::string_view kind, Parameter Pass::* member, const Shape& first,
                            const Shape& later) {
    for (int64_t i = 0; i < std::ssize(passes_); ++i) {
      const int64_t layer = i / directions();
      passes_[i].*member =
          add(join_text(kind, "_l", layer, i % directions() == 1 ? "_reverse" : ""),
              init.parameter(layer == 0 ? first : later, options.dtype));
    }
  };
  const int64_t gates = 4 * hidden_size;
  add_each("weight_ih", &Pass::weight_ih, {gates, input_size}, {gates, directions() * hidden_size});
  add_each("weight_hh", &Pass::weight_hh, {gates, hidden_size}, {gates, hidden_size});
  if (!options.has_bias) return;
  add_each("bias_ih", &Pass::bias_ih, {gates}, {gates});
  add_each("bias_hh", &Pass::bias_hh, {gates}, {gates});
}

std::pair<Tensor, LSTMState> LSTM::operator()(const Tensor& x, const LSTMState& hx) const {
  detail::require_rank("LSTM", x, {3});
  const Tensor sequence = options_.batch_first ? transpose(x, 0, 1) : x;
  if (sequence.size(0) == 0) {
    fail<ValueError>("LSTM", "the sequence must have a step, but got shape ", x.shape());
  }
  const Shape state_shape = {std::ssize(passes_), sequence.size(1), hidden_size_};
  Tensors state = {hx.h, hx.c};
  for (Tensor& part : state) {
    if (!part.defined()) part = zeros(state_shape, x.dtype(), x.device());
    detail::require_shape("LSTM", "hx", part, state_shape);
  }
  std::vector<detail::RecurrentWeights> weights;
  for (const auto& [of_x, of_h, bias_of_x, bias_of_h] : passes_) {
    weights.push_back({of_x, of_h, bias_of_x, bias_of_h});
  }
  const Tensors found = detail::unroll(detail::Recurrence::Lstm, sequence, state, weights,
                                       directions(), training() ? options_.dropout : 0);
  return {options_.batch_first ? transpose(found[0], 0, 1) : found[0], {found[1], found[2]}};
}

}  // namespace sporeling::nn
