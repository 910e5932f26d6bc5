#include "sporeling/nn/recurrent.h"

#include "sporeling/nn/settings.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/view.h"

namespace sporeling::nn {
namespace {

using detail::in_range;
using detail::Recurrence;

std::string_view name_of(Recurrence kind) {
  return std::array{"RNN", "RNN", "GRU", "LSTM"}[static_cast<size_t>(kind)];
}

Recurrence plain_kind(const std::string& nonlinearity) {
  detail::one_of("RNN", "nonlinearity", nonlinearity, {"tanh", "relu"});
  return nonlinearity == "tanh" ? Recurrence::Tanh : Recurrence::Relu;
}

/// A weight, or without `columns` a bias, that has a row for each gate and unit.
template <class Options>
Parameter gates(Recurrence kind, int64_t hidden_size, const Options& options,
                std::optional<int64_t> columns = std::nullopt) {
  const std::string_view name = name_of(kind);
  if (name != "RNN") detail::one_of(name, "nonlinearity", options.nonlinearity, {"tanh"});
  if (!columns && !options.has_bias) return {};
  const int64_t count = std::array{1, 1, 3, 4}[static_cast<size_t>(kind)];
  Shape shape = {count * in_range(name, "hidden_size", hidden_size, 1, INT32_MAX)};
  if (columns) shape.push_back(in_range(name, "input_size", *columns, 1));
  return Uniform(1 / std::sqrt(hidden_size)).parameter(shape, options.dtype);
}

Tensors checked_state(Recurrence kind, Tensors state, const Shape& shape, const Tensor& x) {
  for (Tensor& part : state) {
    if (!part.defined()) part = zeros(shape, x.dtype(), x.device());
    detail::require_shape(name_of(kind), "hx", part, shape);
  }
  return state;
}

}  // namespace

RNNBase::RNNBase(Recurrence kind, int64_t input_size, int64_t hidden_size,
                 const RNNOptions& options)
    : kind_(kind), hidden_size_(hidden_size), options_(options) {
  in_range(name_of(kind), "dropout", options.dropout, 0, 1);
  passes_.resize(in_range(name_of(kind), "num_layers", options.num_layers, 1) * directions());

  // Python lists the parameters kind by kind.
  using Pass = detail::RecurrentWeights;
  const auto add_each = [&](std::string_view role, Tensor Pass::* member,
                            std::optional<int64_t> first, std::optional<int64_t> later) {
    for (int64_t i = 0; i < std::ssize(passes_); ++i) {
      const int64_t layer = i / directions();
      passes_[i].*member =
          add(join_text(role, "_l", layer, i % directions() == 1 ? "_reverse" : ""),
              gates(kind, hidden_size, options, layer == 0 ? first : later));
    }
  };
  add_each("weight_ih", &Pass::of_x, input_size, directions() * hidden_size);
  add_each("weight_hh", &Pass::of_h, hidden_size, hidden_size);
  add_each("bias_ih", &Pass::bias_of_x, std::nullopt, std::nullopt);
  add_each("bias_hh", &Pass::bias_of_h, std::nullopt, std::nullopt);
}

Tensors RNNBase::unroll(const Tensor& x, Tensors state, const Tensor& seq_length) const {
  const std::string_view name = name_of(kind_);
  detail::require_rank(name, x, {3});
  const Tensor sequence = options_.batch_first ? transpose(x, 0, 1) : x;
  if (sequence.size(0) == 0) {
    fail<ValueError>(name, "the sequence must have a step, but got shape ", x.shape());
  }
  if (seq_length.defined()) {
    detail::require_shape(name, "seq_length", seq_length, {sequence.size(1)});
    if (!is_integer(seq_length.dtype())) {
      fail<TypeError>(name, "'seq_length' must hold integers, but got ", seq_length.dtype());
    }
  }
  state = checked_state(kind_, state, {std::ssize(passes_), sequence.size(1), hidden_size_}, x);
  Tensors found = detail::unroll(kind_, sequence, state, passes_, directions(),
                                 training() ? options_.dropout : 0, seq_length);
  if (options_.batch_first) found[0] = transpose(found[0], 0, 1);
  return found;
}

RNN::RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : RNN(plain_kind(options.nonlinearity), input_size, hidden_size, options) {}

std::pair<Tensor, Tensor> RNN::construct(const Tensor& x, const Tensor& hx,
                                         const Tensor& seq_length) const {
  const Tensors found = unroll(x, {hx}, seq_length);
  return {found[0], found[1]};
}

std::pair<Tensor, LSTMState> LSTM::construct(const Tensor& x, const LSTMState& hx,
                                             const Tensor& seq_length) const {
  const Tensors found = unroll(x, {hx.h, hx.c}, seq_length);
  return {found[0], {found[1], found[2]}};
}

RNNCellBase::RNNCellBase(Recurrence kind, int64_t input_size, int64_t hidden_size,
                         const RNNCellOptions& options)
    : weight_ih(add("weight_ih", gates(kind, hidden_size, options, input_size))),
      weight_hh(add("weight_hh", gates(kind, hidden_size, options, hidden_size))),
      bias_ih(add("bias_ih", gates(kind, hidden_size, options))),
      bias_hh(add("bias_hh", gates(kind, hidden_size, options))),
      kind_(kind) {}

Tensors RNNCellBase::step(const Tensor& x, Tensors state) const {
  detail::require_rank(name_of(kind_), x, {2});
  state = checked_state(kind_, state, {x.size(0), weight_hh.size(1)}, x);
  return detail::recurrent_step(kind_, x, state, {weight_ih, weight_hh, bias_ih, bias_hh, {}});
}

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options)
    : RNNCell(plain_kind(options.nonlinearity), input_size, hidden_size, options) {}

LSTMState LSTMCell::construct(const Tensor& x, const LSTMState& hx) const {
  const Tensors next = step(x, {hx.h, hx.c});
  return {next[0], next[1]};
}

}  // namespace sporeling::nn
