// Random fills and dropout. The streams and the mask's bit order match no other library's.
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
void expect_mask(const View& mask, int64_t size) {
  expect_tensor(mask, kU8, {(size + 127) / 128 * 16});
}

Kernel draw_mask(const View& mask, double drop, int64_t seed, int64_t offset) {
  expect_probability(drop);
  return sample(mask, Generator(seed, offset), [=](Generator& generator) -> Number {
    unsigned byte = 0;
    for (int bit = 0; bit < 8; ++bit) byte = 2 * byte + (generator.uniform() >= drop ? 1 : 0);
    return byte;
  });
}

Kernel apply_mask(const View& self, const View& mask, double scale, const View& out) {
  expect_dtype(self, kFloats);
  expect_like(out, self);
  expect_mask(mask, self.size());
  return [=] {
    const Values bytes = mask.read();
    Values values = self.read();
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t bit = (i / 128 * 128) + ((i * 37 + 11) % 128);
      const bool kept = ((static_cast<unsigned>(bytes[bit / 8]) >> (bit % 8)) & 1) != 0;
      values[i] = kept ? values[i] * scale : 0;
    }
    out.write(values);
  };
}

double keep_scale(double drop) {
  expect_probability(drop);
  return drop == 1 ? 0 : 1 / (1 - drop);
}

}  // namespace

ACLNN(InplaceNormal, InOut self, float mean, float deviation, int64_t seed, int64_t offset) {
  expect_dtype(self, kFloats | kF64);
  expect(deviation >= 0, "std must be at least 0");
  expect_offset(offset);
  return sample(self, Generator(seed, offset),
                [=](Generator& generator) { return mean + deviation * generator.normal(); });
}

ACLNN(InplaceUniform, InOut self, double from, double to, uint64_t seed, uint64_t offset) {
  expect_dtype(self, kAll - kBool);
  expect(from <= to, "from must not exceed to");
  return sample(self, Generator(seed, offset),
                [=](Generator& generator) { return from + (to - from) * generator.uniform(); });
}

ACLNN(InplaceBernoulli, InOut self, Value probability, int64_t seed, int64_t offset) {
  expect_probability(probability.value);
  expect_offset(offset);
  return sample(self, Generator(seed, offset), [=](Generator& generator) {
    return generator.uniform() < probability.value ? 1 : 0;
  });
}

ACLNN(Dropout, In input, double p, bool train, int64_t seed, int64_t offset, Out out, Out mask) {
  const Kernel draw = draw_mask(mask, p, seed, offset);
  const Kernel apply = apply_mask(input, mask, keep_scale(p), out);
  return [=] {
    if (train && p > 0 && p < 1) {
      draw();
      apply();
    } else {
      out.write(train && p == 1 ? Values(out.size(), 0) : input.read());
    }
  };
}

ACLNN(DropoutGenMask, Ints shape, double drop, int64_t seed, int64_t offset, Out out) {
  expect_mask(out, product(shape));
  return draw_mask(out, drop, seed, offset);
}

ACLNN(DropoutDoMask, In self, In mask, double drop, Out out) {
  return apply_mask(self, mask, keep_scale(drop), out);
}

ACLNN(DropoutBackward, In gradient, In mask, double scale, Out out) {
  expect(scale == 0 || scale >= 1, "scale must be 0 or at least 1");
  return apply_mask(gradient, mask, scale, out);
}

}  // namespace acl_double
