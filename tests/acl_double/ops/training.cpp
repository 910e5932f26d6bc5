// The cross-entropy loss and the AdamW step.
#include <algorithm>
#include <cmath>

#include "core/operator.h"

namespace acl_double {
namespace {

// Only the plain loss of each sample is simulated.
void expect_plain_loss(const View& scores, const View& weight, const char* reduction,
                       double smoothing, double z_scale) {
  expect_dtype(scores, kFloats);
  expect_rank(scores, 2, 2);
  expect_absent(weight);
  expect_one_of(reduction, {"none"});
  expect(smoothing == 0 && z_scale == 0, "the double has no label smoothing and no z-loss");
}

}  // namespace

// The last two outputs are required, and never written.
ACLNN(CrossEntropyLoss, In input, In target, OptionalIn weight, const char* reduction,
      int64_t ignored, double smoothing, double z_scale, bool returns_z_loss, Out loss,
      Out log_probabilities, Out z_loss, Out log_sums) {
  expect_plain_loss(input, weight, reduction, smoothing, z_scale);
  expect(!returns_z_loss, "the z-loss is not implemented");
  expect_tensor(target, kIndices, {input.shape[0]});
  for (const View* view : {&loss, &z_loss, &log_sums})
    expect_tensor(*view, input.dtype, target.shape);
  expect_like(log_probabilities, input);
  return [=] {
    const int64_t classes = input.shape[1];
    const Values labels = target.read();
    Values x = input.read();
    Values losses(labels.size());
    for (size_t sample = 0; sample < labels.size(); ++sample) {
      Number* row = &x[sample * classes];
      const Number peak = *std::max_element(row, row + classes);
      Number total = 0;
      for (int64_t i = 0; i < classes; ++i) total += std::exp(row[i] - peak);
      for (int64_t i = 0; i < classes; ++i) row[i] = row[i] - peak - std::log(total);
      if (labels[sample] != ignored) losses[sample] = -row[checked_index(labels[sample], classes)];
    }
    loss.write(losses);
    log_probabilities.write(x);
  };
}

ACLNN(CrossEntropyLossGrad, In gradient, In log_probabilities, In target, OptionalIn weight,
      OptionalIn z_gradient, OptionalIn log_sums, const char* reduction, int64_t ignored,
      double smoothing, double z_scale, Out out) {
  expect_plain_loss(log_probabilities, weight, reduction, smoothing, z_scale);
  expect_absent(z_gradient);
  expect_absent(log_sums);
  expect_tensor(target, kI64, {log_probabilities.shape[0]});
  expect_tensor(gradient, log_probabilities.dtype, target.shape);
  expect_like(out, log_probabilities);
  return [=] {
    const int64_t classes = out.shape[1];
    const Values labels = target.read();
    const Values g = gradient.read();
    Values values = log_probabilities.read();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const Number label = labels[i / classes];
      values[i] = label == ignored
                      ? 0
                      : g[i / classes] * (std::exp(values[i]) -
                                          (checked_index(label, classes) == i % classes ? 1 : 0));
    }
    out.write(values);
  };
}

// The powers are those of the step before.
ACLNN(ApplyAdamW, InOut variable, InOut first_moment, InOut second_moment, In beta1_power,
      In beta2_power, In rate, In decay, In beta1, In beta2, In epsilon, In gradient,
      OptionalIn peak, bool amsgrad, bool maximize) {
  expect_dtype(variable, kFloats);
  expect_like(gradient, variable);
  for (const View* state : {&variable, &first_moment, &second_moment}) {
    expect_like(*state, variable);
    expect(state->contiguous(), "the weight and its moments must be contiguous");
  }
  for (const View* setting :
       {&beta1_power, &beta2_power, &rate, &decay, &beta1, &beta2, &epsilon}) {
    expect_tensor(*setting, variable.dtype, {1});
  }
  expect_absent(peak);
  expect(!amsgrad && !maximize, "the double has no amsgrad and no maximize");
  return [=] {
    const auto value = [](const View& setting) { return setting.read()[0]; };
    const Number b1 = value(beta1);
    const Number b2 = value(beta2);
    const Number step = value(rate) / (1 - value(beta1_power) * b1);
    const Number correction = 1 - value(beta2_power) * b2;
    const Number shrink = 1 - value(rate) * value(decay);
    const Number least = value(epsilon);
    const Values g = gradient.read();
    Values x = variable.read();
    Values m = first_moment.read();
    Values v = second_moment.read();
    for (size_t i = 0; i < x.size(); ++i) {
      m[i] = b1 * m[i] + (1 - b1) * g[i];
      v[i] = b2 * v[i] + (1 - b2) * g[i] * g[i];
      x[i] = x[i] * shrink - step * m[i] / (std::sqrt(v[i] / correction) + least);
    }
    variable.write(x);
    first_moment.write(m);
    second_moment.write(v);
  };
}

}  // namespace acl_double
