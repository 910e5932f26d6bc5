#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "sporeling/core/half.h"

namespace sporeling {

/// New dtypes go at the end: the order is that of `ElementTypes` and of the Python package.
enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

/// The types that kernels see. The complex ones reach them as pairs of reals.
using ElementTypes = std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                                uint32_t, uint64_t, Float16, BFloat16, float, double>;
inline constexpr size_t kRealDTypeCount = std::tuple_size_v<ElementTypes>;
inline constexpr size_t kDTypeCount = kRealDTypeCount + 2;

constexpr size_t index_of(DType dtype) { return static_cast<size_t>(dtype); }

template <class T>
inline constexpr DType kDTypeOf = []<size_t... I>(std::index_sequence<I...>) {
  static_assert((std::same_as<T, std::tuple_element_t<I, ElementTypes>> || ...));
  return static_cast<DType>(((std::same_as<T, std::tuple_element_t<I, ElementTypes>> * I) + ...));
}(std::make_index_sequence<kRealDTypeCount>());

/// Calls `body.operator()<T>()` with the element type of `dtype`, which is not complex.
template <class Body>
void visit_dtype(DType dtype, const Body& body) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    ((index_of(dtype) == I ? body.template operator()<std::tuple_element_t<I, ElementTypes>>()
                           : void()),
     ...);
  }(std::make_index_sequence<kRealDTypeCount>());
}

inline constexpr auto kItemSizes = []<class... T>(std::tuple<T...>*) {
  return std::array<uint8_t, kDTypeCount>{sizeof(T)..., 2 * sizeof(float), 2 * sizeof(double)};
}(static_cast<ElementTypes*>(nullptr));

constexpr int64_t item_size(DType dtype) { return kItemSizes[index_of(dtype)]; }
constexpr bool is_floating(DType dtype) {
  return dtype >= DType::Float16 && dtype <= DType::Float64;
}
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::UInt64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::UInt64; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::Complex64; }

/// The dtype of the real part: `dtype` itself unless it is complex.
constexpr DType part_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}
/// The complex dtype that `dtype` is promoted to.
constexpr DType complex_type(DType dtype) {
  return part_type(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

/// The dtype that holds statistics and sums of `dtype`: float32 for the 16-bit floats.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

std::string to_text(DType dtype);

/// MindSpore's result dtype for two tensors. Throws TypeError for a pair that has none.
DType promote(std::string_view op, DType a, DType b);

/// Converts one element. Integers wrap, and floats truncate towards zero.
template <class To, class From>
To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::floating_point<From> && std::same_as<To, uint64_t>) {
    return value < 0 ? static_cast<To>(static_cast<int64_t>(value)) : static_cast<To>(value);
  } else if constexpr (std::floating_point<From> && std::same_as<To, uint32_t>) {
    return static_cast<To>(static_cast<int64_t>(value));
  } else if constexpr (std::floating_point<From> && sizeof(To) < 4 && !std::same_as<To, bool>) {
    return static_cast<To>(static_cast<int32_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace sporeling
