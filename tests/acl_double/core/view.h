// Strided tensors over simulated memory, and the index arithmetic that all operators share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/constants.h"

namespace acl_double {

// Holds every double and every int64 exactly, so one loop serves all dtypes.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

using Values = std::vector<Number>;
using Dims = std::vector<int64_t>;

enum class Category : uint8_t { kBool, kInteger, kFloat };

Category category(DType dtype);
// Zero for a value that names no dtype.
int64_t item_size(DType dtype);
Number load(DType dtype, const void* source);
// The value after a conversion to `dtype`: floats round, integers wrap and NaN becomes integer 0.
Number convert(Number value, DType dtype);

int64_t product(const Dims& dims);
Dims slice(const Dims& dims, int64_t begin, int64_t end);
Dims join(Dims head, const Dims& tail);
Dims contiguous_strides(const Dims& shape);
// The offset of each element of a strided layout, in row-major order.
Dims offsets(const Dims& shape, const Dims& strides, int64_t start = 0);
// For each element of `to`, the element of a contiguous `from` that broadcasts to it.
Dims broadcast_sources(const Dims& from, const Dims& to);
Values take(const Values& values, const Dims& positions);
std::string to_string(const Dims& dims);

// A shape seen as one-dimensional lines along one axis.
struct Lines {
  Lines(const Dims& shape, int64_t axis);
  [[nodiscard]] int64_t at(int64_t line, int64_t step) const {
    return (((line / inner) * length + step) * inner) + (line % inner);
  }

  int64_t length;
  int64_t inner;
  int64_t count;
};

struct View {
  Dims shape;
  Dims strides;
  int64_t offset = 0;
  DType dtype = DType::kF32;
  Format format = Format::kNd;
  uintptr_t address = 0;
  int64_t storage_bytes = 0;
  // Where the simulator keeps the bytes of `address`.
  std::byte* storage = nullptr;
  // False for an optional argument that was NULL.
  bool present = false;

  [[nodiscard]] int64_t rank() const { return std::ssize(shape); }
  [[nodiscard]] int64_t size() const { return product(shape); }
  // One past the last element of the storage that the view reaches.
  [[nodiscard]] int64_t extent() const;
  [[nodiscard]] bool contiguous() const;

  [[nodiscard]] Values read() const;
  [[nodiscard]] Values read_broadcast(const Dims& to) const;
  // `count` copies of `fallback` when the argument is absent.
  [[nodiscard]] Values read_or(int64_t count, Number fallback) const;
  // Does nothing when the argument is absent.
  void write(const Values& values) const;
};

struct Scalar {
  Number value = 0;
  DType dtype = DType::kF32;
};

}  // namespace acl_double
