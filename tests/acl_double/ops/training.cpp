// The negative log-likelihood loss and the AdamW step.
#include <algorithm>
#include <cmath>

#include "core/operator.h"

namespace acl_double {
namespace {

constexpr int64_t kUnreduced = 0;
constexpr int64_t kAveraged = 1;
constexpr int64_t kSummed = 2;

// `loss` is the forward output or its gradient.
void expect_loss(const View& self, const View& target, const View& weight, int64_t reduction,
                 const View& loss, const View& total_weight) {
  expect_dtype(self, kF32);
  expect_rank(self, 1, 2);
  expect(reduction >= kUnreduced && reduction <= kSummed, "reduction must be 0, 1 or 2");
  const int64_t samples = self.rank() == 2 ? self.shape[0] : 1;
  const bool lone = self.rank() == 1 && target.rank() == 0;
  expect_tensor(target, kIndices | kU8, lone ? Dims{} : Dims{samples});
  expect_tensor(weight, kF32, {self.shape.back()});
  expect_tensor(loss, kF32, reduction == kUnreduced ? target.shape : Dims{1});
  expect_tensor(total_weight, kF32, {1});
}

// Visits each sample that is not ignored, with the flat position and the weight of its class.
void for_each_sample(const View& target, const View& weight, int64_t ignored,
                     FunctionRef<void(int64_t, int64_t, Number)> visit) {
  const Values labels = target.read();
  const Values weights = weight.read();
  for (int64_t sample = 0; sample < std::ssize(labels); ++sample) {
    if (labels[sample] == ignored) continue;
    const int64_t label = checked_index(labels[sample], std::ssize(weights));
    visit(sample, sample * std::ssize(weights) + label, weights[label]);
  }
}

}  // namespace

ACLNN(NLLLoss, In self, In target, In weight, int64_t reduction, int64_t ignored, Out out,
      Out total_weight) {
  expect_loss(self, target, weight, reduction, out, total_weight);
  return [=] {
    const Values x = self.read();
    Values losses(out.size());
    Number total = 0;
    for_each_sample(target, weight, ignored, [&](int64_t sample, int64_t position, Number scale) {
      losses[reduction == kUnreduced ? sample : 0] -= scale * x[position];
      total += scale;
    });
    if (reduction == kAveraged) losses[0] /= total;
    out.write(losses);
    total_weight.write({total});
  };
}

ACLNN(NLLLossBackward, In gradient, In self, In target, In weight, int64_t reduction,
      int64_t ignored, In total_weight, Out out) {
  expect_loss(self, target, weight, reduction, gradient, total_weight);
  expect_like(out, self);
  return [=] {
    const Values g = gradient.read();
    const Number divisor = reduction == kAveraged ? total_weight.read()[0] : 1;
    Values values(out.size());
    for_each_sample(target, weight, ignored, [&](int64_t sample, int64_t position, Number scale) {
      values[position] = -scale * g[reduction == kUnreduced ? sample : 0] / divisor;
    });
    out.write(values);
  };
}

ACLNN(ApplyAdamWV2, InOut variable, InOut first_moment, InOut second_moment, OptionalInOut peak,
      In gradient, In step, float rate, float beta1, float beta2, float decay, float epsilon,
      bool amsgrad, bool maximize) {
  expect_second_generation();
  expect_dtype(variable, kFloats);
  expect_like(first_moment, variable);
  expect_like(second_moment, variable);
  expect_like(peak, variable);
  expect_like(gradient, variable);
  expect_dtype(step, kI64 | kF32);
  expect(step.size() == 1, "step must hold one element");
  require(peak.present || !amsgrad, Rule::kArguments, kOperatorNullPointer,
          "amsgrad needs the max tensor");
  return [=] {
    // The card's kernel adds one to the step that it is given.
    const Number time = step.read()[0] + 1;
    const Number first_correction = 1 - std::pow(beta1, time);
    const Number second_correction = 1 - std::pow(beta2, time);
    const Values g = gradient.read();
    Values x = variable.read();
    Values m = first_moment.read();
    Values v = second_moment.read();
    Values largest = peak.read_or(variable.size(), 0);
    for (size_t i = 0; i < x.size(); ++i) {
      m[i] = beta1 * m[i] + (1.0L - beta1) * (maximize ? -g[i] : g[i]);
      v[i] = beta2 * v[i] + (1.0L - beta2) * g[i] * g[i];
      largest[i] = amsgrad ? std::max(largest[i], v[i]) : v[i];
      const Number spread = std::sqrt(largest[i] / second_correction) + epsilon;
      x[i] -= rate * (decay * x[i] + m[i] / first_correction / spread);
    }
    variable.write(x);
    first_moment.write(m);
    second_moment.write(v);
    if (amsgrad) peak.write(largest);
  };
}

}  // namespace acl_double
