#pragma once

#include <array>
#include <bit>
#include <cstddef>

#include "sporeling/core/dtype.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

// Converting and moving elements.
namespace sporeling::cpu {

/// The type that an element is computed in.
template <class Element>
using Wide = std::conditional_t<std::is_class_v<Element>, float, Element>;

/// Maps `count` adjacent elements of each operand to as many results, which may overwrite one.
using Loop = void (*)(void* result, const void* const* operands, int64_t count);

struct ConvertLoops {
  /// By the dtype read, then the dtype written.
  std::array<std::array<Loop, kDTypeCount>, kDTypeCount> between;
};

inline Loop convert_loop(DType from, DType to) {
  return loops<ConvertLoops>().between[index_of(from)][index_of(to)];
}

inline void convert_elements(void* target, DType to, const void* source, DType from,
                             int64_t count) {
  convert_loop(from, to)(target, &source, count);
}

/// Rows and columns of elements. The steps count bytes, and may be zero or negative in a source.
struct Plane {
  std::byte* data;
  int64_t row_step;
  int64_t column_step;
};

struct MoveLoops {
  // For elements of 1, 2, 4 and 8 bytes.
  std::array<void (*)(const Plane& to, const Plane& from, int64_t rows, int64_t columns), 4> move;
  std::array<void (*)(void* target, const void* element, int64_t count), 4> fill;
  /// Copies past the cache, which saves reading the target first. A thread must call
  /// `finish_streaming` before another reads what it wrote.
  void (*stream)(std::byte* target, const std::byte* source, int64_t bytes);
  void (*finish_streaming)();
};

constexpr int size_class(DType dtype) {
  return std::countr_zero(static_cast<uint64_t>(item_size(dtype)));
}

inline void move_elements(const Plane& to, const Plane& from, DType dtype, int64_t rows,
                          int64_t columns) {
  loops<MoveLoops>().move[size_class(dtype)](to, from, rows, columns);
}

/// `element` may be the first of `target`.
inline void fill_elements(void* target, const void* element, DType dtype, int64_t count) {
  loops<MoveLoops>().fill[size_class(dtype)](target, element, count);
}

}  // namespace sporeling::cpu
