#include "sporeling/ops/random.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/simd/machinery/elements.h"
#include "sporeling/devices/cpu/simd/random/random.h"

namespace sporeling::cpu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T, class... Parameters>
void fill(const Tensor& target, RandomStream stream, RandomLoops::Draw<T, Parameters...> draw,
          std::type_identity_t<Parameters>... parameters) {
  const int64_t blocks = divide_up(target.numel(), kRandomBlock);
  parallel_for(blocks, grain_for(2 * kRandomBlock), [&](int64_t begin, int64_t end) {
    alignas(64) std::array<T, kRandomBlock> block;
    for (int64_t first = begin * kRandomBlock; first < end * kRandomBlock; first += kRandomBlock) {
      const int64_t count = std::min(kRandomBlock, target.numel() - first);
      std::byte* place = target.data() + (first * item_size(target.dtype()));
      if (count == kRandomBlock && target.dtype() == kDTypeOf<T>) {
        draw(reinterpret_cast<T*>(place), stream, first, count, parameters...);
      } else {
        draw(block.data(), stream, first, count, parameters...);
        convert_elements(place, target.dtype(), block.data(), kDTypeOf<T>, count);
      }
    }
  });
}

/// The largest value of a floating `dtype` that is at most `bound`.
double round_down(double bound, DType dtype) {
  uint64_t bits = 0;
  const auto value = [&] {
    double result = 0;
    convert_elements(&result, DType::Float64, &bits, dtype, 1);
    return result;
  };
  convert_elements(&bits, dtype, &bound, DType::Float64, 1);
  if (value() > bound) bits += std::signbit(value()) ? 1 : -1;
  return value();
}

/// Bounds that `dtype` holds exactly, so that rounding a draw cannot take it outside [low, high].
Spread within(double offset, double scale, double low, double high, DType dtype) {
  const double least = -round_down(-low, dtype);
  return {offset, scale, least, std::max(least, round_down(high, dtype))};
}

template <class T>
void fill_reals(const op::Random& op, const Tensor& target, const RandomLoops::Reals<T>& reals) {
  const auto a = op.a.as<double>();
  const auto b = op.b.as<double>();
  if (op.distribution == Distribution::Normal) {
    return fill(target, op.stream, reals.normal, {a, b, -kInfinity, kInfinity});
  }
  // The width of the interval may overflow, but its half does not.
  fill(target, op.stream, reals.uniform,
       within((a / 2) + (b / 2), (b / 2) - (a / 2), a, std::nextafter(b, a), target.dtype()));
}

void fill_truncated_normal(const op::Random& op, const Tensor& target) {
  const auto a = op.a.as<double>();
  const auto b = op.b.as<double>();
  // Probabilities are far finer near 0 than near 1, so an upper tail is drawn as its mirror image.
  const double sign = a > -b ? -1 : 1;
  const auto cumulative = [&](double x) { return std::erfc(-sign * x / std::numbers::sqrt2) / 2; };
  fill(target, op.stream, loops<RandomLoops>().quantiles, within(0, sign, a, b, target.dtype()),
       std::min(cumulative(a), cumulative(b)), std::max(cumulative(a), cumulative(b)));
}

void random(const op::Random& op, KernelCall& call) {
  const Tensor& target = call.inputs[0];
  const auto& draws = loops<RandomLoops>();
  switch (op.distribution) {
    case Distribution::Uniform:
    case Distribution::Normal:
      return target.dtype() == DType::Float64 ? fill_reals(op, target, draws.float64)
                                              : fill_reals(op, target, draws.float32);
    case Distribution::TruncatedNormal:
      return fill_truncated_normal(op, target);
    case Distribution::Bernoulli:
      return fill(target, op.stream, draws.bernoulli, op.a.as<double>());
    case Distribution::Integers:
      return fill(target, op.stream, draws.integers, op.a.as<int64_t>(),
                  op.b.as<uint64_t>() - op.a.as<uint64_t>());
  }
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::Random, random>(); });

}  // namespace sporeling::cpu
