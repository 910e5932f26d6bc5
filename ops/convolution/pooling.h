#pragma once

#include "sporeling/ops/op.h"
#include "sporeling/ops/window.h"

namespace sporeling {
namespace op {

/// What the pooling ops share. They take floats with one to three spatial axes, and every window
/// holds at least one element of the input.
struct Pooling {
  Window window;
  /// Only `window.input` and `window.output` count: output `o` covers the inputs from
  /// floor(o * input / output) up to ceil((o + 1) * input / output).
  bool adaptive;

  TensorSpec pooled(std::string_view op, const Tensor& x) const;
  TensorSpec unpooled(const Tensor& gradient) const;
  void visit(Visitor& v) const { window.visit(v)("adaptive", adaptive); }
};

/// (x) -> the maxima and, if asked, their int32 row-major positions within one channel. Padding
/// never wins, the first of equals does, and NaN beats every number.
struct MaxPool : Pooling {
  static constexpr std::string_view kName = "MaxPool";
  static constexpr Reads kReads = always(output_value(1));
  bool with_indices;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const {
    window.visit(v)("adaptive", adaptive)("with_indices", with_indices);
  }
};

/// (gradient, the positions from MaxPool).
struct MaxPoolGrad : Pooling {
  static constexpr std::string_view kName = "MaxPoolGrad";
  static constexpr Reads kReads = always(kIn1);
  TensorSpecs infer(TensorSpan inputs) const { return {unpooled(inputs[0])}; }
  static Tensors backward(Backward& b);
};

struct AvgPool : Pooling {
  static constexpr std::string_view kName = "AvgPool";
  /// Whether the divisor counts padding. It never counts cells past `window.after`.
  bool count_padding;
  TensorSpecs infer(TensorSpan inputs) const { return {pooled(kName, inputs[0])}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const {
    window.visit(v)("adaptive", adaptive)("count_padding", count_padding);
  }
};

/// (gradient).
struct AvgPoolGrad : Pooling {
  static constexpr std::string_view kName = "AvgPoolGrad";
  bool count_padding;
  TensorSpecs infer(TensorSpan inputs) const { return {unpooled(inputs[0])}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const {
    window.visit(v)("adaptive", adaptive)("count_padding", count_padding);
  }
};

}  // namespace op

Tensor max_pool(const Tensor& x, const Dims& size, const Sliding& sliding, bool ceil_mode = false);
/// The maxima and their int32 row-major positions within one channel.
Tensors max_pool_with_indices(const Tensor& x, const Dims& size, const Sliding& sliding,
                              bool ceil_mode = false);
Tensor avg_pool(const Tensor& x, const Dims& size, const Sliding& sliding, bool ceil_mode = false,
                bool count_padding = false);
/// The maxima and their positions.
Tensors adaptive_max_pool(const Tensor& x, const Dims& output_size);
Tensor adaptive_avg_pool(const Tensor& x, const Dims& output_size);

}  // namespace sporeling
