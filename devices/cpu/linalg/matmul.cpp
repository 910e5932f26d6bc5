#include "sporeling/devices/cpu/linalg/matmul.h"

#include "sporeling/devices/cpu/elementwise/chain.h"
#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/linalg/narrow.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/ops/basics.h"

namespace sporeling::cpu {
namespace {

/// Integers wrap, so the low bits of a wider signed product are those of any narrower one.
DType working_dtype(DType dtype) {
  if (is_floating(dtype)) return widened(dtype);
  return item_size(dtype) == 8 ? DType::Int64 : DType::Int32;
}

/// Converts each stored element once, however often it is broadcast.
Tensor converted(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Shape stored = x.shape();
  for (size_t i = 0; i < stored.size(); ++i) {
    if (x.strides()[i] == 0) stored[i] = 1;
  }
  const Tensor copy =
      arranged(x.alias(stored, x.strides(), x.offset()), memory_order(x.strides()), dtype);
  return copy.alias(x.shape(), broadcast_strides(stored, copy.strides(), x.shape()), 0);
}

/// With `fold`, the batch axes count as rows.
MatrixBatch matrices_of(const Tensor& x, bool transposed, bool fold) {
  const int64_t last = x.rank() - 1;
  if (fold) return {x.data(), {}, {x, 0, last}, {x, last, last + 1}};
  const int64_t row_axis = transposed ? last : last - 1;
  const int64_t column_axis = transposed ? last - 1 : last;
  return {
      x.data(), {x, 0, last - 1}, {x, row_axis, row_axis + 1}, {x, column_axis, column_axis + 1}};
}

/// Whether the whole batch of `b` is one matrix.
bool is_shared(const Tensor& b) {
  for (int64_t i = 0; i < b.rank() - 2; ++i) {
    if (b.shape()[i] > 1 && b.strides()[i] != 0) return false;
  }
  return true;
}

Product product_of(const op::MatMul& op, const Tensor& a, const Tensor& b, const Tensor& c) {
  const bool fold = !op.transpose_a && is_shared(b);
  Product product{.dtype = c.dtype(),
                  .a = matrices_of(a, op.transpose_a, fold),
                  .b = matrices_of(b, op.transpose_b, false),
                  .c = matrices_of(c, false, fold)};
  if (fold) product.b.batch = {};
  return product;
}

void multiply(const op::MatMul& op, const Tensor& a, const Tensor& b, Tensor bias, const Tensor& c,
              const ChainJob* tail) {
  Product product = product_of(op, a, b, c);
  product.tail = tail;
  Tensor packed;
  if (product.c.columns.size() == 1 && product.c.rows.size() > 1 && product.a.rows.is_even()) {
    // One column would fill one lane of each vector. Its transpose is the same memory.
    std::swap(product.a, product.b);
    for (MatrixBatch* x : {&product.a, &product.b, &product.c}) std::swap(x->rows, x->columns);
    if (bias.defined()) bias = bias.alias({product.c.columns.size()}, {0}, bias.offset());
  } else if (product.b.batch.size() == 1 && gains_from_packed_b(product)) {
    packed = use_packed_b(product, b, {kGemmPacker, op.transpose_b ? 1 : 0},
                          [&] { return pack_matrices(product.b, product.dtype); });
  }
  if (bias.defined()) {
    bias = contiguous(bias);
    product.bias = bias.data();
  }
  gemm(product);
}

/// For a weight that meets so few rows that reading or widening it takes the most time.
bool try_thin(const op::MatMul& op, const Tensor& a, const Tensor& b, const Tensor& bias,
              const Tensor& c) {
  const DType dtype = c.dtype();
  if (b.numel() < 1 << 16 || widened(dtype) != DType::Float32 || op.transpose_a) return false;
  const Product p = product_of(op, a, b, c);
  if (p.c.batch.size() > 1 || p.c.rows.size() > (is_half(dtype) ? 64 : 1) ||
      !p.b.rows.is_adjacent() || p.b.rows.size() < 64 || p.b.columns.size() < 32) {
    return false;
  }
  const auto& formats = loops<NarrowLoops>();
  const NarrowFormat& half = dtype == DType::Float16 ? formats.float16 : formats.bfloat16;
  const NarrowRows weights = {b.data(), p.b.columns.stride() * item_size(dtype), p.b.columns.size(),
                              p.b.rows.size()};
  multiply_by_narrow(a, weights, is_half(dtype) ? half : formats.float32, bias, c);
  return true;
}

bool try_natively(const op::MatMul& op, Tensor a, Tensor b, Tensor bias, const Tensor& c) {
  // oneDNN takes milliseconds to compile for a new shape, which a smaller product is slow to repay.
  constexpr int64_t kLeastWork = 1 << 22;
  if (c.numel() < kLeastWork / a.size(op.transpose_a ? -2 : -1) || !multiplies_natively(c.dtype()))
    return false;
  const Product given = product_of(op, a, b, c);
  if (given.c.rows.size() < 3 || std::min(given.c.columns.size(), given.b.rows.size()) < 8)
    return false;
  if (!is_plain(given.a)) a = contiguous(a);
  if (!is_plain(given.b)) b = contiguous(b);
  Product product = product_of(op, a, b, c);
  if (bias.defined()) {
    bias = contiguous(bias);
    product.bias = bias.data();
  }
  return is_plain(product.a) && is_plain(product.b) && gemm_with_onednn(product, b);
}

/// Whether a sum over samples has so few columns that its transpose would fill vectors far better.
bool is_better_transposed(const op::MatMul& op, const Tensor& a, const Tensor& c) {
  return c.rank() == 2 && c.size(1) > 1 && c.size(1) <= 4 && c.size(0) >= 16 && op.transpose_a &&
         a.strides()[1] == 1 && a.size(0) >= 512;
}

Tensor by_transposes(const op::MatMul& op, const Tensor& a, const Tensor& b) {
  return permute(detail::compute(op::MatMul{!op.transpose_b, !op.transpose_a}, {b, a}), {1, 0});
}

/// Whether it only scales a vector, as the gradient of a dot product does. Tiles would hold a row.
bool is_scaling(const op::MatMul& op, const Tensor& a, const Tensor& c) {
  return a.size(op.transpose_a ? -2 : -1) == 1 && std::min(c.size(-2), c.size(-1)) == 1;
}

void matmul(const op::MatMul& op, KernelCall& call) {
  compute_into(call.allocate(), op, call.inputs, nullptr);
}

void matmul_into(const op::MatMulInto& op, KernelCall& call) {
  if (const Tensor& total = call.inputs[0];
      is_better_transposed(op.product, call.inputs[1], total)) {
    const Tensor term = by_transposes(op.product, call.inputs[1], call.inputs[2]);
    return op::kAdd.run_into(total, std::array{total, term});
  }
  Product product = product_of(op.product, call.inputs[1], call.inputs[2], call.inputs[0]);
  product.accumulate = true;
  gemm(product);
}

}  // namespace

void compute_into(const Tensor& c, const op::MatMul& op, TensorSpan inputs, const ChainJob* tail) {
  const Tensor& a = inputs[0];
  const Tensor& b = inputs[1];
  const Tensor bias = inputs.size() > 2 ? inputs[2] : Tensor();
  const DType dtype = working_dtype(c.dtype());
  if (a.numel() == 0) {
    copy_into(c, bias.defined() ? Operand(bias) : Operand(0));
  } else if (!bias.defined() && is_scaling(op, a, c)) {
    op::kMul.run_into(
        c, std::array{op.transpose_a ? transpose(a) : a, op.transpose_b ? transpose(b) : b});
  } else if (!bias.defined() && is_better_transposed(op, a, c)) {
    copy_into(c, by_transposes(op, a, b));
  } else if (!(is_half(c.dtype()) && try_natively(op, a, b, bias, c)) &&
             !try_thin(op, a, b, bias, c)) {
    if (dtype == c.dtype()) return multiply(op, a, b, bias, c, tail);
    const Tensor wide_c = Tensor::empty(c.shape(), dtype, c.device());
    multiply(op, converted(a, dtype), converted(b, dtype),
             bias.defined() ? converted(bias, dtype) : bias, wide_c, nullptr);
    copy_into(c, wide_c);
  }
  run_whole(tail);
}

const Kernels kKernels([] {
  add_kernel<op::MatMul, matmul>();
  add_kernel<op::MatMulInto, matmul_into>();
});

}  // namespace sporeling::cpu
