#include "sporeling/ops/quantized.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

constexpr std::string_view kOp = op::QuantizedMatMul::kName;
constexpr int64_t kGroup = op::QuantizedMatMul::kGroup;

int64_t groups_of(int64_t columns) { return (columns + kGroup - 1) / kGroup; }

int64_t row_bytes(int64_t columns, int64_t bits) {
  if (bits != 8 && bits != 4) fail<ValueError>(kOp, "'bits' must be 8 or 4, but got ", bits);
  return ((columns * bits) + 31) / 32 * 4;
}

void check_stored(const Tensor& codes, const Tensor& grids, int64_t bits, int64_t columns) {
  if (codes.dtype() != DType::UInt8 || grids.dtype() != DType::BFloat16) {
    fail<TypeError>(kOp, "the codes must be UInt8 and the grids BFloat16, but got ", codes.dtype(),
                    " and ", grids.dtype());
  }
  if (columns < 1) fail<ValueError>(kOp, "'columns' must be positive, but got ", columns);
  const int64_t rows = codes.rank() > 0 ? codes.size(0) : 0;
  detail::require_shape(kOp, "codes", codes, {rows, row_bytes(columns, bits)});
  detail::require_shape(kOp, "grids", grids, {rows, groups_of(columns), 2});
}

/// A matrix cut or filled up to `columns`.
Tensor with_columns(const Tensor& x, int64_t columns, const Operand& fill = 0) {
  return columns == x.size(1) ? x : pad(x, {0, 0}, {0, columns - x.size(1)}, fill);
}

/// The nearest value of bfloat16 that is not above `x`, as float32.
Tensor rounded_down(const Tensor& x) {
  const Tensor nearest = cast(cast(x, DType::BFloat16), DType::Float32);
  const Tensor bits = bitcast(nearest, DType::Int32);
  const Tensor next = cast(where(bits < 0, bits + (1 << 16), bits - (1 << 16)), DType::Int32);
  return where(cast(nearest, x.dtype()) > x, bitcast(next, DType::Float32), nearest);
}

}  // namespace

TensorSpecs op::QuantizedMatMul::infer(TensorSpan inputs) {
  Shape shape = inputs[0].shape();
  shape.back() = inputs[1].size(0);
  return {{std::move(shape), inputs[0].dtype()}};
}

Tensors op::QuantizedMatMul::backward(Backward& b) const {
  const Tensor& g = b.grad();
  const auto of_x = [&] {
    const Tensor weight = dequantize(b.input(1), b.input(2), bits, b.info(0).shape.back());
    return matmul(cast(g, DType::Float32), weight);
  };
  return {b.needs(0) ? of_x() : Tensor(), Tensor(), Tensor(), g};
}

Tensors quantize(const Tensor& weight, int64_t bits) {
  // Leaves room for the range of a group, and for rounding its ends outwards.
  constexpr double kLargest = 1e38;
  detail::require_floating(kOp, "weight", weight);
  if (weight.rank() != 2 || weight.numel() == 0) {
    fail<ValueError>(kOp, "'weight' must be a matrix with elements, but got shape ",
                     weight.shape());
  }
  const NoGrad unrecorded;
  const Autocast exact(std::nullopt);
  const int64_t rows = weight.size(0);
  const int64_t columns = weight.size(1);
  const int64_t bytes = row_bytes(columns, bits);
  const Tensor wide = cast(weight, DType::Float32);
  // A short group repeats its last weight, which leaves its range as it is.
  const Tensor groups = detail::cheap_reshape(
      concat(std::array{wide, broadcast_to(narrow(wide, 1, columns - 1, 1),
                                           {rows, (groups_of(columns) * kGroup) - columns})},
             1),
      {rows, -1, kGroup});
  const Tensor least = amin(groups, {2}, true);
  const Tensor most = amax(groups, {2}, true);
  if (const auto largest = item(amax(maximum(most, -least))).as<double>(); !(largest < kLargest)) {
    fail<ValueError>(kOp, "the weights must be finite and below ", kLargest, ", but got ", largest);
  }
  const Tensor lowest = rounded_down(least);
  const Tensor range = cast(most, DType::Float64) - cast(lowest, DType::Float64);
  const Tensor step = abs(rounded_down(range / -((1 << bits) - 1)));
  const Tensor levels = round((groups - lowest) / where(step == 0, 1, step));
  Tensor codes =
      with_columns(detail::cheap_flatten(cast(levels, DType::UInt8), 1), bytes * 8 / bits);
  if (bits == 4) {
    const Tensor pairs = detail::cheap_reshape(codes, {rows, bytes, 2});
    codes = select(pairs, 2, 0) + (select(pairs, 2, 1) * 16);
  }
  return {codes, cast(concat(std::array{step, lowest}, 2), DType::BFloat16)};
}

Tensor dequantize(const Tensor& codes, const Tensor& grids, int64_t bits, int64_t columns) {
  check_stored(codes, grids, bits, columns);
  const NoGrad unrecorded;
  const Autocast exact(std::nullopt);
  Tensor levels = cast(codes, DType::Float32);
  if (bits == 4) {
    const Tensor high = floor(levels / 16);
    levels = detail::cheap_flatten(stack(std::array{levels - (high * 16), high}, 2), 1);
  }
  levels = detail::cheap_reshape(with_columns(levels, grids.size(1) * kGroup),
                                 {codes.size(0), grids.size(1), kGroup});
  const Tensor wide = cast(grids, DType::Float32);
  const Tensor weights = (std::move(levels) * narrow(wide, 2, 0, 1)) + narrow(wide, 2, 1, 1);
  return with_columns(detail::cheap_flatten(weights, 1), columns);
}

Tensor quantized_linear(const Tensor& x, const Tensor& codes, const Tensor& grids, int64_t bits,
                        int64_t columns, const Tensor& bias) {
  check_stored(codes, grids, bits, columns);
  detail::require_floating(kOp, "x", x);
  if (x.rank() == 0 || x.size(-1) != columns) {
    fail<ValueError>(kOp, "the last axis of 'x' must have size ", columns, ", but got shape ",
                     x.shape());
  }
  Tensors inputs = {detail::autocast(op::MatMul::kName, x), codes, grids};
  const DType dtype = inputs[0].dtype();
  if (bias.defined()) {
    detail::require_shape(kOp, "bias", bias, {codes.size(0)});
    inputs.push_back(cast(bias, widened(dtype)));
  }
  if (dtype != DType::Float64 && detail::has_kernel<op::QuantizedMatMul>(x.device())) {
    return detail::apply(op::QuantizedMatMul{bits}, inputs)[0];
  }
  const Autocast exact(std::nullopt);
  const Tensor weight = cast(dequantize(codes, grids, bits, columns), widened(dtype));
  return cast(linear(cast(inputs[0], weight.dtype()), weight, bias.defined() ? inputs[3] : bias),
              dtype);
}

}  // namespace sporeling
