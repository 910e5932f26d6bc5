#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (x, codes, grids[, bias]) -> `x @ weightᵀ + bias`, where `x` is not float64.
///
/// `codes` is uint8, with a row for each row of the weight, filled up to a multiple of 4 bytes. A
/// byte holds one code of 8 bits, or two of 4 with the first in its low half. `grids` is bfloat16,
/// shaped (rows, groups, 2), with a step and a lowest value for each `kGroup` weights of a row.
/// A weight is `lowest + code * step`.
struct QuantizedMatMul {
  static constexpr std::string_view kName = "QuantizedMatMul";
  static constexpr Reads kReads = {kIn1 | kIn2, 0, 0};
  static constexpr size_t kAutocastInputs = 0;
  static constexpr int64_t kGroup = 32;
  int64_t bits;
  static TensorSpecs infer(TensorSpan inputs);
  Tensors backward(Backward& b) const;
};

}  // namespace op

/// The codes and the grids of a finite matrix. Each weight is within half a step of its value.
Tensors quantize(const Tensor& weight, int64_t bits);
/// The float32 matrix, of `columns` columns, that they stand for.
Tensor dequantize(const Tensor& codes, const Tensor& grids, int64_t bits, int64_t columns);
/// `linear` by that matrix, which gets no gradient.
Tensor quantized_linear(const Tensor& x, const Tensor& codes, const Tensor& grids, int64_t bits,
                        int64_t columns, const Tensor& bias = {});

}  // namespace sporeling
