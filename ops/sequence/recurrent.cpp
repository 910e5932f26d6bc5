#include "sporeling/ops/recurrent.h"

#include "sporeling/ops/activation.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/random.h"

namespace sporeling {

Tensors op::LstmStep::compose(TensorSpan inputs) {
  const Tensor& c = inputs[2];
  const Tensors gates = split(inputs[0] + inputs[1], Dims(4, c.size(1)), 1);
  const Tensor next = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
  return {stack(std::array{sigmoid(gates[3]) * tanh(next), next})};
}

TensorSpecs op::LstmStep::infer(TensorSpan inputs) {
  const Tensor& c = inputs[2];
  return {{{2, c.size(0), c.size(1)}, c.dtype()}};
}

Tensors op::LstmStep::backward(Backward& b) {
  if (Backward::is_recorded()) return detail::composed_gradients(LstmStep{}, b);
  Tensors inputs = b.inputs();
  inputs.push_back(b.grad());
  const Tensors gradients = detail::apply(LstmStepGrad{}, inputs);
  return {gradients[0], gradients[0], gradients[1]};
}

Tensor lstm_step(const Tensor& from_x, const Tensor& from_h, const Tensor& c) {
  constexpr std::string_view kOp = "LSTM";
  if (c.rank() != 2) fail<ValueError>(kOp, "'c' must be a matrix, but got shape ", c.shape());
  for (const Tensor* gates : {&from_x, &from_h}) {
    detail::require_floating(kOp, "gates", *gates);
    detail::require_shape(kOp, "gates", *gates, {c.size(0), 4 * c.size(1)});
  }
  const std::array inputs = {from_x, from_h, c};
  const bool fused = from_x.dtype() == c.dtype() && from_h.dtype() == c.dtype();
  return (fused ? detail::apply(op::LstmStep{}, TensorSpan(inputs))
                : op::LstmStep::compose(inputs))[0];
}

namespace detail {
namespace {

/// From the input's and the state's terms of the gates.
Tensors next_state(Recurrence kind, const Tensor& from_x, const Tensor& from_h, TensorSpan state) {
  if (state.size() != (kind == Recurrence::Lstm ? 2 : 1)) {
    fail<ValueError>("RNN", "the state must be (h, c) for an LSTM, and otherwise (h)");
  }
  if (kind == Recurrence::Lstm) return unbind(lstm_step(from_x, from_h, state[1]));
  if (kind == Recurrence::Tanh) return {tanh(from_x + from_h)};
  if (kind == Recurrence::Relu) return {relu(from_x + from_h)};
  const int64_t size = state[0].size(1);
  const Tensors of_x = split(from_x, {2 * size, size}, -1);
  const Tensors of_h = split(from_h, {2 * size, size}, -1);
  const Tensors gates = split(sigmoid(of_x[0] + of_h[0]), {size, size}, -1);
  const Tensor fresh = tanh(of_x[1] + gates[0] * of_h[1]);
  return {fresh + gates[1] * (state[0] - fresh)};
}

/// Advances `state` through the sequence, and returns `h` at every step.
Tensor run_pass(Recurrence kind, const Tensor& x, Tensors& state, RecurrentWeights weights,
                const Tensor& running, bool reverse) {
  if (kind != Recurrence::Gru && weights.bias_of_h.defined()) {
    // Only a GRU gates its hidden bias. The others add it once, to all the steps.
    const Tensor bias = std::exchange(weights.bias_of_h, {});
    weights.bias_of_x = weights.bias_of_x.defined() ? weights.bias_of_x + bias : bias;
  }
  Tensors steps = unbind(linear(x, weights.of_x, weights.bias_of_x));
  for (int64_t i = 0; i < std::ssize(steps); ++i) {
    host_hooks.check_interrupt();
    const int64_t t = reverse ? std::ssize(steps) - 1 - i : i;
    Tensors next =
        next_state(kind, steps[t], linear(state[0], weights.of_h, weights.bias_of_h), state);
    if (weights.projection.defined()) next[0] = linear(next[0], weights.projection);
    for (size_t part = 0; running.defined() && part < next.size(); ++part) {
      next[part] = where(select(running, 0, t), next[part], state[part]);
    }
    state = std::move(next);
    steps[t] = state[0];
  }
  return running.defined() ? where(running, stack(steps), 0) : stack(steps);
}

/// (x, of_x, of_h, h[, c][, bias_of_x, bias_of_h][, running]) -> `run_pass`, and the last state.
struct Pass {
  static constexpr std::string_view kName = "Recurrence";
  Recurrence kind;
  bool reverse;
  bool has_bias;

  Tensors compose(TensorSpan inputs) const {
    const size_t parts = kind == Recurrence::Lstm ? 2 : 1;
    Tensors state(inputs.begin() + 3, inputs.begin() + 3 + static_cast<ptrdiff_t>(parts));
    Tensors rest(inputs.begin() + 3 + static_cast<ptrdiff_t>(parts), inputs.end());
    if (!has_bias) rest = {{}, {}, rest.empty() ? Tensor() : rest[0]};
    rest.resize(3);
    const RecurrentWeights weights{inputs[1], inputs[2], rest[0], rest[1]};
    const Tensor y = run_pass(kind, inputs[0], state, weights, rest[2], reverse);
    state.insert(0, y);
    return state;
  }
  void visit(Visitor& v) const { v("kind", kind)("reverse", reverse)("has_bias", has_bias); }
};

/// `run_pass` as one call, if it is of the usual form, so that an export need not fix its length.
Tensor call_pass(Recurrence kind, const Tensor& x, Tensors& state, const RecurrentWeights& weights,
                 const Tensor& running, bool reverse) {
  const bool has_bias = weights.bias_of_x.defined();
  if (weights.projection.defined() || has_bias != weights.bias_of_h.defined() ||
      state.size() != (kind == Recurrence::Lstm ? 2 : 1)) {
    return run_pass(kind, x, state, weights, running, reverse);
  }
  Tensors inputs = {x, weights.of_x, weights.of_h};
  inputs.append(state.begin(), state.end());
  for (const Tensor& given : {weights.bias_of_x, weights.bias_of_h, running}) {
    if (given.defined()) inputs.push_back(given);
  }
  const Tensors results = apply(Pass{kind, reverse, has_bias}, inputs);
  state = Tensors(results.begin() + 1, results.end());
  return results[0];
}

}  // namespace

Tensors recurrent_step(Recurrence kind, const Tensor& x, TensorSpan state,
                       const RecurrentWeights& weights) {
  const Tensor from_x = linear(x, weights.of_x, weights.bias_of_x);
  return next_state(kind, from_x, linear(state[0], weights.of_h, weights.bias_of_h), state);
}

Tensors unroll(Recurrence kind, Tensor x, TensorSpan state,
               const std::vector<RecurrentWeights>& weights, int64_t directions, double drop,
               const Tensor& lengths) {
  if (directions < 1 || weights.size() % directions != 0) {
    fail<ValueError>("RNN", weights.size(), " passes cannot form layers of ", directions);
  }
  Tensor running;
  if (lengths.defined()) {
    const Tensor times = arange(0, x.size(0), 1, DType::Int64, x.device());
    running = cheap_reshape(times, {x.size(0), 1, 1}) < cheap_reshape(lengths, {x.size(1), 1});
  }
  std::vector<Tensors> parts;
  for (const Tensor& part : state) parts.push_back(unbind(part));
  for (size_t first = 0; first < weights.size(); first += directions) {
    if (first > 0 && drop != 0) x = dropout(x, drop)[0];
    Tensors outputs;
    for (size_t i = first; i < first + directions; ++i) {
      Tensors own;
      for (const Tensors& part : parts) own.push_back(part[i]);
      outputs.push_back(call_pass(kind, x, own, weights[i], running, i > first));
      for (size_t part = 0; part < parts.size(); ++part) parts[part][i] = own[part];
    }
    x = directions > 1 ? concat(outputs, -1) : outputs[0];
  }
  Tensors results = {x};
  for (const Tensors& part : parts) results.push_back(stack(part));
  return results;
}

}  // namespace detail
}  // namespace sporeling
