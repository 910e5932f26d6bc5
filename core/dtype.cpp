#include "sporeling/core/dtype.h"

#include <algorithm>

#include "sporeling/core/error.h"

namespace sporeling {

std::string to_text(DType dtype) {
  static constexpr std::array<const char*, kDTypeCount> kNames = {
      "Bool",   "Int8",    "Int16",    "Int32",   "Int64",   "UInt8",     "UInt16",    "UInt32",
      "UInt64", "Float16", "BFloat16", "Float32", "Float64", "Complex64", "Complex128"};
  return kNames[index_of(dtype)];
}

DType promote(std::string_view op, DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == high || low == DType::Bool) return high;
  const auto pairs_with_nothing = [](DType t) { return is_unsigned(t) && t != DType::UInt8; };
  if (pairs_with_nothing(low) || pairs_with_nothing(high)) {
    fail<TypeError>(op, "the inputs need a common dtype, but got ", a, " and ", b,
                    ". Cast one of them");
  }
  if (low == DType::Float64) return complex_type(low);
  if (high == DType::UInt8) return std::max(low, DType::Int16);
  return is_half(low) && is_half(high) ? DType::Float32 : high;
}

}  // namespace sporeling
