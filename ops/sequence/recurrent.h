#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (from_x, from_h, c), floats of one dtype, as for `lstm_step`.
struct LstmStep {
  static constexpr std::string_view kName = "LstmStep";
  static constexpr Reads kReads = always(inputs_from(0));
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors compose(TensorSpan inputs);
  static Tensors backward(Backward& b);
};

/// (from_x, from_h, c, gradient) -> the gradients of the gates' sum and of c. First order only.
struct LstmStepGrad {
  static constexpr std::string_view kName = "LstmStepGrad";
  static constexpr bool kConstantResult = true;
  static TensorSpecs infer(TensorSpan inputs) {
    return {{inputs[0].shape(), inputs[0].dtype()}, {inputs[2].shape(), inputs[2].dtype()}};
  }
};

}  // namespace op

/// The next h and c of an LSTM, stacked as (2, batch, size). `from_x` and `from_h` are the two
/// terms of the gates, (batch, 4 * size), in the order input, forget, new, output.
Tensor lstm_step(const Tensor& from_x, const Tensor& from_h, const Tensor& c);

// Whole networks, for the layers of Python and of C++, which check the shapes. A state is (h), or
// (h, c) for an LSTM.
namespace detail {

enum class Recurrence : uint8_t { Tanh, Relu, Gru, Lstm };

/// Of one direction of one layer, with the gates along axis 0. The last three may be undefined.
struct RecurrentWeights {
  Tensor of_x;
  Tensor of_h;
  Tensor bias_of_x;
  Tensor bias_of_h;
  /// Projects each `h` of a sequence.
  Tensor projection;
};

/// The state after `x`, which is (batch, size).
Tensors recurrent_step(Recurrence kind, const Tensor& x, TensorSpan state,
                       const RecurrentWeights& weights);

/// Runs layers in turn over `x`, which is (time, batch, size), with dropout between them. `weights`
/// and axis 0 of the state have an entry per layer and direction, forward first. Returns the last
/// layer's outputs, which are 0 past a sample's length, and then the last state.
Tensors unroll(Recurrence kind, Tensor x, TensorSpan state,
               const std::vector<RecurrentWeights>& weights, int64_t directions, double drop,
               const Tensor& lengths = {});

}  // namespace detail
}  // namespace sporeling
