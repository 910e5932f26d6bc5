#pragma once

#include "sporeling/nn/cell.h"

namespace sporeling::nn {

struct LSTMOptions {
  int64_t num_layers = 1;
  bool has_bias = true;
  bool batch_first = false;
  /// The share dropped between layers while training.
  double dropout = 0;
  bool bidirectional = false;
  DType dtype = DType::Float32;
};

/// Each is (layers * directions, batch, hidden_size).
struct LSTMState {
  Tensor h;
  Tensor c;
};

/// Runs over (time, batch, input_size), or with `batch_first` (batch, time, input_size).
class LSTM : public Cell {
 public:
  LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options = {});

  /// The last layer's output at every step, and the final state. No `hx` means zeros.
  std::pair<Tensor, LSTMState> operator()(const Tensor& x, const LSTMState& hx = {}) const;

 private:
  /// The weights of one direction of one layer.
  struct Pass {
    Parameter weight_ih;
    Parameter weight_hh;
    Parameter bias_ih;
    Parameter bias_hh;
  };

  int64_t directions() const { return options_.bidirectional ? 2 : 1; }

  int64_t hidden_size_;
  LSTMOptions options_;
  std::vector<Pass> passes_;
};

}  // namespace sporeling::nn
