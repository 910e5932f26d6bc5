#pragma once

#include <vector>

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/index.h"
#include "sporeling/ops/view.h"

// What makes tensors convenient to write by hand: literals, subscripts and compound operators.
namespace sporeling {

/// A number, or braces around numbers to any depth.
class Nested {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Nested(T value) : values_{Scalar(value)} {}  // NOLINT(google-explicit-constructor)
  /// Throws ValueError unless the items have one shape.
  Nested(std::initializer_list<Nested> items);

  const Shape& shape() const { return shape_; }
  const std::vector<Scalar>& values() const { return values_; }

 private:
  Shape shape_;
  std::vector<Scalar> values_;
};

/// By default float32 if any number is floating, else int64 or bool.
Tensor tensor(const Nested& values, std::optional<DType> dtype = std::nullopt,
              Device& device = default_device());

/// A copy of row-major `values`, with their dtype. One size may be -1.
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape = {-1},
              Device& device = default_device()) {
  const auto copy_of = [&](const auto& elements) {
    return reshape(Tensor::from_host(elements.data(), {std::ssize(elements)}, kDTypeOf<T>, device),
                   shape);
  };
  if constexpr (std::same_as<T, bool>) {
    return copy_of(std::vector<uint8_t>(values.begin(), values.end()));
  } else {
    return copy_of(values);
  }
}

/// Uniform in [0, 1).
Tensor rand(Shape shape, DType dtype = DType::Float32, Device& device = default_device());
/// Standard normal.
Tensor randn(Shape shape, DType dtype = DType::Float32, Device& device = default_device());

// A span cannot be made from braces.
inline Tensor concat(std::initializer_list<Tensor> parts, int64_t axis = 0) {
  return concat(TensorSpan(parts), axis);
}
inline Tensor stack(std::initializer_list<Tensor> parts, int64_t axis = 0) {
  return stack(TensorSpan(parts), axis);
}

/// The only element, converted to `T`.
template <class T>
T item(const Tensor& x) {
  return item(x).as<T>();
}

/// The elements in row-major order, converted to `T`.
template <class T>
std::vector<T> to_vector(const Tensor& x) {
  const NoGrad unrecorded;
  std::vector<std::conditional_t<std::same_as<T, bool>, uint8_t, T>> values(x.numel());
  to_host(cast(to_device(x, cpu_device()), kDTypeOf<T>), values.data());
  if constexpr (std::same_as<T, bool>) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
}

/// What stands between the brackets: `x[0]`, `x[mask]` or `x[{Ellipsis{}, Slice{1, 3}}]`.
struct Subscripts {
  template <class... Parts>
    requires((std::integral<Parts> || std::convertible_to<Parts, Subscript>) && ...)
  Subscripts(const Parts&... given) : parts{part(given)...} {}  // NOLINT(*-explicit-constructor)

  std::vector<Subscript> parts;

 private:
  static Subscript part(Subscript given) { return given; }
  static Subscript part(std::integral auto position) { return static_cast<int64_t>(position); }
};

/// The tensor `x[subscripts]`. Assigning to that expression writes into `x`. As in Python,
/// assigning to a variable that holds it only rebinds the variable.
class Selection : public Tensor {
 public:
  Selection(Tensor whole, Subscripts subscripts);
  Selection(const Selection&) = default;

  // NOLINTBEGIN(*-unconventional-assign-operator, bugprone-unhandled-self-assignment)
  void operator=(const Operand& value) && { index_put(whole_, subscripts_.parts, value); }
  void operator=(const Selection& value) && { index_put(whole_, subscripts_.parts, value); }
  void operator=(const Tensor& value) & { Tensor::operator=(value); }
  // NOLINTEND(*-unconventional-assign-operator, bugprone-unhandled-self-assignment)

 private:
  Tensor whole_;
  Subscripts subscripts_;
};

namespace detail {
template <class T>
concept Assignable = std::derived_from<std::remove_reference_t<T>, Tensor> &&
                     (std::is_lvalue_reference_v<T> || std::same_as<T, Selection>);
}

// `x += y` means `x = x + y`. So it rebinds a Tensor, whose other handles keep the old value, and
// writes into a Parameter or through a subscript.
template <detail::Assignable T>
void operator+=(T&& x, const Operand& y) {
  std::forward<T>(x) = x + y;
}
template <detail::Assignable T>
void operator-=(T&& x, const Operand& y) {
  std::forward<T>(x) = x - y;
}
template <detail::Assignable T>
void operator*=(T&& x, const Operand& y) {
  std::forward<T>(x) = x * y;
}
template <detail::Assignable T>
void operator/=(T&& x, const Operand& y) {
  std::forward<T>(x) = x / y;
}

}  // namespace sporeling
