#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (from_x, from_h, c), floats of one dtype, as for `lstm_step`.
struct LstmStep {
  static constexpr std::string_view kName = "LstmStep";
  static constexpr Reads kReads = always(inputs_from(0));
  static TensorSpecs infer(TensorSpan inputs);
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

}  // namespace sporeling
