#include <cmath>
#include <numbers>

#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/random.h"

namespace sporeling::ascend {
namespace {

// How far aclnn's offset advances per element is not known, so each draw gets a seed of its own.
constexpr int64_t kOffset = 0;
// A truncated normal redraws until an element is this unlikely to be still outside its bounds.
constexpr double kMissChance = 1e-10;
constexpr double kLeastMass = 0.25;

uint64_t scrambled(uint64_t x) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  for (int round = 0; round < 3; ++round) x = (x ^ (x >> 31) ^ 1) * kOdd;
  return x ^ (x >> 31);
}

int64_t seed_of(const op::Random& op, uint64_t draw = 0) {
  return static_cast<int64_t>(
      scrambled(scrambled(scrambled(op.stream.seed) + op.stream.index) + draw) >> 1);
}

/// In [0, 1], since rounding may reach 1.
Tensor uniform(const op::Random& op, const Shape& shape, DType dtype, Device& device,
               uint64_t draw = 0) {
  if (dtype == DType::Float32) {
    const Tensor result = Tensor::empty(shape, dtype, device);
    aclnn::inplace_uniform(result, 0.0, 1.0, static_cast<uint64_t>(seed_of(op, draw)),
                           uint64_t{kOffset});
    return result;
  }
  // aclnn draws in float32 for every dtype, so three draws give 18 bits each.
  constexpr double kBase = 0x1p18;
  const Tensor draws =
      uniform(op, {element_count(op.kName, shape), 3}, DType::Float32, device, draw);
  const Tensor digits = cast(minimum(floor(draws * kBase), kBase - 1), dtype);
  Tensor result = select(digits, 1, 0) / kBase;
  for (const int64_t i : {1, 2}) result = (result + select(digits, 1, i)) / kBase;
  return detail::cheap_reshape(result, shape);
}

Tensor normal(const op::Random& op, const Tensor& like, uint64_t draw = 0) {
  if (like.dtype() == DType::Float64) {
    // By Box and Muller, as aclnn's normal draws may be no finer than its uniform ones.
    const auto share = [&](uint64_t i) {
      return uniform(op, like.shape(), like.dtype(), like.device(), (2 * draw) + i);
    };
    return sqrt(log(maximum(share(0), 0x1p-55)) * -2) * cos(share(1) * (2 * std::numbers::pi));
  }
  const Tensor result = Tensor::empty(like.shape(), DType::Float32, like.device());
  aclnn::inplace_normal(result, 0.0F, 1.0F, seed_of(op, draw), kOffset);
  return result;
}

/// How much of the standard normal distribution lies between the bounds.
double mass_of(const op::Random& op) {
  const auto scaled = [](const Scalar& bound) { return bound.as<double>() / std::numbers::sqrt2; };
  return (std::erf(scaled(op.b)) - std::erf(scaled(op.a))) / 2;
}

Tensor truncated_normal(const op::Random& op, const Tensor& like) {
  Tensor result = normal(op, like);
  const double outside = 1 - mass_of(op);
  for (int draw = 1; std::pow(outside, draw) > kMissChance; ++draw) {
    result = where(logical_and(result >= op.a, result <= op.b), result, normal(op, like, draw));
  }
  return clamp(result, op.a, op.b);
}

bool can_draw(const op::Random& op, const KernelCall& /*call*/) {
  if (op.distribution == Distribution::TruncatedNormal) return mass_of(op) >= kLeastMass;
  // Integers are rounded floats, which must be much finer than they.
  return op.distribution != Distribution::Integers ||
         op.b.as<double>() - op.a.as<double>() <= 0x1p32;
}

void run_random(const op::Random& op, KernelCall& call) {
  const Tensor& target = call.inputs[0];
  const auto a = op.a.as<double>();
  const auto b = op.b.as<double>();
  switch (op.distribution) {
    case Distribution::Uniform: {
      const Tensor values =
          cast((uniform(op, target.shape(), widened(target.dtype()), call.device) * (b - a)) + a,
               target.dtype());
      return copy_into(target, where(values < b, values, a));
    }
    case Distribution::Normal:
      return copy_into(target, (normal(op, target) * b) + a);
    case Distribution::TruncatedNormal:
      return copy_into(target, truncated_normal(op, target));
    case Distribution::Bernoulli:
      return aclnn::inplace_bernoulli(target, Number{a, DType::Float64}, seed_of(op), kOffset);
    case Distribution::Integers: {
      const auto low = op.a.as<int64_t>();
      const int64_t count = op.b.as<int64_t>() - low;
      const Tensor steps =
          cast(uniform(op, target.shape(), DType::Float64, call.device) * count, DType::Int64);
      return copy_into(target, minimum(steps, count - 1) + low);
    }
  }
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::Random, run_random, kComputable, can_draw>(); });

}  // namespace sporeling::ascend
