// Activations and softmax, with their backward operators.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/operator.h"

namespace acl_double {
namespace {

// The last argument of each formula is the operator's scalar attribute, when it has one.
Kernel forward(const View& self, const View& out, DTypes allowed, Number (*formula)(Number, Number),
               Number attribute = 0) {
  expect_dtype(self, allowed);
  expect_like(out, self);
  return [=] {
    Values values = self.read();
    for (Number& value : values) value = formula(value, attribute);
    out.write(values);
  };
}

Kernel backward(const View& gradient, const View& saved, const View& out, DTypes allowed,
                Number (*formula)(Number, Number, Number), Number attribute = 0) {
  expect_dtype(saved, allowed);
  expect_like(gradient, saved);
  expect_like(out, saved);
  return [=] {
    Values values = gradient.read();
    const Values points = saved.read();
    for (size_t i = 0; i < values.size(); ++i) values[i] = formula(values[i], points[i], attribute);
    out.write(values);
  };
}

constexpr Number kRootTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Number kCubic = 0.044715L;

Number normal_cdf(Number x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
Number gelu_tanh(Number x) { return std::tanh(kRootTwoOverPi * (x + kCubic * x * x * x)); }

Number gelu(Number x, Number approximate) {
  return x * (approximate == 0 ? normal_cdf(x) : (1 + gelu_tanh(x)) / 2);
}

Number gelu_gradient(Number g, Number x, Number approximate) {
  if (approximate == 0) return g * (normal_cdf(x) + x * std::exp(-x * x / 2) * kRootTwoOverPi / 2);
  const Number t = gelu_tanh(x);
  return g * (1 + t + x * (1 - t * t) * kRootTwoOverPi * (1 + 3 * kCubic * x * x)) / 2;
}

Kernel softmax(const View& self, int64_t dim, const View& out, bool logarithm) {
  expect_dtype(self, kFloats | kF64);
  expect_like(out, self);
  const Lines lines(self.shape, wrap_axis(dim, self.rank()));
  return [=] {
    Values x = self.read();
    for (int64_t line = 0; line < lines.count; ++line) {
      const Dims members = offsets({lines.length}, {lines.inner}, lines.at(line, 0));
      Number peak = x[members[0]];
      for (const int64_t i : members) peak = std::max(peak, x[i]);
      Number total = 0;
      for (const int64_t i : members) total += std::exp(x[i] - peak);
      for (const int64_t i : members) {
        x[i] = logarithm ? x[i] - peak - std::log(total) : std::exp(x[i] - peak) / total;
      }
    }
    out.write(x);
  };
}

Kernel softmax_gradient(const View& gradient, const View& output, int64_t dim, const View& out,
                        bool logarithm) {
  expect_dtype(output, kFloats);
  expect_like(gradient, output);
  expect_like(out, output);
  const Lines lines(output.shape, wrap_axis(dim, output.rank()));
  return [=] {
    Values g = gradient.read();
    const Values y = output.read();
    for (int64_t line = 0; line < lines.count; ++line) {
      const Dims members = offsets({lines.length}, {lines.inner}, lines.at(line, 0));
      Number total = 0;
      for (const int64_t i : members) total += logarithm ? g[i] : g[i] * y[i];
      for (const int64_t i : members) {
        g[i] = logarithm ? g[i] - std::exp(y[i]) * total : y[i] * (g[i] - total);
      }
    }
    out.write(g);
  };
}

}  // namespace

ACLNN(Relu, In self, Out out) {
  return forward(self, out, kFloats | kI8 | kI32, [](Number x, Number) { return x < 0 ? 0 : x; });
}

ACLNN(Sigmoid, In self, Out out) {
  return forward(self, out, kFloats, [](Number x, Number) { return 1 / (1 + std::exp(-x)); });
}

ACLNN(SigmoidBackward, In gradient, In output, Out out) {
  return backward(gradient, output, out, kFloats | kF64,
                  [](Number g, Number y, Number) { return g * y * (1 - y); });
}

ACLNN(Silu, In self, Out out) {
  return forward(self, out, kFloats, [](Number x, Number) { return x / (1 + std::exp(-x)); });
}

ACLNN(SiluBackward, In gradient, In self, Out out) {
  return backward(gradient, self, out, kFloats, [](Number g, Number x, Number) {
    const Number gate = 1 / (1 + std::exp(-x));
    return g * (gate + x * gate * (1 - gate));
  });
}

ACLNN(TanhBackward, In gradient, In output, Out out) {
  return backward(gradient, output, out, kFloats | kF64,
                  [](Number g, Number y, Number) { return g * (1 - y * y); });
}

ACLNN(GeluV2, In self, int64_t approximate, Out out) {
  expect(approximate == 0 || approximate == 1, "approximate must be 0 or 1");
  return forward(self, out, kFloats, gelu, approximate);
}

ACLNN(GeluBackwardV2, In gradient, In self, const char* approximate, Out out) {
  return backward(gradient, self, out, kFloats, gelu_gradient,
                  expect_one_of(approximate, {"none", "tanh"}));
}

ACLNN(Softmax, In self, int64_t dim, Out out) { return softmax(self, dim, out, false); }

ACLNN(LogSoftmax, In self, int64_t dim, Out out) { return softmax(self, dim, out, true); }

ACLNN(SoftmaxBackward, In gradient, In output, int64_t dim, Out out) {
  return softmax_gradient(gradient, output, dim, out, false);
}

ACLNN(LogSoftmaxBackward, In gradient, In output, int64_t dim, Out out) {
  return softmax_gradient(gradient, output, dim, out, true);
}

}  // namespace acl_double
