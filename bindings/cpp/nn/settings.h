#pragma once

#include <cmath>
#include <limits>

#include "sporeling/nn/initializer.h"

// The settings of layers and optimizers. Each check throws ValueError.
namespace sporeling::detail {

template <class T>
T in_range(std::string_view owner, std::string_view name, T value, std::type_identity_t<T> low,
           std::type_identity_t<T> high = std::numeric_limits<T>::max()) {
  if (value >= low && value <= high) return value;
  const bool bounded = high < std::numeric_limits<T>::max();
  fail<ValueError>(owner, "'", name, "' must be at least ", low,
                   bounded ? " and at most " + to_text(high) : "", ", but got ", value);
}

inline std::string one_of(std::string_view owner, std::string_view name, const std::string& value,
                          std::initializer_list<std::string_view> choices) {
  if (std::ranges::find(choices, value) != choices.end()) return value;
  std::string listed;
  for (const std::string_view choice : choices) listed += join_text("'", choice, "', ");
  fail<ValueError>(owner, "'", name, "' must be one of ", listed, "but got '", value, "'");
}

inline void require_rank(std::string_view owner, const Tensor& x, const Dims& ranks) {
  if (!ranks.contains(x.rank())) {
    fail<ValueError>(owner, "the rank of the input must be among ", ranks, ", but got shape ",
                     x.shape());
  }
}

template <class Options>
Parameter weight_of(const Shape& shape, const Options& options) {
  return options.weight_init.or_else(nn::HeUniform(std::sqrt(5))).parameter(shape, options.dtype);
}

template <class Options>
Parameter bias_of(const Tensor& weight, int64_t size, const Options& options) {
  if (!options.has_bias) return {};
  const nn::Initializer by_fan_in = nn::Uniform(1 / std::sqrt(weight.numel() / weight.size(0)));
  return options.bias_init.or_else(by_fan_in).parameter({size}, options.dtype);
}

}  // namespace sporeling::detail
