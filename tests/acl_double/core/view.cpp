#include "core/view.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/machine.h"

namespace acl_double {
namespace {

using enum DType;

template <class T>
T load_as(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
void store_as(T value, void* target) {
  std::memcpy(target, &value, sizeof value);
}

uint16_t bfloat16_bits(float value) {
  if (std::isnan(value)) return 0x7FC0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

uint64_t integer_bits(Number value) {
  if (!(std::abs(value) < 0x1p64L)) return 0;
  const auto magnitude = static_cast<uint64_t>(std::abs(value));
  return value < 0 ? 0 - magnitude : magnitude;
}

void store(DType dtype, Number value, void* target) {
  if (dtype == kF64) {
    store_as(static_cast<double>(value), target);
  } else if (dtype == kF32) {
    store_as(static_cast<float>(value), target);
  } else if (dtype == kF16) {
    store_as(static_cast<_Float16>(static_cast<double>(value)), target);
  } else if (dtype == kBf16) {
    store_as(bfloat16_bits(static_cast<float>(value)), target);
  } else if (dtype == kBool) {
    store_as(value != 0, target);
  } else {
    static_assert(std::endian::native == std::endian::little);
    const uint64_t bits = integer_bits(value);
    std::memcpy(target, &bits, item_size(dtype));
  }
}

}  // namespace

Category category(DType dtype) {
  if (dtype == kBool) return Category::kBool;
  const bool floating = dtype == kF32 || dtype == kF16 || dtype == kBf16 || dtype == kF64;
  return floating ? Category::kFloat : Category::kInteger;
}

int64_t item_size(DType dtype) {
  switch (dtype) {
    case kBool:
    case kI8:
    case kU8:
      return 1;
    case kF16:
    case kBf16:
    case kI16:
    case kU16:
      return 2;
    case kF32:
    case kI32:
    case kU32:
      return 4;
    case kF64:
    case kI64:
    case kU64:
    case kComplex64:
      return 8;
    case kComplex128:
      return 16;
  }
  return 0;
}

Number load(DType dtype, const void* source) {
  switch (dtype) {
    case kF32:
      return load_as<float>(source);
    case kF64:
      return load_as<double>(source);
    case kF16:
      return static_cast<float>(load_as<_Float16>(source));
    case kBf16:
      return std::bit_cast<float>(uint32_t{load_as<uint16_t>(source)} << 16);
    case kBool:
      return load_as<uint8_t>(source) != 0 ? 1 : 0;
    case kI8:
      return load_as<int8_t>(source);
    case kU8:
      return load_as<uint8_t>(source);
    case kI16:
      return load_as<int16_t>(source);
    case kU16:
      return load_as<uint16_t>(source);
    case kI32:
      return load_as<int32_t>(source);
    case kU32:
      return load_as<uint32_t>(source);
    case kI64:
      return load_as<int64_t>(source);
    case kU64:
      return load_as<uint64_t>(source);
    default:
      refuse(Rule::kArguments, kOperatorParamInvalid, "the dtype is not a real number type");
  }
}

Number convert(Number value, DType dtype) {
  uint64_t element = 0;
  store(dtype, value, &element);
  return load(dtype, &element);
}

int64_t product(const Dims& dims) {
  int64_t result = 1;
  for (const int64_t dim : dims) result *= dim;
  return result;
}

Dims slice(const Dims& dims, int64_t begin, int64_t end) {
  return begin < end ? Dims(dims.begin() + begin, dims.begin() + end) : Dims{};
}

Dims join(Dims head, const Dims& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

Dims contiguous_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

Dims offsets(const Dims& shape, const Dims& strides, int64_t start) {
  Dims result(product(shape), start);
  if (result.empty()) return result;
  int64_t done = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    for (int64_t i = done; i < done * shape[axis]; ++i) {
      result[i] = result[i - done] + strides[axis];
    }
    done *= shape[axis];
  }
  return result;
}

Dims broadcast_sources(const Dims& from, const Dims& to) {
  Dims strides = contiguous_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  return offsets(to, join(Dims(to.size() - from.size(), 0), strides));
}

Values take(const Values& values, const Dims& positions) {
  Values result(positions.size());
  for (size_t i = 0; i < result.size(); ++i) result[i] = values.at(positions[i]);
  return result;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const int64_t dim : dims) text += (text.empty() ? "" : ", ") + std::to_string(dim);
  return "[" + text + "]";
}

Lines::Lines(const Dims& shape, int64_t axis)
    : length(shape.empty() ? 1 : shape[axis]),
      inner(product(slice(shape, axis + 1, std::ssize(shape)))),
      count(product(slice(shape, 0, axis)) * inner) {}

int64_t View::extent() const {
  if (size() == 0) return offset;
  int64_t last = offset;
  for (int64_t axis = 0; axis < rank(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return last + 1;
}

bool View::contiguous() const {
  const Dims expected = contiguous_strides(shape);
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != expected[axis]) return size() == 0;
  }
  return true;
}

Values View::read() const {
  const Dims positions = offsets(shape, strides, offset);
  const int64_t width = item_size(dtype);
  Values values(positions.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = load(dtype, storage + positions[i] * width);
  }
  return values;
}

Values View::read_broadcast(const Dims& to) const {
  return shape == to ? read() : take(read(), broadcast_sources(shape, to));
}

Values View::read_or(int64_t count, Number fallback) const {
  return present ? read() : Values(count, fallback);
}

void View::write(const Values& values) const {
  if (!present) return;
  constexpr Number kLargestHalf = 65504;
  const Dims positions = offsets(shape, strides, offset);
  const int64_t width = item_size(dtype);
  const bool saturate = dtype == kF16 && machine().saturating;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Number value = values.at(i);
    store(dtype, saturate ? std::clamp(value, -kLargestHalf, kLargestHalf) : value,
          storage + positions[i] * width);
  }
}

}  // namespace acl_double
