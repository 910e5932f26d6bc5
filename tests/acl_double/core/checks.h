// The vocabulary in which operators state their dtypes, shapes and limits.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "core/view.h"

namespace acl_double {

using enum DType;

struct DTypes {
  // NOLINTNEXTLINE(google-explicit-constructor): one dtype is a set of one.
  constexpr DTypes(DType dtype) : bits(1U << (static_cast<unsigned>(dtype) % 32)) {}
  uint32_t bits;
};

constexpr DTypes operator|(DTypes a, DTypes b) {
  a.bits |= b.bits;
  return a;
}
constexpr DTypes operator|(DType a, DType b) { return DTypes(a) | b; }
constexpr DTypes operator-(DTypes a, DTypes b) {
  a.bits &= ~b.bits;
  return a;
}

inline constexpr DTypes kFloats = kF32 | kF16 | kBf16;
inline constexpr DTypes kIntegers = kI8 | kU8 | kI16 | kI32 | kI64;
inline constexpr DTypes kIndices = kI32 | kI64;
inline constexpr DTypes kAll = kFloats | kF64 | kIntegers | kBool;

// Phase-one checks. Those on a view pass for an absent optional argument.
void expect(bool condition, const char* message);
void expect_dtype(const View& view, DTypes allowed);
void expect_shape(const View& view, const Dims& shape);
void expect_tensor(const View& view, DTypes allowed, const Dims& shape);
// The same dtype and shape.
void expect_like(const View& view, const View& model);
void expect_rank(const View& view, int64_t lowest, int64_t highest);
// The position of a string argument among its possible values.
int expect_one_of(const char* text, std::initializer_list<const char*> choices);
// For an optional argument that the double does not simulate.
void expect_absent(const View& view);
void expect_named_format(const View& view);
// A result converts only within its category or upward.
void expect_converts(DType from, DType to);
// Whether the AI Core runs this call. Those left to the card's slow AI CPU are counted.
bool note_processor(DType dtype, DTypes on_ai_core);

Format format_of_rank(int64_t rank);
int64_t wrap_axis(int64_t axis, int64_t rank);
// Wraps a list of axes, which must be distinct.
Dims wrap_axes(const Dims& axes, int64_t rank);
Dims broadcast(const Dims& a, const Dims& b);
DType promote(DType a, DType b);

// The precision at which the matrix unit reads its operands.
class Cube {
 public:
  Cube(DType dtype, int8_t math_type);
  [[nodiscard]] Values read(const View& view) const;

 private:
  enum class Precision : uint8_t { kKept, kHf32, kHalf };
  Precision precision_ = Precision::kKept;
};

// Writes sums whose terms come in any order, unless the context was deterministic at the launch.
// An inexact float32 sum then rounds now one way and now the other.
class Unordered {
 public:
  Unordered();
  void write(const View& view, Values sums) const;

 private:
  Number drift_ = 0;
};

// Checks made while a task runs; they surface as a device fault at the next synchronize.
void fault_unless(bool condition, const char* message);
int64_t checked_index(Number index, int64_t size);

}  // namespace acl_double
