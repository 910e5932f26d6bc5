// Random fills, which are drawn in float32 for every dtype. The streams match no other library's.
#include <cmath>
#include <numbers>

#include "core/operator.h"

namespace acl_double {
namespace {

class Generator {
 public:
  Generator(uint64_t seed, uint64_t offset) : state_(mix(mix(seed + kStep) ^ offset)) {}

  // In [0, 1).
  double uniform() { return static_cast<double>(mix(state_ += kStep) >> 11) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  // The constants of SplitMix64.
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;
  static uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  uint64_t state_;
};

Kernel sample(const View& self, Generator start, const std::function<Number(Generator&)>& draw) {
  return [=] {
    Generator generator = start;
    Values values(self.size());
    for (Number& value : values) value = draw(generator);
    self.write(values);
  };
}

void expect_probability(Number p) { expect(p >= 0 && p <= 1, "the probability must be in [0, 1]"); }
void expect_offset(int64_t offset) { expect(offset % 4 == 0, "offset must be divisible by 4"); }

}  // namespace

ACLNN(InplaceNormal, InOut self, float mean, float deviation, int64_t seed, int64_t offset) {
  expect_dtype(self, kFloats | kF64);
  expect(deviation >= 0, "std must be at least 0");
  expect_offset(offset);
  return sample(self, Generator(seed, offset), [=](Generator& generator) {
    return convert(mean + deviation * generator.normal(), kF32);
  });
}

ACLNN(InplaceUniform, InOut self, double from, double to, uint64_t seed, uint64_t offset) {
  expect_dtype(self, kAll - kBool);
  expect(from <= to, "from must not exceed to");
  return sample(self, Generator(seed, offset), [=](Generator& generator) {
    return convert(from + (to - from) * std::floor(generator.uniform() * 0x1p23) * 0x1p-23, kF32);
  });
}

ACLNN(InplaceBernoulli, InOut self, Value probability, int64_t seed, int64_t offset) {
  expect_probability(probability.value);
  expect_offset(offset);
  return sample(self, Generator(seed, offset), [=](Generator& generator) {
    return generator.uniform() < probability.value ? 1 : 0;
  });
}

}  // namespace acl_double
