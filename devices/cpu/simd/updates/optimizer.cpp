#include "sporeling/devices/cpu/simd/updates/optimizer.h"

#include <cmath>
#include <limits>

namespace sporeling::cpu {
namespace {

/// The state of a weight without gradient decays to a subnormal number, which rounding would keep
/// for ever and which many processors are slow to multiply.
template <class T>
T normal_or_zero(T state) {
  return std::abs(state) < std::numeric_limits<T>::min() ? 0 : state;
}

template <class T>
void momentum_step(void* const* arrays, const StepSettings& settings, int64_t count) {
  auto* weights = static_cast<T*>(arrays[0]);
  auto* accumulators = static_cast<T*>(arrays[1]);
  const auto* gradients = static_cast<const T*>(arrays[2]);
  const T rate = settings.values[0];
  const T momentum = settings.values[1];
  const T gain = settings.values[2];
  const T weight_decay = settings.values[3];
  const T gradient_scale = settings.values[4];
  const bool nesterov = settings.nesterov;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T g = (gradients[i] * gradient_scale) + (weight_decay * weights[i]);
    const T a = (momentum * accumulators[i]) + (gain * g);
    accumulators[i] = normal_or_zero(a);
    weights[i] -= rate * (nesterov ? g + (momentum * a) : a);
  }
}

template <class T>
void adam_step(void* const* arrays, const StepSettings& settings, int64_t count) {
  auto* weights = static_cast<T*>(arrays[0]);
  auto* means = static_cast<T*>(arrays[1]);
  auto* squares = static_cast<T*>(arrays[2]);
  const auto* gradients = static_cast<const T*>(arrays[3]);
  const T rate = settings.values[0];
  const T beta1 = settings.values[1];
  const T beta2 = settings.values[2];
  // In double, since a beta is close to 1.
  const T gain1 = 1 - settings.values[1];
  const T gain2 = 1 - settings.values[2];
  const T epsilon = settings.values[3];
  const T shrink = settings.values[4];
  const T weight_decay = settings.values[5];
  const T gradient_scale = settings.values[6];
  const bool nesterov = settings.nesterov;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T g = (gradients[i] * gradient_scale) + (weight_decay * weights[i]);
    const T m = (beta1 * means[i]) + (gain1 * g);
    const T v = (beta2 * squares[i]) + (gain2 * g * g);
    const T direction = nesterov ? (beta1 * m) + (gain1 * g) : m;
    means[i] = normal_or_zero(m);
    squares[i] = normal_or_zero(v);
    weights[i] = (weights[i] * shrink) - (rate * direction / (std::sqrt(v) + epsilon));
  }
}

}  // namespace

template <>
const OptimizerLoops& loops_for<OptimizerLoops, kCompiledIsa>() {
  static constexpr OptimizerLoops kLoops = {
      .momentum = {momentum_step<float>, momentum_step<double>},
      .adam = {adam_step<float>, adam_step<double>},
  };
  return kLoops;
}

}  // namespace sporeling::cpu
