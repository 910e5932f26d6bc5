// Batch, layer and RMS normalization.
#include <cmath>

#include "core/operator.h"

namespace acl_double {
namespace {

// The norms differ mostly in the shapes by which statistics and parameters broadcast.
struct Grouping {
  Grouping(const Dims& shape, const Dims& statistics_shape, const Dims& parameter_shape)
      : group(broadcast_sources(statistics_shape, shape)),
        parameter(broadcast_sources(parameter_shape, shape)),
        groups(product(statistics_shape)),
        parameters(product(parameter_shape)),
        members(product(shape) / groups) {}

  [[nodiscard]] Values means(const Values& values) const {
    Values totals(groups);
    for (size_t i = 0; i < values.size(); ++i) totals[group[i]] += values[i];
    for (Number& total : totals) total /= members;
    return totals;
  }

  [[nodiscard]] Values variances(Values values, const Values& mean) const {
    for (size_t i = 0; i < values.size(); ++i) {
      const Number deviation = values[i] - mean[group[i]];
      values[i] = deviation * deviation;
    }
    return means(values);
  }

  Dims group;
  Dims parameter;
  int64_t groups;
  int64_t parameters;
  int64_t members;
};

struct Statistics {
  Values mean;
  Values inverse_std;
};

Values inverse_stds(Values variances, double epsilon) {
  for (Number& value : variances) value = 1 / std::sqrt(value + epsilon);
  return variances;
}

Values standardize(const Grouping& grouping, Values x, const Statistics& statistics) {
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = (x[i] - statistics.mean[grouping.group[i]]) * statistics.inverse_std[grouping.group[i]];
  }
  return x;
}

Values affine(const Grouping& grouping, Values x, const View& weight, const View& bias) {
  const Values scale = weight.read_or(grouping.parameters, 1);
  const Values shift = bias.read_or(grouping.parameters, 0);
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = x[i] * scale[grouping.parameter[i]] + shift[grouping.parameter[i]];
  }
  return x;
}

// `centres` says whether the mean was subtracted, and so carries gradient.
void differentiate(const Grouping& grouping, const View& gradient, const View& input,
                   const View& weight, const Statistics& statistics, bool centres,
                   FunctionRef<void(const Values&, const Values&, const Values&)> write) {
  const Values g = gradient.read();
  const Values standard = standardize(grouping, input.read(), statistics);
  Values scaled = affine(grouping, g, weight, {});
  Values aligned(g.size());
  Values weight_gradient(grouping.parameters);
  Values bias_gradient(grouping.parameters);
  for (size_t i = 0; i < g.size(); ++i) {
    aligned[i] = scaled[i] * standard[i];
    weight_gradient[grouping.parameter[i]] += g[i] * standard[i];
    bias_gradient[grouping.parameter[i]] += g[i];
  }
  const Values mean_scaled = grouping.means(scaled);
  const Values mean_aligned = grouping.means(aligned);
  for (size_t i = 0; i < g.size(); ++i) {
    const int64_t group = grouping.group[i];
    scaled[i] -= (centres ? mean_scaled[group] : 0) + standard[i] * mean_aligned[group];
    scaled[i] *= statistics.inverse_std[group];
  }
  write(scaled, weight_gradient, bias_gradient);
}

void expect_all(std::initializer_list<const View*> views, DTypes allowed, const Dims& shape) {
  for (const View* view : views) expect_tensor(*view, allowed, shape);
}

Dims channel_shape(const View& input) {
  expect_dtype(input, kFloats);
  expect_rank(input, 2, 8);
  if (input.rank() == 5) expect_named_format(input);
  Dims shape(input.rank(), 1);
  shape[1] = input.shape[1];
  return shape;
}

Dims row_shape(const View& input, const Dims& normalized) {
  expect(!normalized.empty(), "normalizedShape is empty");
  const Dims leading = slice(input.shape, 0, input.rank() - std::ssize(normalized));
  expect_tensor(input, kFloats, join(leading, normalized));
  return join(leading, Dims(normalized.size(), 1));
}

void blend(const View& running, const Values& batch, double momentum, Number correction) {
  Values values = running.read_or(std::ssize(batch), 0);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (1 - momentum) * values[i] + momentum * correction * batch[i];
  }
  running.write(values);
}

}  // namespace

ACLNN(BatchNorm, In input, OptionalIn weight, OptionalIn bias, OptionalInOut running_mean,
      OptionalInOut running_variance, bool training, double momentum, double epsilon, Out output,
      OptionalOut saved_mean, OptionalOut saved_spread) {
  const Dims channels = channel_shape(input);
  expect_like(output, input);
  expect_all({&weight, &bias, &running_mean, &running_variance, &saved_mean, &saved_spread},
             input.dtype | kF32, {input.shape[1]});
  require(training ? saved_mean.present && saved_spread.present
                   : running_mean.present && running_variance.present,
          Rule::kArguments, kOperatorNullPointer,
          "training needs both save outputs, and inference both running statistics");
  return [=] {
    const Grouping grouping(input.shape, channels, channels);
    const Values x = input.read();
    const Values mean = training ? grouping.means(x) : running_mean.read();
    const Values variance = training ? grouping.variances(x, mean) : running_variance.read();
    const Statistics statistics{mean, inverse_stds(variance, epsilon)};
    output.write(affine(grouping, standardize(grouping, x, statistics), weight, bias));
    if (!training) return;
    const Number members = grouping.members;
    blend(running_mean, mean, momentum, 1);
    blend(running_variance, variance, momentum, members / (members - 1));
    saved_mean.write(mean);
    saved_spread.write(machine().settings.saves_inverse_std ? statistics.inverse_std : variance);
  };
}

ACLNN(LayerNorm, In input, Ints normalized, OptionalIn weight, OptionalIn bias, double epsilon,
      Out out, OptionalOut mean_out, OptionalOut inverse_std_out) {
  const Dims rows = row_shape(input, normalized);
  expect_like(out, input);
  expect_all({&weight, &bias}, input.dtype | kF32, normalized);
  expect_all({&mean_out, &inverse_std_out}, input.dtype | kF32, rows);
  return [=] {
    const Grouping grouping(input.shape, rows, normalized);
    const Values x = input.read();
    const Values mean = grouping.means(x);
    const Statistics statistics{mean, inverse_stds(grouping.variances(x, mean), epsilon)};
    out.write(affine(grouping, standardize(grouping, x, statistics), weight, bias));
    mean_out.write(mean);
    inverse_std_out.write(statistics.inverse_std);
  };
}

ACLNN(LayerNormBackward, In gradient, In input, Ints normalized, In mean, In inverse_std,
      OptionalIn weight, OptionalIn bias, Bools mask, Out input_gradient, Out weight_gradient,
      Out bias_gradient) {
  const Dims rows = row_shape(input, normalized);
  const Gradients out(mask, input_gradient, weight_gradient, bias_gradient);
  expect_all({&gradient, &out.input}, input.dtype, input.shape);
  expect_all({&mean, &inverse_std}, input.dtype | kF32, rows);
  expect_all({&weight, &bias, &out.weight, &out.bias}, input.dtype | kF32, normalized);
  return [=] {
    differentiate({input.shape, rows, normalized}, gradient, input, weight,
                  {mean.read(), inverse_std.read()}, true,
                  [&](const Values& of_input, const Values& of_weight, const Values& of_bias) {
                    out.input.write(of_input);
                    out.weight.write(of_weight);
                    out.bias.write(of_bias);
                  });
  };
}

ACLNN(RmsNorm, In input, In gamma, double epsilon, Out out, Out inverse_out) {
  const Dims rows = row_shape(input, gamma.shape);
  expect_dtype(gamma, input.dtype | kF32);
  expect_like(out, input);
  expect_tensor(inverse_out, kF32, rows);
  return [=] {
    const Grouping grouping(input.shape, rows, gamma.shape);
    const Values x = input.read();
    const Values zeros(grouping.groups);
    const Statistics statistics{zeros, inverse_stds(grouping.variances(x, zeros), epsilon)};
    out.write(affine(grouping, standardize(grouping, x, statistics), gamma, {}));
    inverse_out.write(statistics.inverse_std);
  };
}

ACLNN(RmsNormGrad, In gradient, In input, In inverse, In gamma, Out input_gradient,
      Out gamma_gradient) {
  expect_rank(input, 2, 8);
  const Dims rows = row_shape(input, gamma.shape);
  expect_all({&gradient, &input_gradient}, input.dtype, input.shape);
  expect_tensor(inverse, kF32, slice(rows, 0, input.rank() - gamma.rank()));
  expect_dtype(gamma, input.dtype | kF32);
  expect_tensor(gamma_gradient, kF32, gamma.shape);
  const Unordered sums;
  return [=] {
    differentiate({input.shape, rows, gamma.shape}, gradient, input, gamma,
                  {Values(inverse.size()), inverse.read()}, false,
                  [&](const Values& of_input, const Values& of_gamma, const Values& /*of_bias*/) {
                    input_gradient.write(of_input);
                    sums.write(gamma_gradient, of_gamma);
                  });
  };
}

}  // namespace acl_double
