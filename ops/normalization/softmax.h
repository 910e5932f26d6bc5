#pragma once

#include <optional>

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  static constexpr Reads kReads = always(kOut);
  int64_t axis;
  bool log;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axis", axis)("log", log); }
};

/// (gradient, the output of Softmax). First order only.
struct SoftmaxGrad {
  static constexpr std::string_view kName = "SoftmaxGrad";
  static constexpr bool kConstantResult = true;
  int64_t axis;
  bool log;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[1].shape(), inputs[1].dtype()}}; }
  void visit(Visitor& v) const { v("axis", axis)("log", log); }
};

/// (logits, shares), which are matrices with some columns, to the results of `dense_cross_entropy`.
struct DenseCrossEntropy {
  static constexpr std::string_view kName = "DenseCrossEntropy";
  static constexpr bool kConstantResult = true;
  static TensorSpecs infer(TensorSpan inputs);
};

/// (logits, labels) -> each row's loss, and its statistics for the gradient. The logits are a
/// matrix with some columns, the labels are int64, and the results are at least float32.
struct LabelCrossEntropy {
  static constexpr std::string_view kName = "CrossEntropy";
  static constexpr Reads kReads = always(kIn0 | kIn1 | output_value(1));
  static constexpr size_t kAutocastInputs = 0;
  /// Whether a label of `ignore_index` costs nothing.
  bool ignores;
  int64_t ignore_index;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
};

/// (logits, labels, statistics, gradient) -> the logits' gradient. First order only.
struct LabelCrossEntropyGrad {
  static constexpr std::string_view kName = "CrossEntropyGrad";
  static constexpr bool kConstantResult = true;
  LabelCrossEntropy forward;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
};

}  // namespace op

Tensor softmax(const Tensor& x, int64_t axis = -1);
Tensor log_softmax(const Tensor& x, int64_t axis = -1);

/// The negated entry of `log_probabilities` for each label. Classes lie on axis 1, which `labels`
/// lacks. A label equal to `ignore_index` gives 0, and any other outside the classes an IndexError.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                std::optional<int64_t> ignore_index = std::nullopt);
/// `nll_loss` of the logits' `log_softmax`, which a matrix of them does not store.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     std::optional<int64_t> ignore_index = std::nullopt);

namespace detail {
/// Each row's cross-entropy with its `shares`, where 0 * -inf is 0, and softmax(logits) - shares.
/// As in MindSpore, the second is the first's gradient whatever the shares sum to. They get none.
Tensors dense_cross_entropy(const Tensor& logits, const Tensor& shares);
}  // namespace detail

}  // namespace sporeling
