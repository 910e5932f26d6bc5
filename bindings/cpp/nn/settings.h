#pragma once

#include <limits>

#include "sporeling/core/tensor.h"

// Checks of the settings of layers and optimizers. Each throws ValueError.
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

}  // namespace sporeling::detail
