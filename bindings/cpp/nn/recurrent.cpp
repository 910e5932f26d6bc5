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
      Pass& pass = passes_[i];
      const int64_t layer = i / directions();
      pass.reverse = i % directions() == 1;
      pass.*member = add(join_text(kind, "_l", layer, pass.reverse ? "_reverse" : ""),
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

Tensor LSTM::Pass::run(const Tensor& x, LSTMState& state) const {
  Tensors steps = unbind(linear(x, weight_ih, bias_ih));
  for (size_t i = 0; i < steps.size(); ++i) {
    Tensor& step = steps[reverse ? steps.size() - 1 - i : i];
    const Tensors next = unbind(lstm_step(step, linear(state.h, weight_hh, bias_hh), state.c));
    state = {next[0], next[1]};
    step = state.h;
  }
  return stack(steps);
}

std::pair<Tensor, LSTMState> LSTM::operator()(const Tensor& x, const LSTMState& hx) const {
  detail::require_rank("LSTM", x, {3});
  Tensor sequence = options_.batch_first ? transpose(x, 0, 1) : x;
  if (sequence.size(0) == 0) {
    fail<ValueError>("LSTM", "the sequence must have a step, but got shape ", x.shape());
  }
  const Shape state_shape = {std::ssize(passes_), sequence.size(1), hidden_size_};
  const auto per_pass = [&](const Tensor& given) {
    if (!given.defined()) return unbind(zeros(state_shape, x.dtype(), x.device()));
    detail::require_shape("LSTM", "hx", given, state_shape);
    return unbind(given);
  };
  Tensors h = per_pass(hx.h);
  Tensors c = per_pass(hx.c);

  for (int64_t layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0 && training() && options_.dropout > 0) {
      sequence = dropout(sequence, options_.dropout)[0];
    }
    Tensors outputs;
    for (int64_t i = layer * directions(); i < (layer + 1) * directions(); ++i) {
      LSTMState state = {h[i], c[i]};
      outputs.push_back(passes_[i].run(sequence, state));
      h[i] = state.h;
      c[i] = state.c;
    }
    sequence = outputs.size() == 1 ? outputs[0] : concat(outputs, -1);
  }
  return {options_.batch_first ? transpose(sequence, 0, 1) : sequence, {stack(h), stack(c)}};
}

}  // namespace sporeling::nn
