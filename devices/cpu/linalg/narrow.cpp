#include "sporeling/devices/cpu/linalg/narrow.h"

#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/quantized.h"

namespace sporeling::cpu {
namespace {

static_assert(NarrowRows::kGroup == op::QuantizedMatMul::kGroup);

/// Float32 and row-major.
struct Operands {
  const float* bias_from(int64_t column) const { return bias != nullptr ? bias + column : nullptr; }
  NarrowRows weights_from(int64_t first, int64_t limit) const {
    const int64_t groups = divide_up(weights.length, NarrowRows::kGroup);
    return {weights.data + (first * weights.stride), weights.stride,
            std::min(limit, weights.count - first), weights.length,
            weights.grids != nullptr ? weights.grids + (first * groups) : nullptr};
  }

  int64_t rows;
  float* x;
  NarrowRows weights;
  const float* bias;
  float* y;
};

/// Each row of `x` in turn meets some weights, while those are in the first-level cache.
void multiply_by_dots(const Operands& p, const NarrowFormat& format) {
  const int64_t length = p.weights.length;
  const int64_t size = NarrowFormat::spread_size(length);
  const int64_t width = round_up(divide_up(8192, length), 16);
  const int64_t chunks = divide_up(p.weights.count, width);
  const Scratch<float> spread(p.rows * size);
  for (int64_t i = 0; i < p.rows; ++i) format.spread(p.x + (i * length), length, &spread[i * size]);
  parallel_for(chunks, grain_for(p.rows * width * length / 2), [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * width; first < end * width; first += width) {
      for (int64_t i = 0; i < p.rows; ++i) {
        format.multiply(p.weights_from(first, width), &spread[i * size], p.bias_from(first),
                        p.y + (i * p.weights.count) + first);
      }
    }
  });
}

void multiply_by_slabs(const Operands& p, const NarrowFormat& format) {
  constexpr int64_t kSlabElements = 1 << 15;
  const int64_t length = p.weights.length;
  const int64_t width = round_up(divide_up(kSlabElements, length), p.rows > 12 ? 64 : 16);
  const int64_t slabs = divide_up(p.weights.count, width);
  const auto bytes = [](float* data) { return reinterpret_cast<std::byte*>(data); };
  // Too few slabs to go round leave the threads to each product.
  const int64_t grain = slabs >= 4 * available_threads() || p.rows < 256 ? 1 : slabs;
  parallel_for(slabs, grain, [&](int64_t begin, int64_t end) {
    const Scratch<float> slab(std::min(width, p.weights.count) * length);
    for (int64_t first = begin * width; first < end * width; first += width) {
      const NarrowRows some = p.weights_from(first, width);
      format.widen(some, slab.data());
      gemm({DType::Float32,
            {bytes(p.x), {}, {p.rows, length}, {length, 1}},
            {bytes(slab.data()), {}, {length, 1}, {some.count, length}},
            {bytes(p.y + first), {}, {p.rows, p.weights.count}, {some.count, 1}},
            reinterpret_cast<const std::byte*>(p.bias_from(first))});
    }
  });
}

void quantized_matmul(const op::QuantizedMatMul& op, KernelCall& call) {
  // Its loops read whole words, so a view that starts inside one is copied too.
  const auto in_words = [](const Tensor& x) {
    const bool fits = x.is_contiguous() && std::bit_cast<uintptr_t>(x.data()) % 4 == 0;
    return fits ? x : detail::row_major_copy(x);
  };
  const Tensor& x = call.inputs[0];
  const Tensor codes = in_words(call.inputs[1]);
  const Tensor grids = in_words(call.inputs[2]);
  const auto& formats = loops<NarrowLoops>();
  multiply_by_narrow(x,
                     {codes.data(), codes.size(1), codes.size(0), x.size(-1),
                      reinterpret_cast<const uint32_t*>(grids.data())},
                     op.bits == 8 ? formats.codes8 : formats.codes4,
                     call.inputs.size() > 3 ? call.inputs[3] : Tensor(), call.allocate());
}

}  // namespace

void multiply_by_narrow(const Tensor& x, const NarrowRows& weights, const NarrowFormat& format,
                        const Tensor& bias, const Tensor& y) {
  constexpr int64_t kMostDotRows = 8;
  const Tensor rows = arranged(x, all_axes(x.rank()), DType::Float32);
  const Tensor shifts = bias.defined() ? arranged(bias, {0}, DType::Float32) : Tensor();
  const bool is_wide = y.dtype() == DType::Float32;
  const Tensor sums = is_wide ? y : Tensor::empty(y.shape(), DType::Float32, cpu_device());
  const Operands operands = {x.numel() / weights.length, rows.data<float>(), weights,
                             bias.defined() ? shifts.data<float>() : nullptr, sums.data<float>()};
  (operands.rows <= kMostDotRows ? multiply_by_dots : multiply_by_slabs)(operands, format);
  if (!is_wide) copy_into(y, sums);
}

const Kernels kKernels([] { add_kernel<op::QuantizedMatMul, quantized_matmul>(); });

}  // namespace sporeling::cpu
