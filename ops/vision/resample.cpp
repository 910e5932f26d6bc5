#include "sporeling/ops/resample.h"

#include <cmath>

namespace sporeling {
namespace {

// Keeps a position that should be whole from rounding down to the element before.
constexpr double kSlack = 1e-9;
constexpr double kTableSteps = 1024;
constexpr int64_t kLongest = int64_t{1} << 26;

op::Taps blank(int64_t inputs, int64_t outputs, int64_t taps) {
  return {inputs, outputs, taps, std::vector<int32_t>(taps * outputs),
          std::vector<double>(taps * outputs)};
}

double keys_kernel(double distance, double a) {
  const double d = std::abs(distance);
  return d <= 1 ? ((((a + 2) * d) - (a + 3)) * d * d) + 1 : a * (d - 1) * (d - 2) * (d - 2);
}

int64_t taps_of(Filter filter, double step) {
  if (filter == Filter::Area) return static_cast<int64_t>(std::ceil(step)) + 1;
  if (filter == Filter::Nearest) return 1;
  return filter == Filter::Linear ? 2 : 4;
}

/// The weight of the element that lies `offset` after the last one at or before the position.
double weight_of(Filter filter, double offset, double fraction, double step) {
  const double tabled = std::nearbyint(fraction * kTableSteps) / kTableSteps;
  switch (filter) {
    case Filter::Nearest:
      return 1;
    case Filter::Linear:
      return 1 - std::abs(offset - fraction);
    case Filter::Cubic:
      return keys_kernel(offset - fraction, -0.75);
    case Filter::TabledCubic:
      return keys_kernel(offset - tabled, -0.75);
    case Filter::TabledSpline:
      return keys_kernel(offset - tabled, -0.5);
    case Filter::Area:
      break;
  }
  return std::max(std::min(offset + 1, fraction + step) - std::max(offset, fraction), 0.0);
}

op::Taps filter_matrix(int64_t inputs, int64_t outputs, double start, double step, Filter filter) {
  op::Taps matrix = blank(inputs, outputs, taps_of(filter, step));
  const int64_t lead = filter != Filter::Area && matrix.taps == 4 ? 1 : 0;
  for (int64_t o = 0; o < outputs; ++o) {
    const double position = start + (static_cast<double>(o) * step);
    const double whole = std::floor(position + kSlack);
    const double fraction = position - whole < kSlack ? 0 : position - whole;
    double total = 0;
    for (int64_t t = 0; t < matrix.taps; ++t) {
      const int64_t wanted = static_cast<int64_t>(whole) + t - lead;
      const int64_t source = std::clamp<int64_t>(wanted, 0, inputs - 1);
      if (source != wanted && filter == Filter::TabledSpline) continue;
      matrix.sources[(t * outputs) + o] = static_cast<int32_t>(source);
      total += matrix.weights[(t * outputs) + o] =
          weight_of(filter, static_cast<double>(t - lead), fraction, step);
    }
    for (int64_t t = 0; t < matrix.taps; ++t) matrix.weights[(t * outputs) + o] /= total;
  }
  return matrix;
}

}  // namespace

namespace op {

Taps Taps::transposed() const {
  std::vector<int64_t> counts(inputs);
  for (size_t i = 0; i < sources.size(); ++i) counts[sources[i]] += weights[i] != 0 ? 1 : 0;
  Taps result = blank(outputs, inputs, std::max<int64_t>(std::ranges::max(counts), 1));
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    if (weights[i] == 0) continue;
    const int64_t at = (--counts[sources[i]] * inputs) + sources[i];
    result.sources[at] = static_cast<int32_t>(i % outputs);
    result.weights[at] = weights[i];
  }
  return result;
}

TensorSpecs Resample::infer(TensorSpan inputs) const {
  detail::require_floating(kName, "x", inputs[0]);
  Shape shape = inputs[0].shape();
  shape[axis] = matrix->outputs;
  return {{shape, inputs[0].dtype()}};
}

Tensors Resample::backward(Backward& b) const {
  const auto back = std::make_shared<Taps>(matrix->transposed());
  return detail::apply(Resample{axis, back, start, step, filter, !transposed}, {b.grad()});
}

}  // namespace op

Tensor resample(const Tensor& x, int64_t axis, int64_t size, double start, double step,
                Filter filter) {
  constexpr std::string_view kOp = op::Resample::kName;
  axis = wrap_axis(kOp, axis, x.rank());
  const int64_t length = x.size(axis);
  if (std::min(length, size) < 1 || std::max(length, size) > kLongest) {
    fail<ValueError>(kOp, "sizes must be in [1, 2**26], but got ", length, " and ", size);
  }
  const auto reach = static_cast<double>(length) * 2;
  if (!(std::abs(start) <= reach && step >= 0 && step * static_cast<double>(size - 1) <= reach &&
        step <= reach && (step > 0 || filter != Filter::Area))) {
    fail<ValueError>(kOp, "the positions must lie near the ", length, " elements, but got ", size,
                     " from ", start, " in steps of ", step);
  }
  auto matrix = std::make_shared<op::Taps>(filter_matrix(length, size, start, step, filter));
  return detail::compute(op::Resample{axis, std::move(matrix), start, step, filter, false}, {x});
}

}  // namespace sporeling
