#include "sporeling/testing/gradient_check.h"

#include <cmath>
#include <list>
#include <numeric>

#include "sporeling/ops/ops.h"
#include "sporeling/tensor.h"

namespace sporeling::testing {
namespace {

/// It reads the tensors that are being checked as weights, wherever they are.
using Function = std::function<Tensors()>;

constexpr double kStep = 1e-6;

/// Gives a tensor float64 values until the end of the scope, as seen through all its handles.
class InFloat64 {
 public:
  explicit InFloat64(const Tensor& x) : x_(x), other_(clone(contiguous(cast(x, DType::Float64)))) {
    swap();
  }
  InFloat64(const InFloat64&) = delete;
  InFloat64& operator=(const InFloat64&) = delete;
  ~InFloat64() { swap(); }  // NOLINT(bugprone-exception-escape): both tensors are defined.

 private:
  void swap() const {
    auto& a = *x_.impl();
    auto& b = *other_.impl();
    std::swap(a.dtype, b.dtype);
    std::swap(a.contiguous, b.contiguous);
    std::swap(a.offset, b.offset);
    std::swap(a.storage, b.storage);
    std::swap(a.base, b.base);
    std::swap(a.strides, b.strides);
  }

  Tensor x_;
  Tensor other_;
};

/// One number: the outputs, with fixed random weights. In a plain sum, errors could cancel.
Function projected(const Function& fn, uint64_t seed) {
  return [=] {
    Generator generator(seed);
    Tensor total;
    for (Tensor& y : fn()) {
      if (is_complex(y.dtype())) y = view_as_real(y);
      if (!is_floating(y.dtype())) continue;
      const Tensor factors = random(Distribution::Uniform, y.shape(), 0.5, 1.5, DType::Float32,
                                    generator.next(), y.device());
      const Tensor part = sum(y * factors);
      total = total.defined() ? total + part : part;
    }
    if (!total.defined()) fail<TypeError>("gradient check", "an output must be floating");
    return Tensors{total};
  };
}

std::vector<int64_t> sampled_positions(int64_t count, int64_t samples) {
  if (count > samples) {
    return to_vector<int64_t>(
        random(Distribution::Integers, {samples}, 0, count, DType::Int64, {}, cpu_device()));
  }
  std::vector<int64_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

double value_in_float64(const Function& total) {
  const Autocast captured_tensors_too(DType::Float64);
  return item<double>(total()[0]);
}

double central_difference(const Function& total, const Tensor& target, int64_t position) {
  const Tensor element = select(reshape(target, {-1}), 0, position);
  const auto centre = item<double>(element);
  const double step = kStep * std::max(std::abs(centre), 1.0);
  const auto value_at = [&](double x) {
    assign(element, x);
    return value_in_float64(total);
  };
  const double rise = value_at(centre + step) - value_at(centre - step);
  assign(element, centre);
  return rise / (2 * step);
}

double default_rtol(TensorSpan targets) {
  double rtol = 1e-5;
  for (const Tensor& x : targets) {
    if (x.dtype() != DType::Float64) rtol = std::max(rtol, is_half(x.dtype()) ? 5e-2 : 1e-3);
  }
  return rtol;
}

/// What is wrong with the gradient of each target.
std::vector<std::string> faults_of(const Function& total, const Weights& targets,
                                   const GradientCheck& check) {
  const Tensors gradients = grad(total, std::nullopt, targets)();
  const double rtol = check.tolerance.rtol.value_or(default_rtol(targets));
  std::list<InFloat64> widened;
  for (const Tensor& target : targets) widened.emplace_front(target);

  std::vector<std::vector<std::pair<int64_t, double>>> slopes(targets.size());
  double largest = 0;
  for (size_t i = 0; i < targets.size(); ++i) {
    for (const int64_t position : sampled_positions(targets[i].numel(), check.samples)) {
      slopes[i].emplace_back(position, central_difference(total, targets[i], position));
      largest = std::max(largest, std::abs(slopes[i].back().second));
    }
  }
  // The differences magnify the rounding of the function's value.
  const double noise = 1e-15 / kStep * std::abs(value_in_float64(total));
  const double atol = check.tolerance.atol.value_or((rtol * largest / 100) + noise);

  std::vector<std::string> faults;
  for (size_t i = 0; i < targets.size(); ++i) {
    const std::vector<double> computed = to_vector<double>(gradients[i]);
    detail::Mismatches mismatches(targets[i].shape(), rtol, atol);
    bool finite = std::isfinite(atol);
    for (const auto& [position, slope] : slopes[i]) {
      mismatches.compare(position, computed[position], slope);
      finite = finite && std::isfinite(slope);
    }
    faults.push_back(finite ? mismatches.describe() : "the function is not finite there");
  }
  return faults;
}

}  // namespace

std::string detail::describe_wrong_gradients(const std::function<Tensors(TensorSpan)>& fn,
                                             TensorSpan inputs, const GradientCheck& check) {
  Tensors arguments;
  Weights targets;
  std::vector<std::string> names;
  for (const Tensor& input : inputs) {
    if (is_complex(input.dtype())) {
      fail<TypeError>("gradient check", "the inputs must be real, but got ", input.dtype(),
                      ". Pass the two parts");
    }
    arguments.push_back(input.alias());
    if (!is_floating(input.dtype())) continue;
    targets.push_back(arguments.back());
    names.push_back(join_text("input ", arguments.size() - 1));
  }
  for (size_t i = 0; i < check.weights.tensors.size(); ++i) {
    targets.push_back(check.weights.tensors[i]);
    names.push_back(check.weights.names[i]);
  }
  if (targets.empty() || check.order < 1 || check.samples < 1) {
    fail<ValueError>("gradient check", "there must be a floating input or weight, an order and ",
                     "samples, but got ", targets.size(), ", ", check.order, " and ",
                     check.samples);
  }

  Function checked = [&, stream = default_generator().state()] {
    default_generator().set_state(stream);
    return fn(arguments);
  };
  for (int order = 1; order <= check.order; ++order) {
    const Function total = projected(checked, order);
    const std::vector<std::string> faults = faults_of(total, targets, check);
    std::string report;
    for (size_t i = 0; i < faults.size(); ++i) {
      if (!faults[i].empty()) report += join_text("\n", names[i], ": ", faults[i]);
    }
    if (!report.empty()) return join_text("gradients of order ", order, " are wrong:", report);
    checked = grad(total, std::nullopt, targets);
  }
  return "";
}

}  // namespace sporeling::testing
