#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "sporeling/core/tensor.h"

namespace sporeling::mindir {

class Value;

/// A tuple or a list.
class Sequence {
 public:
  /// Throws ValueError if it nests over 64 deep, or holds over 2**24 values in all.
  explicit Sequence(std::vector<Value> items, bool is_list = false);

  const std::vector<Value>& items() const { return *items_; }
  bool is_list() const { return is_list_; }

 private:
  std::shared_ptr<const std::vector<Value>> items_;
  bool is_list_;
  size_t depth_ = 1;
  size_t count_ = 1;
};

/// A graph with its first arguments.
struct Closure {
  size_t graph;
  Sequence bound;
};

/// Orders side effects in a file. Running the nodes in their order does that already.
struct Monad {};

using Alternatives =
    std::variant<std::monostate, Tensor, Scalar, std::string, DType, Sequence, Closure, Monad>;

/// What passes between the nodes of a model. The default is None.
///
/// Each function that reads it throws TypeError if it holds something else.
class Value : public Alternatives {
 public:
  using Alternatives::Alternatives;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(this);
  }
  bool is_none() const { return index() == 0; }

  const Tensor& tensor() const;
  /// Undefined for None.
  Tensor optional_tensor() const { return is_none() ? Tensor() : tensor(); }
  /// A tensor, or a number as a literal.
  Tensor operand() const;
  Tensors tensors() const;
  const std::vector<Value>& items() const;
  /// A number, or the only element of a tensor.
  Scalar number() const;
  int64_t integer() const;
  double real() const { return number().as<double>(); }
  bool flag() const { return number().as<bool>(); }
  /// A sequence, a tensor, one integer, or None for no integers.
  Dims dims() const;
  /// A dtype, or MindSpore's number for one.
  DType dtype() const;
  /// The position among `names`, which are in lower case, of a string in any case. A number is
  /// that position already.
  size_t choice(std::initializer_list<std::string_view> names) const;

  [[noreturn]] void reject(std::string_view wanted) const;
};

Sequence as_sequence(TensorSpan tensors);
Sequence as_sequence(const Dims& numbers);

}  // namespace sporeling::mindir
