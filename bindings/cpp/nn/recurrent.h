#pragma once

#include "sporeling/nn/cell.h"
#include "sporeling/ops/recurrent.h"

// A call's `hx` is the first state, and none means zeros. The operators are spelled out, since a
// template could not take a state in braces.
namespace sporeling::nn {

struct RNNOptions {
  int64_t num_layers = 1;
  bool has_bias = true;
  bool batch_first = false;
  /// The share dropped between layers while training.
  double dropout = 0;
  bool bidirectional = false;
  DType dtype = DType::Float32;
  /// For RNN alone: "tanh" or "relu".
  std::string nonlinearity = "tanh";
};
using LSTMOptions = RNNOptions;

struct LSTMState {
  Tensor h;
  Tensor c;

  auto tensors() { return std::tie(h, c); }
};

/// Runs over (time, batch, input_size), or with `batch_first` (batch, time, input_size). A state is
/// (layers * directions, batch, hidden_size), and `seq_length` has each sample's number of steps.
/// It returns the last layer's output at every step, and the final state.
class RNNBase : public Cell {
 protected:
  RNNBase(detail::Recurrence kind, int64_t input_size, int64_t hidden_size,
          const RNNOptions& options);
  Tensors unroll(const Tensor& x, Tensors state, const Tensor& seq_length) const;

 private:
  int64_t directions() const { return options_.bidirectional ? 2 : 1; }

  detail::Recurrence kind_;
  int64_t hidden_size_;
  RNNOptions options_;
  /// Of each direction of each layer.
  std::vector<detail::RecurrentWeights> passes_;
};

class RNN : public CellOf<RNN, RNNBase> {
 public:
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});

  std::pair<Tensor, Tensor> construct(const Tensor& x, const Tensor& hx,
                                      const Tensor& seq_length) const;
  std::pair<Tensor, Tensor> operator()(const Tensor& x, const Tensor& hx = {},
                                       const Tensor& seq_length = {}) const {
    return call(*this, x, hx, seq_length);
  }

 protected:
  RNN(detail::Recurrence kind, int64_t input_size, int64_t hidden_size, const RNNOptions& options)
      : CellOf(kind, input_size, hidden_size, options) {}
};

struct GRU : RNN {
  GRU(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {})
      : RNN(detail::Recurrence::Gru, input_size, hidden_size, options) {}
};

struct LSTM : CellOf<LSTM, RNNBase> {
  LSTM(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {})
      : CellOf(detail::Recurrence::Lstm, input_size, hidden_size, options) {}

  std::pair<Tensor, LSTMState> construct(const Tensor& x, const LSTMState& hx,
                                         const Tensor& seq_length) const;
  std::pair<Tensor, LSTMState> operator()(const Tensor& x, const LSTMState& hx = {},
                                          const Tensor& seq_length = {}) const {
    return call(*this, x, hx, seq_length);
  }
};

struct RNNCellOptions {
  bool has_bias = true;
  /// For RNNCell alone: "tanh" or "relu".
  std::string nonlinearity = "tanh";
  DType dtype = DType::Float32;
};

/// One step: from (batch, input_size) and a state of (batch, hidden_size) to the next state.
class RNNCellBase : public Cell {
 public:
  Parameter& weight_ih;
  Parameter& weight_hh;
  Parameter& bias_ih;
  Parameter& bias_hh;

 protected:
  RNNCellBase(detail::Recurrence kind, int64_t input_size, int64_t hidden_size,
              const RNNCellOptions& options);
  Tensors step(const Tensor& x, Tensors state) const;

 private:
  detail::Recurrence kind_;
};

class RNNCell : public CellOf<RNNCell, RNNCellBase> {
 public:
  RNNCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options = {});
  Tensor construct(const Tensor& x, const Tensor& hx = {}) const { return step(x, {hx})[0]; }

 protected:
  RNNCell(detail::Recurrence kind, int64_t input_size, int64_t hidden_size,
          const RNNCellOptions& options)
      : CellOf(kind, input_size, hidden_size, options) {}
};

struct GRUCell : RNNCell {
  GRUCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options = {})
      : RNNCell(detail::Recurrence::Gru, input_size, hidden_size, options) {}
};

struct LSTMCell : CellOf<LSTMCell, RNNCellBase> {
  LSTMCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options = {})
      : CellOf(detail::Recurrence::Lstm, input_size, hidden_size, options) {}

  LSTMState construct(const Tensor& x, const LSTMState& hx) const;
  LSTMState operator()(const Tensor& x, const LSTMState& hx = {}) const {
    return call(*this, x, hx);
  }
};

}  // namespace sporeling::nn
