#include "sporeling/core/shape.h"

#include "sporeling/core/error.h"

namespace sporeling {

std::string to_text(const Dims& dims) {
  std::string text = "(";
  for (size_t i = 0; i < dims.size(); ++i) text += (i > 0 ? ", " : "") + std::to_string(dims[i]);
  return text + (dims.size() == 1 ? ",)" : ")");
}

namespace {

// Leaves room to multiply by any item size.
constexpr int64_t kMaxElements = int64_t{1} << 58;

/// Out of line, so that counting needs no stack frame.
[[noreturn, gnu::noinline, gnu::cold]] void refuse_shape(std::string_view op, const Shape& shape) {
  if (shape.size() > kMaxRank) {
    fail<ValueError>(op, "the rank must be at most ", kMaxRank, ", but got ", shape.size());
  }
  if (std::ranges::min(shape) < 0) {
    fail<ValueError>(op, "sizes must not be negative, but got shape ", shape);
  }
  fail<ValueError>(op, "a tensor holds at most 2**58 elements, but got shape ", shape);
}

}  // namespace

int64_t element_count(std::string_view op, const Shape& shape) {
  if (shape.size() > kMaxRank) refuse_shape(op, shape);
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size == 0) {
      empty = true;
    } else if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kMaxElements) {
      refuse_shape(op, shape);
    }
  }
  return empty ? 0 : count;
}

int64_t product(const Dims& dims, int64_t begin, int64_t end) {
  int64_t result = 1;
  for (int64_t i = begin; i < end; ++i) result *= dims[i];
  return result;
}

Dims all_axes(int64_t rank) {
  Dims axes;
  for (int64_t i = 0; i < rank; ++i) axes.push_back(i);
  return axes;
}

int64_t wrap_axis(std::string_view op, int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    fail<ValueError>(op, "the axis must be in [", -rank, ", ", rank, "), but got ", axis);
  }
  return axis < 0 ? axis + rank : axis;
}

Dims wrap_axes(std::string_view op, const Dims& axes, int64_t rank) {
  Dims wrapped;
  for (const int64_t axis : axes) {
    const int64_t index = wrap_axis(op, axis, rank);
    if (wrapped.contains(index)) fail<ValueError>(op, "axes must not repeat, but got ", axes);
    wrapped.push_back(index);
  }
  return wrapped;
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  int64_t* size = result.end() - shorter.size();
  for (const int64_t other : shorter) {
    if (*size == 1) {
      *size = other;
    } else if (other != 1 && other != *size) {
      fail<ValueError>(op, "the shapes must broadcast together, but got ", a, " and ", b);
    }
    ++size;
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.begin(), from.end(), to.end() - from.size(),
                    [](int64_t size, int64_t target) { return size == 1 || size == target; });
}

Dims contiguous_strides(const Shape& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    stride *= std::max<int64_t>(shape[i], 1);
  }
  return strides;
}

Dims strides_in_order(const Shape& shape, const Dims& order) {
  Dims strides = shape;
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return strides;
}

Dims memory_order(const Dims& strides) {
  Dims order = all_axes(std::ssize(strides));
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return strides[a] != strides[b] ? strides[a] > strides[b] : a < b;
  });
  return order;
}

Dims order_with_last(int64_t rank, int64_t axis) {
  Dims order = all_axes(rank);
  order.erase(axis);
  order.push_back(axis);
  return order;
}

bool same_strides(const Shape& shape, const Dims& a, const Dims& b) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1 && a[i] != b[i]) return false;
  }
  return true;
}

Dims broadcast_strides(const Shape& shape, const Dims& strides, const Shape& target) {
  Dims result(target.size() - shape.size(), 0);
  for (size_t i = 0; i < shape.size(); ++i) result.push_back(shape[i] == 1 ? 0 : strides[i]);
  return result;
}

}  // namespace sporeling
