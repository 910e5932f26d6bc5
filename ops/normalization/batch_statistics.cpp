#include "sporeling/ops/batch_statistics.h"

namespace sporeling::op {

TensorSpecs BatchStatistics::infer(TensorSpan inputs) {
  const TensorSpec statistic = {inputs[1].shape(), inputs[1].dtype()};
  TensorSpec operand = {Shape(inputs[0].rank() - 1, 1), statistic.dtype};
  operand.shape[0] = inputs[0].size(1);
  return {statistic, statistic, operand, operand, operand};
}

constinit Elementwise kNormalize("Normalize", 4, TypeRule::FloatOnly);

}  // namespace sporeling::op
